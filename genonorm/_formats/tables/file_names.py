"""The sample's name inside the name of its file."""

import re

_EXTENSION = re.compile(
    r"\.(?:bam|sam|cram|cel|idat|gpr|txt|tsv|csv|tab|sf|out|results|fpkm_tracking|fastq|fq|counts?|htseq|xlsx|"
    r"(?:[\w-]*(?:rma|mas5|plier)[\w-]*\.)?chp)"
    r"(?:\.gz)?$|\.gz$",
    re.IGNORECASE,
)
# What aligners and counters add to a name.
_STEP = re.compile(
    r"(?:[._-]?(?:Aligned|ReadsPerGene|accepted_hits)|(?:^|[._-])(?i:sortedbycoord|totranscriptome|out|sorted|sort|"
    r"dedup|markdup|rmdup|aligned|star|hisat2?|rsem|salmon|kallisto|genes?|isoforms|htseq|featurecounts?|raw|"
    r"(?:read)?counts?|quant|abundance|txt))$"
)
_ACCESSION = re.compile(r"GSM\d+(?![^\W_])", re.IGNORECASE)


def without_ending(path: str) -> str:
    """``/data/K01.sorted.bam`` gives ``K01.sorted``. A name that is no path stays as it is."""
    bare = _EXTENSION.sub("", path)
    *folders, name = re.split(r"[/\\]", bare.rstrip("/\\"))
    return name if folders and (bare != path or len(folders) > 1 or not name.isdecimal()) else bare


def sample_in(path: str) -> str:
    """``K01_Aligned.sortedByCoord.out.bam`` and ``K01/quant.sf`` give ``K01``."""
    name = without_ending(path)
    if name == path or len(path) > 1000:
        return name
    if name.startswith(("X.", ".")):  # R has turned the slashes into dots
        return _without_steps(name).rpartition(".")[2]
    folders = re.split(r"[/\\]", path)[:-1]
    return _without_steps(name) or (folders[-1] if folders else "") or name


def _without_steps(name: str) -> str:
    while (shorter := _STEP.sub("", name)) != name:
        name = shorter
    return name


def accession_in(path: str) -> str:
    found = _ACCESSION.match(without_ending(path))
    return found[0].upper() if found else ""
