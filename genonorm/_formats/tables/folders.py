"""A folder or an archive that holds one table, or one file for each sample."""

import re
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from ..._support.errors import TableError
from ..._support.messages import examples, note
from ..affymetrix.cel import CEL_NAME
from ..archive import Files, is_collection, open_collection
from ..streams import Member
from .quantifiers import ANY_NUMBER, read_samples
from .roles import Options
from .sample_names import sample_in
from .shapes import Kind, measure_in
from .table import Table, read_values

# The first pattern that any file fits is the one used, so genes come before transcripts.
_FILES_OF_VALUES = (
    r".*ReadsPerGene\.out\.tab|.*star_gene_counts\.tsv",  # STAR, GDC
    r".*genes\.results|.*quant\.genes\.sf|.*genes\.fpkm_tracking",  # RSEM, salmon, Cufflinks
    r".*isoforms\.results|.*\.sf|.*abundance\.tsv",  # RSEM, salmon, kallisto
    r".*\.(txt|tsv|csv|tab|gct|xlsx|counts?|htseq|out|results|genes|featurecounts)",
)
_OTHER_FILES = re.compile(
    r"(.*[ ._-])?(readme|manifest|filelist|md5(sum)?s?|licen[sc]e|sdrf|idf|samples|(sample[ _-]?)?sheet|"
    r"sample[ _-]?(info|table)|meta(data)?|coldata|design|targets|pheno(types?|data)?|clinical|annotations?|"
    r"summary|log(\.(final|progress))?|sj)(\.out)?\.\w+|(data_clinical|gdc_sample_sheet).*",
    re.IGNORECASE,
)
_STAR = re.compile(r".*ReadsPerGene\.out\.tab(\.gz)?", re.IGNORECASE)
_HTSEQ = re.compile(r".*(\.counts?|htseq.*)(\.txt|\.tsv)?(\.gz)?", re.IGNORECASE)


def holds_tables(path: Path) -> bool:
    """Whether a path is a folder or an archive with tables, and no CEL files."""
    if not path.exists() or not is_collection(path):
        return False
    with open_collection(path) as files:
        return not any(CEL_NAME.fullmatch(name.name) for name in files) and bool(_files_of_values(files))


def _files_of_values(files: Files) -> Files:
    names = {name: name.name.removesuffix(".gz") for name in files}
    for pattern in _FILES_OF_VALUES:
        fitting = [name for name, bare in names.items() if re.fullmatch(pattern, bare, re.IGNORECASE)]
        if chosen := {name: files[name] for name in fitting if not _OTHER_FILES.fullmatch(names[name])}:
            return _of_one_measure(chosen)
    return files if len(files) == 1 else {}


def _of_one_measure(files: Files) -> Files:
    """Of K01.counts.txt and K01.FPKM.txt, the better measure, as of a table's columns."""
    measures = {name: measure_in(PurePosixPath(name.name.removesuffix(".gz")).stem) for name in files}
    signals = {name: found for name, found in measures.items() if found.kind is Kind.SIGNAL}
    best = {found.sample: found.rank for found in sorted(signals.values(), key=lambda found: -found.rank)}
    beaten = {name for name, found in signals.items() if found.rank > best[found.sample]}
    is_per_sample = len({signals[name].sample for name in beaten}) > 1  # or else these are whole tables
    return {name: file for name, file in files.items() if not (is_per_sample and name in beaten)}


def read_file(path: Path, options: Options) -> Table:
    """A table, or else one sample's file from a counting tool, as of a single new patient."""
    headless = ANY_NUMBER if _STAR.fullmatch(path.name) else [1] if _HTSEQ.fullmatch(path.name) else []
    table = read_values(path, options, headless)
    column, *others = table.columns
    is_a_measure = (column.measure.sample if options.value_columns or headless else column.sample) == ""
    if others or not options.genes_in_rows or not is_a_measure:
        return table
    in_folder = PurePosixPath(path.absolute().parent.name, path.name)
    is_bare = sample_in(str(in_folder)) == in_folder.parent.name  # as K01/quant.sf is
    return read_samples({in_folder if is_bare else PurePosixPath(path.name): path}, table, options, path)


def read_collection(path: Path, options: Options, sheet_file: Path | None) -> Table:
    advice = "Choose files with {sheet}, where * stands for any text."
    with open_collection(path) as files:
        if (wanted := options.sheet) is not None:
            chosen = {name: file for name, file in files.items() if fnmatchcase(f"/{name}", f"*/{wanted}")}
        else:
            sheet = sheet_file and sheet_file.resolve()
            chosen = _files_of_values(
                {n: f for n, f in files.items() if isinstance(f, Member) or f.resolve() != sheet}
            )
            if len(chosen) < 2 and path.is_dir():
                raise IsADirectoryError(
                    f"{path} is a folder, and does not hold a file for each sample. Give the path of a file."
                )
        if not chosen:
            lacking = "table" if wanted is None else f"file named {wanted!r}"
            raise TableError(
                f"{path} holds no {lacking}. Its files are: {examples(files, 8) or 'none'}.", advice
            )
        if others := [name for name in files if name not in chosen]:
            cause = f"Of the files in {path}, {examples(chosen, 3)} hold the values. Not read: {examples(others)}."
            note(cause, advice)
        if len(chosen) == 1:
            return read_values(chosen[min(chosen)], replace(options, sheet=None))
        if not options.genes_in_rows:
            raise TableError(
                f"{path} has a file for each sample, with genes in rows.", "Leave out {genes_in}."
            )
        options = replace(options, sheet=None, in_sheet=None)
        return read_samples(chosen, read_values(chosen[min(chosen)], options, ANY_NUMBER), options, path)
