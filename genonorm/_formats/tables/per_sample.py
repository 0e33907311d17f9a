"""A folder or an archive that holds one table, or a counting tool's file for each sample."""

import re
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from ..._support.errors import TableError
from ..._support.limits import MATRIX_VALUES
from ..._support.messages import examples, journal, note, progress, warn
from ..affymetrix.cel import CEL_NAME
from ..archive import Files, is_collection, open_collection
from ..streams import Member, Source
from .columns import plain_heading
from .numbers import to_number
from .roles import Column, Options
from .sample_names import accession_in, sample_in, without_ending
from .shapes import Kind, measure_in
from .table import Field, Table, read_values
from .transcripts import sum_by

STRANDS = ("unstranded", "forward", "reverse")
_GDC_STRANDS = ("unstranded", "stranded_first", "stranded_second")
_STRANDED = 0.8  # the share of the reads on one strand
_ESTIMATES = ("expectedcount", "estcount", "numreads")  # RSEM, kallisto, salmon
_ANY_NUMBER = range(2**31)  # of columns: one sample's file needs no header
_CHOOSE_FILES = "Choose files with {sheet}, where * stands for any text."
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
    headless = _ANY_NUMBER if _STAR.fullmatch(path.name) else [1] if _HTSEQ.fullmatch(path.name) else []
    table = read_values(path, options, headless)
    column, *others = table.columns
    is_a_measure = (column.measure.sample if options.value_columns or headless else column.sample) == ""
    if others or not options.genes_in_rows or not is_a_measure:
        return table
    in_folder = PurePosixPath(path.absolute().parent.name, path.name)
    is_bare = sample_in(str(in_folder)) == in_folder.parent.name  # as K01/quant.sf is
    return _read_samples({in_folder if is_bare else PurePosixPath(path.name): path}, table, options, path)


def read_collection(path: Path, options: Options, sheet_file: Path | None) -> Table:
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
                f"{path} holds no {lacking}. Its files are: {examples(files, 8) or 'none'}.", _CHOOSE_FILES
            )
        if others := [name for name in files if name not in chosen]:
            cause = f"Of the files in {path}, {examples(chosen, 3)} hold the values. Not read: {examples(others)}."
            note(cause, _CHOOSE_FILES)
        if len(chosen) == 1:
            return read_values(chosen[min(chosen)], replace(options, sheet=None))
        if not options.genes_in_rows:
            raise TableError(
                f"{path} has a file for each sample, with genes in rows.", "Leave out {genes_in}."
            )
        options = replace(options, sheet=None, in_sheet=None)
        return _read_samples(chosen, read_values(chosen[min(chosen)], options, _ANY_NUMBER), options, path)


def holds_estimates(table: Table) -> bool:
    return all(column.measure.name.startswith(_ESTIMATES) for column in table.columns)


def _sample_names(files: Sequence[PurePosixPath], path: Path) -> list[str]:
    """The simplest naming that tells the files apart."""
    namings = [[naming(str(file)) for file in files] for naming in (accession_in, sample_in, without_ending)]
    namings += [[part for file in files for part in file.parts[-depth:][:1]] for depth in (2, 3, 4)]
    if len({file.parent for file in files}) == len(files) and all(len(file.name) > 40 for file in files):
        namings.insert(0, [file.name for file in files])  # the GDC names both file and folder by a code
    for names in namings:
        if all(names) and len(set(names)) == len(files):
            return names
    raise TableError(
        f"In {path}, the files {examples(files)} do not each name another sample.", _CHOOSE_FILES
    )


def _read_samples(files: Files, first: Table, options: Options, path: Path) -> Table:
    """Of STAR's columns, the `first` file suggests which to read, and all the others must agree."""
    count = len(files)
    cause = f"{path} has a file for each of {count:,} samples." if count > 1 else f"{path} is one sample."
    first = _as_one_sample(first)
    seen = None if options.value_columns else _library_strand(first)
    if seen or not (measures := [f.name for f in first.columns_aside if not isinstance(f.cells, list)]):
        note(cause)
    else:
        cause += f" The column {first.columns[0].heading!r} of each is read, and not {examples(measures, 8)}."
        note(cause, "Choose another with {sample_columns}.")
    if not seen:
        return _merge(files, first, options, path)[0]

    def read(strand: str) -> tuple[Table, dict[str, str | None]]:
        heading = strand if _numbers(first, strand) is not None else _GDC_STRANDS[STRANDS.index(strand)]
        chosen = replace(options, value_columns=[heading])
        table, strands = _merge(files, _read_sample(files[min(files)], chosen), chosen, path)
        return replace(table, strand=strand), strands

    table, strands = read(seen if options.strand == "auto" else options.strand)
    others = examples([name for name, strand in strands.items() if strand != table.strand])
    if not others:
        cause = f"In {path}, STAR's column {seen!r} is read, as it suits the library's strand."
        note(cause, "Choose another with {strand}.")
    elif options.strand == "auto":
        warn(
            f"In {path}, the libraries of {others} are stranded otherwise than the rest. The unstranded "
            "counts are read, since they suit any library.",
            "If two kits were used, give the kit as {batch}.",
        )
        return table if seen == "unstranded" else read("unstranded")[0]
    elif table.strand != "unstranded":
        cause = f"In {path}, the {table.strand} strand is read, but {others} do not look so stranded."
        warn(cause, "Check {strand}.")
    return table


def _read_sample(file: Source, options: Options) -> Table:
    with journal(silent=True):  # what is said of the first file holds for all
        return _as_one_sample(read_values(file, options, _ANY_NUMBER))


def _as_one_sample(table: Table) -> Table:
    if any(column.sample == "" for column in table.columns):  # a tool's own measure says which is the sample
        table.set_aside({column for column in table.columns if column.sample != ""}, Kind.ANNOTATION)
    # StringTie and Cufflinks give a gene a row for each of its loci.
    has_coverage = any(field.name.casefold() == "coverage" for field in table.columns_aside)
    if has_coverage and (repeated := pd.Index(table.row_names).duplicated()).any():
        codes, names = pd.factorize(np.array(table.row_names, object))
        table.values, table.row_names = sum_by(table.values, codes), list(names)
        for field in table.columns_aside:
            field.take(list(~repeated))
    return table


def _merge(files: Files, first: Table, options: Options, path: Path) -> tuple[Table, dict[str, str | None]]:
    """The table of all the samples, and the strand of each file's library."""
    names = sorted(files)
    MATRIX_VALUES.check(len(files) * len(first.values), f"The matrix in {path}")
    values = np.empty((len(first.values), len(files)))
    has_lengths = holds_estimates(first) and not options.value_columns
    lengths_and_tpm = np.empty((2, *values.shape)) if has_lengths else None
    shared = [field for field in first.columns_aside if isinstance(field.cells, list)]
    totals = {"file": Field("file", Kind.TEXT, list(map(str, names)))}
    strands = {}
    for at, name in enumerate(progress(names, "Reading a file for each sample")):
        table = _read_sample(files[name], options) if at else first
        if len(table.columns) > 1:
            raise TableError(
                f"{path} holds several tables, and {name} has several columns of values: "
                f"{examples(table.column_names)}.",
                "Choose one table with {sheet}. If each file is one sample, choose its column with "
                "{sample_columns}.",
            )
        if _is_another_measure(own := table.columns[0], measure := first.columns[0]):
            raise TableError(
                f"In {path}, {names[0]} holds {measure.heading!r} and {name} holds {own.heading!r}.",
                "Give the files of one tool, or choose them with {sheet}.",
            )
        rows = _same_genes(first, table, f"In {path}, {names[0]} and {name}")
        values[:, at] = table.values[rows, 0]
        if lengths_and_tpm is not None:
            lengths, tpm = _numbers(table, "effective_length", "eff_length"), _numbers(table, "tpm")
            if lengths is None or tpm is None:
                lengths_and_tpm = None
            else:
                lengths_and_tpm[:, :, at] = lengths[rows], tpm[rows]
        # A column that describes the genes is the same in every file.
        beside = {field.name: np.asarray(field.cells, object)[rows] for field in table.columns_aside}
        shared = [field for field in shared if field.cells == list(beside.get(field.name, ()))]
        for row in table.rows_aside:
            totals.setdefault(row.name, Field(row.name, row.kind, [""] * len(files))).cells[at] = row.cells[0]
        strands[str(name)] = _library_strand(table)
    merged = replace(first, values=values, lengths_and_tpm=lengths_and_tpm, files=tuple(strands))
    merged.columns = [replace(measure, sample=name) for name in _sample_names(names, path)]
    merged.columns_aside, merged.rows_aside = shared, list(totals.values())
    return merged, strands


def _is_another_measure(column: Column, first: Column) -> bool:
    if first.sample is not None:
        return column.heading != first.heading
    shapes = {each.measure.rank for each in (column, first) if each.measure.name}
    return len(shapes) > 1 and (column.has_fractions or first.has_fractions)


def _same_genes(first: Table, other: Table, place: str) -> slice | list[int]:
    if other.row_names == first.row_names:
        return slice(None)
    rows = {name: position for position, name in enumerate(other.row_names)}
    if len(rows) == len(other.row_names) and sorted(rows) == sorted(first.row_names):
        return [rows[name] for name in first.row_names]
    odd = sorted(set(rows) ^ set(first.row_names))
    raise TableError(
        f"{place} list different genes ({len(first.row_names):,} and {len(other.row_names):,}): "
        f"{examples(odd) or 'some repeat'}.",
        "One may be cut short, counted against another annotation, or not a sample. Choose files with {sheet}.",
    )


def _numbers(table: Table, *headings: str) -> np.ndarray | None:
    """The column of one sample's file that has any of these headings, whether it was chosen or set aside."""
    wanted = set(map(plain_heading, headings))
    for field in (Field(table.columns[0].heading, Kind.SIGNAL, table.values[:, 0]), *table.columns_aside):
        if plain_heading(field.name) in wanted:
            is_text = isinstance(field.cells, list)
            return np.array(list(map(to_number, field.cells)), float) if is_text else field.cells
    return None


def _library_strand(table: Table) -> str | None:
    """Which of STAR's columns suits a sample's library. None for another tool's file."""
    forward, reverse = (_numbers(table, STRANDS[at], _GDC_STRANDS[at]) for at in (1, 2))
    if forward is None or reverse is None:
        return None
    reads = {"forward": np.nansum(forward), "reverse": np.nansum(reverse)}
    return next((name for name in reads if reads[name] > _STRANDED * sum(reads.values())), "unstranded")
