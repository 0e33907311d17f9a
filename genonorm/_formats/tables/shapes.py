"""The headings and row names that tools and people use for what is not a sample or a gene.

To teach the reader another tool's spelling, add it to `SHAPES`.
"""

import re
from enum import Enum
from functools import cache
from typing import Literal, NamedTuple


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

    kind: Kind
    pattern: str
    strength: Literal["sure", "beside", "weak"] = "sure"
    whole: bool = False  # it counts only if the values are whole numbers
    coded: bool = False  # amid the genes, it counts only if the values are words or a few codes
    tools: str = ""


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


SHAPES = (
    Shape(
        Kind.GENE_NAME,
        rf"({_SOURCE} ){{0,2}}{_THING}s?|{_SOURCE}|ids?|id ref|u?id|y orf|orf|locus (tag|link)",
    ),
    Shape(
        Kind.GENE_NAME,
        rf"({_SOURCE} ){{0,2}}({_THING}|target|tracking|test|row|systematic)? (stable|short)? "
        r"(id|id ref|identifier|name|symbol|accession|accession number)s?( version)?",
        tools="BioMart, kallisto, Cufflinks, cBioPortal",
    ),
    Shape(
        Kind.GENE_NAME, r"(reporter|composite element|composite sequence) (ref|identifier)", tools="MAGE-TAB"
    ),
    Shape(
        Kind.SAMPLE_NAME, r"(sample|patient|subject|array|gsm|geo) (id|name|accession|barcode)?s?|ids?|names?"
    ),
    Shape(Kind.SAMPLE_NAME, r"(hybridization|scan) ref|(cel|file|data file) (name|file)?s?|barcode|run"),
    Shape(
        Kind.ROW_NUMBER,
        r"|x|x 1|v1|1|n|no|nr|num|number|(s|sl|serial) no|row( number| no)?|index|unnamed 0.*",
    ),
    Shape(Kind.POSITION, _about(r"chr|chrom|chromosome|seqnames?|strand") + r"( name)?"),
    Shape(
        Kind.POSITION,
        _about(r"(start|begin|end|stop|tss)( (pos|position|site|coord|coordinate))?"),
        whole=True,
    ),
    Shape(Kind.POSITION, _about(r"position|coordinates?|locus|location|band|cytoband")),
    Shape(Kind.POSITION, r"pos|bp|from|to", "weak", whole=True),
    Shape(Kind.ANNOTATION, _about(r"lengths?|len|width|size|span"), tools="featureCounts, RSEM, salmon"),
    Shape(Kind.ANNOTATION, _about(rf"{_PER_CENT} ({_PART} )?gc|gc {_PER_CENT}|{_THING} gc|mappability")),
    Shape(
        Kind.ANNOTATION, _about(r"description|definition|title|annotation|biotype|version|notes?|comments?")
    ),
    Shape(Kind.ANNOTATION, r"(n|no|num|number)( of)? (exon|probe|transcript|isoform|peptide)s?|exons|probes"),
    Shape(Kind.ANNOTATION, r"(exon|probe|transcript|isoform) (count|number)|gi|omim|taxid|entrezgene.*"),
    Shape(
        Kind.ANNOTATION,
        r"g weight|g order|control type|probe uid|feature num|sub type mask",
        tools="PCL, Agilent",
    ),
    Shape(Kind.ANNOTATION, r"((razor )?unique )?peptides|(unique )?sequence coverage", tools="MaxQuant"),
    Shape(Kind.ANNOTATION, r".*\bid|array address id", "beside"),
    Shape(
        Kind.ANNOTATION,
        r"\D*\b(length|width|chromosome|position|distance|exons|gc content|tss|start site|biotype|mol weight)\b\D*",
        "beside",
    ),
    Shape(Kind.ANNOTATION, r"gc|score|rank|cluster|module|copies|phase|level|row|col", "weak"),
    Shape(
        Kind.STATISTIC,
        r"base mean.*|lfc se|ave expr|dispersion|disp (gene est|fit|map)|max cooks",
        tools="DESeq2, limma",
    ),
    Shape(Kind.STATISTIC, r"(test|wald|lrt|t|f|z|b) (stat|statistic|value|test)s?", tools="Cuffdiff, sleuth"),
    Shape(
        Kind.STATISTIC,
        _within(
            r"(adj|adjusted|raw)? [pq] val(ue)?s?|p adj(ust|usted)?|adj p|fdr|fwer|bonferroni|lfc se|s value"
        ),
    ),
    Shape(
        Kind.STATISTIC, r"(abs|unshrunk|shrunken)? (log (2|10)? (fc|fold change|ratio)|l2fc|lfc|fold change)"
    ),
    Shape(Kind.STATISTIC, _within(r"log (2|10)? (fc|fold change)|l2fc|lfc|fold change"), "beside"),
    Shape(Kind.STATISTIC, r"(ss|f) error|ls mean\b.+|experiment\b.+\bvalues", "beside", tools="Partek, CLC"),
    Shape(Kind.STATISTIC, r".+\b(vs|versus)\b.+|.*\b(base mean|ave expr|diff score)\b.*", "beside"),
    Shape(
        Kind.STATISTIC,
        r"(neg|minus)? log (10)? [pq]|res var [ab]|amean|lods|lfsr|ppde|ppee|(post|real) fc",
        "beside",
    ),
    Shape(
        Kind.STATISTIC,
        r"t|b|f|z|p|q|stat|lr|fc|se|ratio|log cpm|coef|ci [lr]|z score|df|bh|prob|sig|significant|de|regulation|"
        r"weight|(ss|f)\b\D+",
        "weak",
        tools="edgeR, limma",
    ),
    Shape(Kind.TOTAL, r"(grand )?totals?|sum|mean|average|col(umn)? (sum|mean|total)s?"),
    Shape(
        Kind.SUMMARY, r"(mean|ave|min|max|sum) (expr?|expression|[fr]pkm|tpm|cpm|counts?)|pct [12]", "beside"
    ),
    Shape(
        Kind.SUMMARY,
        r"row (mean|sum|median|var|sd)s?|median|avg|variance|std? dev(iation)?|standard deviation",
    ),
    Shape(
        Kind.SUMMARY,
        r"total (count|read)s?|" + _within(r"mean|average|avg|median|std? dev|standard deviation"),
        "beside",
    ),
    Shape(Kind.SUMMARY, r"(\D+\b)?(sd|sem)|std|var|cv|min|max|iqr|mad|range", "weak"),
    # The measures of one sample, in order of preference. Each stands before or after the sample's name, or alone.
    Shape(Kind.SIGNAL, r"unstranded", tools="STAR, GDC"),
    Shape(
        Kind.SIGNAL,
        r"(raw|read|raw read|expected|est) counts?|num reads|total (gene|exon) reads",
        tools="RSEM, kallisto, salmon",
    ),
    Shape(Kind.SIGNAL, r"(total )?counts?|reads|raw"),
    Shape(Kind.SIGNAL, r"lfq intensity|[gr] (processed|total gene) signal", tools="MaxQuant, Agilent"),
    Shape(
        Kind.SIGNAL,
        r"(avg|average)? signal|intensity|value|expression( values?)?",
        tools="GenomeStudio, MAS5, CLC",
    ),
    Shape(Kind.SIGNAL, r"tpm( unstranded)?|scaled estimate|abundance"),
    Shape(Kind.SIGNAL, r"[fr]pkm( uq)?( unstranded)?|(log 2?)? cpm|rpm|reads per million mirna mapped"),
    Shape(Kind.SIGNAL, r"(normali[sz]ed|norm) counts?|normali[sz]ed|vst|rlog|(?<![^\W_])norm(?=[.)])"),
    Shape(
        Kind.SIGNAL, r"(normali[sz]ed|transformed) expression values?|unique (gene|exon) reads", tools="CLC"
    ),
    Shape(Kind.SIGNAL, r"tmm|scaled|log 2|z score"),
    Shape(Kind.SIGNAL, r"stranded (first|second)|forward|reverse", tools="STAR, GDC"),
    Shape(
        Kind.COMPANION,
        r"detection( (p|p val|p value|score|call))?|(abs|present) call|bead (stderr|stdev)|(avg)? n beads|"
        r"n arrays|array stdev|(min|max) signal|stat pairs( used)?",
        tools="GenomeStudio, MAS5",
    ),
    Shape(
        Kind.COMPANION,
        r"[gr] total gene error|[gr] is (well above|gene detected|feat|satur|found|pos)[a-z]*",
        tools="Agilent",
    ),
    Shape(
        Kind.COMPANION,
        r"(fpkm)? conf (lo|hi)|iso pct( from pme tpm)?|pme (tpm|fpkm)|posterior (mean|standard deviation of) count|"
        r"(tpm|fpkm) (ci (lower|upper) bound|coefficient of quartile variation)",
        tools="Cufflinks, RSEM",
    ),
    Shape(
        Kind.COMPANION,
        r"calls?|flags?|status|p|p val(ue)?|sd|se|std? (dev|err|error)|cov|coverage|(eff|effective|gene)? length",
        "beside",
    ),
    # Rows, or columns when the genes are in columns.
    Shape(
        Kind.COUNTER,
        r"(x|n)? (no feature|ambiguous|too low aqual|not aligned|alignment not unique|unmapped|multimapping)",
        tools="HTSeq, STAR",
    ),
    Shape(Kind.COUNTER, r"(un)?assigned( reads)?|unassigned\b.+|lowaqual|duplicates", tools="featureCounts"),
    Shape(
        Kind.COUNTER, r"(total|mapped|unmapped|aligned) (read|count)s|(lib|library) size|(size|norm) factors?"
    ),
    Shape(Kind.SAMPLE_FIELD, r"(class )?label|class|group|status|phenotype|target|sex|batch", coded=True),
    Shape(Kind.SAMPLE_FIELD, r"age|outcome|response"),
    Shape(Kind.SAMPLE_FIELD, r"(sample|patient|subject|donor) (id|type|group|class)?|gender|e weight"),
    Shape(
        Kind.SAMPLE_FIELD, r"condition|treatment|diagnosis|disease( state| status)?|case control", coded=True
    ),
    Shape(Kind.SAMPLE_FIELD, r"tissue|genotype|stage|grade|subtype|cell type", coded=True),
    Shape(Kind.SAMPLE_FIELD, r"replicate|time point"),
    Shape(
        Kind.SAMPLE_FIELD,
        r"labels|classes|groups|(class|group|batch) (id|code|no)|((tumou?r|cancer) )?type",
        coded=True,
    ),
    Shape(
        Kind.SAMPLE_FIELD, r"(age|time)( (in )?(years?|yrs?|months?|weeks?|days?|hours?))?|is (case|tumou?r)"
    ),
    Shape(Kind.SAMPLE_FIELD, r"y", "weak"),  # also a gene of the fruit fly
)

_NEW_WORD = re.compile(r"(?<=[a-z])(?=[A-Z])")
_PUNCTUATION = re.compile(r"[\W_]+")


def shape_of(name: str, *kinds: Kind) -> Shape | None:
    """The first shape of these kinds that fits a heading or a row's name."""
    for spelling in dict.fromkeys((name[:200], _NEW_WORD.sub(" ", name[:200]))):
        match = _any_of(kinds).fullmatch(_PUNCTUATION.sub(" ", spelling.casefold()).strip())
        if match and match.lastgroup:
            return SHAPES[int(match.lastgroup[1:])]
    return None


def names_rows(heading: str) -> bool:
    return shape_of(heading, Kind.GENE_NAME, Kind.SAMPLE_NAME) is not None


@cache
def _any_of(kinds: tuple[Kind, ...]) -> re.Pattern[str]:
    patterns = (f"(?P<s{rank}>{shape.pattern})" for rank, shape in enumerate(SHAPES) if shape.kind in kinds)
    return re.compile("|".join(patterns).replace(" ", " ?"))


class Measure(NamedTuple):
    sample: str  # empty if the heading is the measure alone
    name: str = ""  # empty if the heading is the sample alone
    rank: int = -1  # in SHAPES

    @property
    def shape(self) -> Shape | None:
        return SHAPES[self.rank] if self.name else None


def measure_in(heading: str) -> Measure:
    """Split a heading such as ``K01.AVG_Signal``, ``K01 (TPM)`` or ``FPKM.K01``."""
    for pattern in _measure_patterns():
        if len(heading) < 300 and (match := pattern.fullmatch(heading)):
            parts = match.groupdict()
            sample = parts.pop("sample", "")
            if sample.startswith("[") and sample.endswith("]"):  # GeneSpring
                sample = sample[1:-1]
            group = next(group for group, text in parts.items() if text)
            return Measure(sample, _PUNCTUATION.sub("", parts[group].lower()), int(group[1:]))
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
