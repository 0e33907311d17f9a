"""A folder or an archive that holds one table, or one file for each sample."""

import re
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

import numpy as np

from ..._support.errors import DataWarning, Explained, TableError
from ..._support.limits import MATRIX_VALUES
from ..._support.messages import examples, progress
from ..affymetrix.cel import CEL_NAME
from ..archive import Files, open_collection
from ..streams import Member, Source
from .file_names import accession_in, sample_in, without_ending
from .grid import Dialect
from .header import NoHeaderError
from .quantifiers import lengths_and_tpm, library_strand, strand_column, sum_loci
from .roles import Choices, Column
from .shapes import Kind, measure_in
from .table import Field, Table, read_values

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


def files_of_values(files: Files) -> Files:
    for pattern in _FILES_OF_VALUES:
        names = {name: name.name.removesuffix(".gz") for name in files}
        fitting = [name for name, bare in names.items() if re.fullmatch(pattern, bare, re.IGNORECASE)]
        if chosen := {name: files[name] for name in fitting if not _OTHER_FILES.fullmatch(names[name])}:
            return _of_one_measure(chosen)
    return files if len(files) == 1 else {}


def _of_one_measure(files: Files) -> Files:
    """Of K01.counts.txt and K01.FPKM.txt, the better measure, as of a table's columns."""
    measures = {name: measure_in(PurePosixPath(name.name.removesuffix(".gz")).stem) for name in files}
    signals = {
        name: found for name, found in measures.items() if found.shape and found.shape.kind is Kind.SIGNAL
    }
    best: dict[str, int] = {}
    for found in signals.values():
        best[found.sample] = min(found.rank, best.get(found.sample, found.rank))
    beaten = {name for name, found in signals.items() if found.rank > best[found.sample]}
    is_per_sample = len({signals[name].sample for name in beaten}) > 1  # or else these are whole tables
    return {name: file for name, file in files.items() if not (is_per_sample and name in beaten)}


def holds_values(path: Path) -> bool:
    with open_collection(path) as files:
        return not any(CEL_NAME.fullmatch(name.name) for name in files) and bool(files_of_values(files))


def read_file(path: Path, dialect: Dialect, choices: Choices) -> Table:
    """A table, or else one sample's file from a counting tool, as of a single new patient."""
    try:
        table = read_values(path, dialect, choices)
        column, *others = table.columns
        is_a_measure = (column.measure.sample if choices.value_columns else column.sample) == ""
        if others or not choices.genes_in_rows or not is_a_measure:
            return table
    except NoHeaderError as error:
        if not _STAR.fullmatch(path.name) and not (
            _HTSEQ.fullmatch(path.name) and error.facts["n_numbers"] == 1
        ):
            raise
    in_folder = PurePosixPath(path.absolute().parent.name, path.name)
    is_bare = sample_in(str(in_folder)) == in_folder.parent.name  # as K01/quant.sf is
    return _read_samples({in_folder if is_bare else PurePosixPath(path.name): path}, dialect, choices, path)


def read_collection(path: Path, dialect: Dialect, choices: Choices, sheet_file: Path | None) -> Table:
    with open_collection(path) as everything:
        chosen = _choose(everything, dialect.sheet, sheet_file, path)
        dialect = replace(dialect, sheet=None)
        if len(chosen) == 1:
            table = read_values(next(iter(chosen.values())), dialect, choices)
        else:
            table = _read_samples(chosen, dialect, choices, path)
    if others := [name for name in everything if name not in chosen]:
        cause = (
            f"Of the files in {path}, {examples(chosen, 3)} hold the values. Not read: {examples(others)}."
        )
        table.remarks.append(Explained(cause, "Choose files with {sheet}, where * stands for any text."))
    return table


def _choose(files: Files, wanted: str | int | None, sheet_file: Path | None, path: Path) -> Files:
    if wanted is not None:
        pattern = str(wanted)
        chosen = {name: file for name, file in files.items() if fnmatchcase(f"/{name}", f"*/{pattern}")}
    else:
        sheet = sheet_file and sheet_file.resolve()
        others = {
            name: file for name, file in files.items() if isinstance(file, Member) or file.resolve() != sheet
        }
        chosen = files_of_values(others)
        if len(chosen) < 2 and path.is_dir():
            raise IsADirectoryError(
                f"{path} is a folder, and does not hold a file for each sample. Give the path of a file."
            )
    if not chosen:
        raise TableError(
            f"{path} holds no {'table' if wanted is None else f'file named {wanted!r}'}. "
            f"Its files are: {examples(files, 8) or 'none'}.",
            "Choose files with {sheet}, where * stands for any text.",
        )
    return chosen


def _sample_names(files: Sequence[PurePosixPath], path: Path) -> list[str]:
    """The simplest naming that tells the files apart."""
    namings = [[naming(str(file)) for file in files] for naming in (accession_in, sample_in, without_ending)]
    namings += [[part for file in files for part in file.parts[-depth:][:1]] for depth in (2, 3, 4)]
    if len({file.parent for file in files}) == len(files) and all(len(file.name) > 40 for file in files):
        namings.insert(0, [file.name for file in files])  # the GDC names both file and folder by a code
    names = next((names for names in namings if all(names) and len(set(names)) == len(files)), None)
    if names is None:
        raise TableError(
            f"In {path}, the files {examples(files)} do not each name another sample.",
            "Choose one file for each sample with {sheet}, where * stands for any text.",
        )
    return names


def _read_samples(files: Files, dialect: Dialect, choices: Choices, path: Path) -> Table:
    """Of STAR's columns, the first file suggests which to read, and all the others must agree."""
    if not choices.genes_in_rows:
        raise TableError(f"{path} has a file for each sample, with genes in rows.", "Leave out {genes_in}.")
    choices = replace(choices, in_sheet=None)
    first = _read_sample(next(iter(files.values())), dialect, choices)
    if choices.value_columns or not (seen := library_strand(first)):
        return _merge(files, dialect, choices, path, first)[0]

    def read(strand: str) -> tuple[Table, dict[str, str | None]]:
        table, strands = _merge(
            files, dialect, replace(choices, value_columns=[strand_column(first, strand)]), path
        )
        return replace(table, strand=strand), strands

    table, strands = read(seen if choices.strand == "auto" else choices.strand)
    others = [name for name, strand in strands.items() if strand != table.strand]
    if not others:
        cause = f"In {path}, STAR's column {seen!r} is read, as it suits the library's strand."
        table.remarks.append(Explained(cause, "Choose another with {strand}."))
    elif choices.strand == "auto":
        table = table if seen == "unstranded" else read("unstranded")[0]
        cause = (
            f"In {path}, the libraries of {examples(others)} are stranded otherwise than the rest. The unstranded "
            "counts are read, since they suit any library."
        )
        table.remarks.append(DataWarning(cause, "If two kits were used, give the kit as {batch}."))
    elif table.strand != "unstranded":
        cause = (
            f"In {path}, the {table.strand} strand is read, but {examples(others)} do not look so stranded."
        )
        table.remarks.append(DataWarning(cause, "Check {strand}."))
    return table


def _read_sample(file: Source, dialect: Dialect, choices: Choices) -> Table:
    table = read_values(file, dialect, choices, one_sample=True)
    if counted := [column for column in table.columns if column.sample == ""]:
        for column in set(table.columns) - set(counted):  # a tool's own measure says which is the sample
            column.kind = Kind.ANNOTATION
        table.set_aside()
    sum_loci(table)
    return table


def _merge(
    files: Files, dialect: Dialect, choices: Choices, path: Path, read_ahead: Table | None = None
) -> tuple[Table, dict[str, str | None]]:
    """The table of all the samples, and the strand of each file's library."""
    order = sorted(files)
    positions = {name: position for position, name in enumerate(order)}
    merged: Table | None = None
    totals: dict[str, Field] = {}
    strands = {}
    for name, file in progress(files.items(), "Reading a file for each sample"):
        table = read_ahead if read_ahead and merged is None else _read_sample(file, dialect, choices)
        strands[str(name)] = library_strand(table)
        lengths = None if choices.value_columns else lengths_and_tpm(table)
        if len(table.columns) > 1:
            raise TableError(
                f"{path} holds several tables, and {name} has several columns of values: "
                f"{examples(table.column_names)}.",
                "Choose one table with {sheet}. If each file is one sample, choose its column with "
                "{sample_columns}.",
            )
        if merged is None:
            MATRIX_VALUES.check(len(files) * len(table.values), f"The matrix in {path}")
            merged, first, measure = table, name, table.columns[0]
            merged.remarks.append(_what_is_read(table, len(files), path))
            values = np.empty((len(table.values), len(files)))
            merged.lengths_and_tpm = None if lengths is None else np.empty((2, *values.shape))
        elif _is_another_measure(table.columns[0], measure):
            raise TableError(
                f"In {path}, {first} holds {measure.heading!r} and {name} holds {table.columns[0].heading!r}.",
                "Give the files of one tool, or choose them with {sheet}.",
            )
        rows = _same_genes(merged, table, f"In {path}, {first} and {name}")
        values[:, positions[name]] = table.values[rows, 0]
        if lengths is None:
            merged.lengths_and_tpm = None
        elif merged.lengths_and_tpm is not None:
            merged.lengths_and_tpm[:, :, positions[name]] = lengths[:, rows]
        merged.columns_aside = [f for f in merged.columns_aside if _is_shared(f, table, rows)]
        for row in table.rows_aside:
            total = totals.setdefault(row.name, Field(row.name, row.kind, [""] * len(files)))
            total.cells[positions[name]] = str(row.cells[0])
    assert merged is not None
    merged.values = values
    merged.columns = [
        Column(at, measure.heading, [], sample=name) for at, name in enumerate(_sample_names(order, path))
    ]
    merged.rows_aside = [Field("file", Kind.TEXT, [str(name) for name in order]), *totals.values()]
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


def _is_shared(field: Field, table: Table, rows: slice | list[int]) -> bool:
    """Whether a column describes the genes, and so is the same in every file."""
    if not isinstance(field.cells, list):
        return False
    cells = next((list(other.cells) for other in table.columns_aside if other.name == field.name), None)
    return cells is not None and field.cells == (
        cells if isinstance(rows, slice) else [cells[row] for row in rows]
    )


def _what_is_read(table: Table, count: int, path: Path) -> Explained:
    cause = f"{path} has a file for each of {count:,} samples." if count > 1 else f"{path} is one sample."
    measures = [field.name for field in table.columns_aside if not isinstance(field.cells, list)]
    if not measures:
        return Explained(cause)
    cause += f" The column {table.columns[0].heading!r} of each is read, and not {examples(measures, 8)}."
    return Explained(cause, "Choose another with {sample_columns}.")
