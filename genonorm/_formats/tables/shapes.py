"""The headings and row names that tools and people use for what is not a sample or a gene.

To teach the reader another tool's spelling, add it to `SHAPES`.
"""

import re
from enum import Enum
from functools import cache
from typing import Any, Literal, NamedTuple


class Kind(Enum):
    """What a column or a row holds, as a message words it."""

    GENE_NAME = "gene names"
    SAMPLE_NAME = "sample names"
    ROW_NUMBER = "row numbers"
    POSITION = "positions in the genome"
    ANNOTATION = "annotation"
    STATISTIC = "test results"
    SUMMARY = "summaries of the samples"
    SIGNAL = "another measure of the same samples"
    COMPANION = "p-values, calls or errors that go with each sample"
    SAMPLE_FIELD = "fields of the samples"
    COUNTER = "a counting tool's totals"
    TOTAL = "totals"
    TEXT = "text"
    EMPTY = "empty"
    NOT_IN_SHEET = "not in the sample sheet"
    NOT_CHOSEN = "not chosen"


class Shape(NamedTuple):
    """`pattern` matches a whole name, in lower case and with punctuation as spaces. Its own spaces are optional.

    A sample could have some of these names. So "beside" counts only beside other columns of values, and "weak"
    only among its own kind, or where no sample has a name without a digit.
    """

    pattern: str
    strength: Literal["sure", "beside", "weak"] = "sure"
    whole: bool = False  # it counts only if the values are whole numbers
    coded: bool = False  # amid the genes, it counts only if the values are words or a few codes
    kind: Any = None  # that of its group in SHAPES


_SOURCE = r"(ensembl|ens|entrez|ncbi|hgnc|hugo|mgi|refseq|ilmn|affy|external|official|tair|flybase|wormbase)"
_THING = r"(gene|probe set|probe|feature|transcript|transcript cluster|tx|mirna|protein)"
_PART = (
    rf"({_THING}|{_SOURCE}|exon|exonic|intron|cds|utr|coding|peak|region|effective|eff|union|merged|total|mean|"
    r"median|avg|average|max|longest|genomic|genome|chr|chrom|chromosome|sequence|seq|thick|bp|kb|nt|bases|in|of|"
    r"hg\d\d|mm\d\d?|grc[hm]\d\d)"
)
_PER_CENT = r"(percentage|percent|pct|perc|content|fraction|frac|ratio)"


def _about(core: str) -> str:
    return rf"({_PART} ){{0,3}}({core})( {_PART}){{0,3}}"


def _within(words: str) -> str:
    return rf".*\b({words})\b.*"


SHAPES = {
    Kind.GENE_NAME: (  # BioMart, kallisto, Cufflinks, cBioPortal, MAGE-TAB
        Shape(rf"({_SOURCE} ){{0,2}}{_THING}s?|{_SOURCE}|ids?|id ref|u?id|y orf|orf|locus (tag|link)"),
        Shape(
            rf"({_SOURCE} ){{0,2}}({_THING}|target|tracking|test|row|systematic)? (stable|short)? "
            r"(id|id ref|identifier|name|symbol|accession|accession number)s?( version)?"
        ),
        Shape(r"(reporter|composite element|composite sequence) (ref|identifier)"),
    ),
    Kind.SAMPLE_NAME: (
        Shape(r"(sample|patient|subject|array|gsm|geo) (id|name|accession|barcode)?s?|ids?|names?"),
        Shape(r"(hybridization|scan) ref|(cel|file|data file) (name|file)?s?|barcode|run"),
    ),
    Kind.ROW_NUMBER: (
        Shape(r"|x|x 1|v1|1|n|no|nr|num|number|(s|sl|serial) no|row( number| no)?|index|unnamed 0.*"),
    ),
    Kind.POSITION: (
        Shape(_about(r"chr|chrom|chromosome|seqnames?|strand") + r"( name)?"),
        Shape(_about(r"(start|begin|end|stop|tss)( (pos|position|site|coord|coordinate))?"), whole=True),
        Shape(_about(r"position|coordinates?|locus|location|band|cytoband")),
        Shape(r"pos|bp|from|to", "weak", whole=True),
    ),
    Kind.ANNOTATION: (
        Shape(_about(r"lengths?|len|width|size|span")),  # featureCounts, RSEM, salmon
        Shape(_about(rf"{_PER_CENT} ({_PART} )?gc|gc {_PER_CENT}|{_THING} gc|mappability")),
        Shape(_about(r"description|definition|title|annotation|biotype|version|notes?|comments?")),
        Shape(r"(n|no|num|number)( of)? (exon|probe|transcript|isoform|peptide)s?|exons|probes"),
        Shape(r"(exon|probe|transcript|isoform) (count|number)|gi|omim|taxid|entrezgene.*"),
        Shape(r"g weight|g order|control type|probe uid|feature num|sub type mask"),  # PCL, Agilent
        Shape(r"((razor )?unique )?peptides|(unique )?sequence coverage"),  # MaxQuant
        Shape(r".*\bid|array address id", "beside"),
        Shape(r"\D*\b(length|width|chromosome|position|distance|exons|gc content|tss)\b\D*", "beside"),
        Shape(r"\D*\b(start site|biotype|mol weight)\b\D*", "beside"),
        Shape(r"gc|score|rank|cluster|module|copies|phase|level|row|col", "weak"),
    ),
    Kind.STATISTIC: (
        Shape(r"base mean.*|lfc se|ave expr|dispersion|disp (gene est|fit|map)|max cooks"),  # DESeq2, limma
        Shape(r"(test|wald|lrt|t|f|z|b) (stat|statistic|value|test)s?"),  # Cuffdiff, sleuth
        Shape(_within(r"(adj|adjusted|raw)? [pq] val(ue)?s?|p adj(ust|usted)?|adj p")),
        Shape(_within(r"fdr|fwer|bonferroni|lfc se|s value")),
        Shape(r"(abs|unshrunk|shrunken)? (log (2|10)? (fc|fold change|ratio)|l2fc|lfc|fold change)"),
        Shape(_within(r"log (2|10)? (fc|fold change)|l2fc|lfc|fold change"), "beside"),
        Shape(r"(ss|f) error|ls mean\b.+|experiment\b.+\bvalues", "beside"),  # Partek, CLC
        Shape(r".+\b(vs|versus)\b.+|.*\b(base mean|ave expr|diff score)\b.*", "beside"),
        Shape(r"(neg|minus)? log (10)? [pq]|res var [ab]|amean|lods|lfsr|ppde|ppee|(post|real) fc", "beside"),
        Shape(r"t|b|f|z|p|q|stat|lr|fc|se|ratio|log cpm|coef|ci [lr]|z score|df", "weak"),  # edgeR, limma
        Shape(r"bh|prob|sig|significant|de|regulation|weight|(ss|f)\b\D+", "weak"),
    ),
    Kind.TOTAL: (Shape(r"(grand )?totals?|sum|mean|average|col(umn)? (sum|mean|total)s?"),),
    Kind.SUMMARY: (
        Shape(r"(mean|ave|min|max|sum) (expr?|expression|[fr]pkm|tpm|cpm|counts?)|pct [12]", "beside"),
        Shape(r"row (mean|sum|median|var|sd)s?|median|avg|variance|std? dev(iation)?|standard deviation"),
        Shape(r"total (count|read)s?", "beside"),
        Shape(_within(r"mean|average|avg|median|std? dev|standard deviation"), "beside"),
        Shape(r"(\D+\b)?(sd|sem)|std|var|cv|min|max|iqr|mad|range", "weak"),
    ),
    # The measures of one sample, in order of preference. Each stands before or after the sample's name, or alone.
    Kind.SIGNAL: (
        Shape(r"unstranded"),  # STAR, GDC
        Shape(r"(raw|read|raw read|expected|est) counts?|num reads|total (gene|exon) reads"),  # RSEM, salmon
        Shape(r"(total )?counts?|reads|raw"),
        Shape(r"lfq intensity|[gr] (processed|total gene) signal"),  # MaxQuant, Agilent
        Shape(r"(avg|average)? signal|intensity|value|expression( values?)?"),  # GenomeStudio, MAS5, CLC
        Shape(r"tpm( unstranded)?|scaled estimate|abundance"),
        Shape(r"[fr]pkm( uq)?( unstranded)?|(log 2?)? cpm|rpm|reads per million mirna mapped"),
        Shape(r"(normali[sz]ed|norm) counts?|normali[sz]ed|vst|rlog|(?<![^\W_])norm(?=[.)])"),
        Shape(r"(normali[sz]ed|transformed) expression values?|unique (gene|exon) reads"),  # CLC
        Shape(r"tmm|scaled|log 2|z score"),
        Shape(r"stranded (first|second)|forward|reverse"),  # STAR, GDC
    ),
    Kind.COMPANION: (  # GenomeStudio, MAS5, Agilent, Cufflinks, RSEM
        Shape(r"detection( (p|p val|p value|score|call))?|(abs|present) call|bead (stderr|stdev)"),
        Shape(r"(avg)? n beads|n arrays|array stdev|(min|max) signal|stat pairs( used)?"),
        Shape(r"[gr] total gene error|[gr] is (well above|gene detected|feat|satur|found|pos)[a-z]*"),
        Shape(r"(fpkm)? conf (lo|hi)|iso pct( from pme tpm)?|pme (tpm|fpkm)"),
        Shape(r"posterior (mean|standard deviation of) count"),
        Shape(r"(tpm|fpkm) (ci (lower|upper) bound|coefficient of quartile variation)"),
        Shape(r"calls?|flags?|status|p|p val(ue)?|sd|se|std? (dev|err|error)", "beside"),
        Shape(r"cov|coverage|(eff|effective|gene)? length", "beside"),
    ),
    # Rows, or columns when the genes are in columns.
    Kind.COUNTER: (  # HTSeq, STAR, featureCounts
        Shape(r"(x|n)? (no feature|ambiguous|too low aqual|not aligned|alignment not unique)"),
        Shape(r"(x|n)? (unmapped|multimapping)|(un)?assigned( reads)?|unassigned\b.+|lowaqual|duplicates"),
        Shape(r"(total|mapped|unmapped|aligned) (read|count)s|(lib|library) size|(size|norm) factors?"),
    ),
    Kind.SAMPLE_FIELD: (
        Shape(r"(class )?label|class|group|status|phenotype|target|sex|batch", coded=True),
        Shape(r"age|outcome|response|replicate|time point"),
        Shape(r"(sample|patient|subject|donor) (id|type|group|class)?|gender|e weight"),
        Shape(r"condition|treatment|diagnosis|disease( state| status)?|case control", coded=True),
        Shape(r"tissue|genotype|stage|grade|subtype|cell type", coded=True),
        Shape(r"labels|classes|groups|(class|group|batch) (id|code|no)|((tumou?r|cancer) )?type", coded=True),
        Shape(r"(age|time)( (in )?(years?|yrs?|months?|weeks?|days?|hours?))?|is (case|tumou?r)"),
        Shape(r"y", "weak"),  # also a gene of the fruit fly
    ),
}
_RANKED = [shape._replace(kind=kind) for kind, shapes in SHAPES.items() for shape in shapes]

_NEW_WORD = re.compile(r"(?<=[a-z])(?=[A-Z])")
_PUNCTUATION = re.compile(r"[\W_]+")


def shape_of(name: str, *kinds: Kind) -> Shape | None:
    """The first shape of these kinds that fits a heading or a row's name."""
    for spelling in dict.fromkeys((name[:200], _NEW_WORD.sub(" ", name[:200]))):
        match = _any_of(kinds).fullmatch(_PUNCTUATION.sub(" ", spelling.casefold()).strip())
        if match and match.lastgroup:
            return _RANKED[int(match.lastgroup[1:])]
    return None


def sure_kind(name: str, *kinds: Kind) -> Kind | None:
    shape = shape_of(name, *kinds)
    return shape.kind if shape and shape.strength == "sure" else None


def outline(name: str) -> str:
    """The same for K01 and Tumour12, and another for gc_content."""
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d_]+", "a", name))


def names_rows(heading: str) -> bool:
    return shape_of(heading, Kind.GENE_NAME, Kind.SAMPLE_NAME) is not None


@cache
def _any_of(kinds: tuple[Kind, ...]) -> re.Pattern[str]:
    patterns = (f"(?P<s{rank}>{shape.pattern})" for rank, shape in enumerate(_RANKED) if shape.kind in kinds)
    return re.compile("|".join(patterns).replace(" ", " ?"))


class Measure(NamedTuple):
    sample: str  # empty if the heading is the measure alone
    name: str = ""  # empty if the heading is the sample alone
    rank: int = -1  # the lowest is preferred
    kind: Kind | None = None
    is_sure: bool = False


def measure_in(heading: str) -> Measure:
    """Split a heading such as ``K01.AVG_Signal``, ``K01 (TPM)`` or ``FPKM.K01``."""
    for pattern in _measure_patterns():
        if len(heading) < 300 and (match := pattern.fullmatch(heading)):
            parts = match.groupdict()
            sample = parts.pop("sample", "")
            if sample.startswith("[") and sample.endswith("]"):  # GeneSpring
                sample = sample[1:-1]
            group = next(group for group, text in parts.items() if text)
            name, shape = _PUNCTUATION.sub("", parts[group].lower()), _RANKED[rank := int(group[1:])]
            return Measure(sample, name, rank, shape.kind, shape.strength == "sure")
    return Measure(heading)


@cache
def _measure_patterns() -> list[re.Pattern[str]]:
    measures = _any_of((Kind.SIGNAL, Kind.COMPANION)).pattern.replace(" ?", r"[\W_]?")
    layouts = (
        "(?:{})",
        r"(?P<sample>.+?)[ ._:|(\[-]+(?:{})[)\]]?",
        r"(?:{})[ ._:|-]+(?P<sample>.+)",
        r"(?:{})\((?P<sample>.+)\)",
    )
    return [re.compile(layout.format(measures), re.IGNORECASE) for layout in layouts]
