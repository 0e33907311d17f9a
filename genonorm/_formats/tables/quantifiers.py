"""The files of HTSeq, STAR, StringTie, salmon, RSEM and kallisto, one for each sample, merged into a table."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from ..._support.errors import TableError
from ..._support.limits import MATRIX_VALUES
from ..._support.messages import examples, journal, note, progress, warn
from ..archive import Files
from ..streams import Source
from .columns import plain_heading
from .numbers import to_number
from .roles import Column, Options
from .sample_names import accession_in, sample_in, without_ending
from .shapes import Kind
from .table import Field, Table, read_values
from .transcripts import sum_by

STRANDS = ("unstranded", "forward", "reverse")
_GDC_STRANDS = ("unstranded", "stranded_first", "stranded_second")
_STRANDED = 0.8  # the share of the reads on one strand
_ESTIMATES = ("expectedcount", "estcount", "numreads")  # RSEM, kallisto, salmon
ANY_NUMBER = range(2**31)  # of columns: one sample's file needs no header


def holds_estimates(table: Table) -> bool:
    return all(column.measure.name.startswith(_ESTIMATES) for column in table.columns)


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


def read_samples(files: Files, first: Table, options: Options, path: Path) -> Table:
    """Of STAR's columns, the `first` file suggests which to read, and all the others must agree."""
    count = len(files)
    cause = f"{path} has a file for each of {count:,} samples." if count > 1 else f"{path} is one sample."
    first, seen = _as_one_sample(first), None if options.value_columns else _library_strand(first)
    if seen or not (measures := [f.name for f in first.columns_aside if not isinstance(f.cells, list)]):
        note(cause)
    else:
        cause += f" The column {first.columns[0].heading!r} of each is read, and not {examples(measures, 8)}."
        note(cause, "Choose another with {sample_columns}.")
    if not seen:
        return _merge(files, first, options, path)[0]

    def read(strand: str) -> tuple[Table, list[str | None]]:
        heading = strand if _numbers(first, strand) is not None else _GDC_STRANDS[STRANDS.index(strand)]
        chosen = replace(options, value_columns=[heading])
        table, strands = _merge(files, _read_sample(files[min(files)], chosen), chosen, path)
        return replace(table, strand=strand), strands

    table, strands = read(seen if options.strand == "auto" else options.strand)
    others = examples(
        [name for name, strand in zip(table.files, strands, strict=True) if strand != table.strand]
    )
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
        return _as_one_sample(read_values(file, options, ANY_NUMBER))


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


def _merge(files: Files, first: Table, options: Options, path: Path) -> tuple[Table, list[str | None]]:
    """The table of all the samples, and the strand of each file's library."""
    names = sorted(files)
    MATRIX_VALUES.check(len(files) * len(first.values), f"The matrix in {path}")
    values = np.empty((len(first.values), len(files)))
    has_lengths = holds_estimates(first) and not options.value_columns
    lengths_and_tpm = np.empty((2, *values.shape)) if has_lengths else None
    shared = [field for field in first.columns_aside if isinstance(field.cells, list)]
    totals = {"file": Field("file", Kind.TEXT, list(map(str, names)))}
    strands = []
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
        beside = {field.name: field.cells for field in table.columns_aside}
        shared = [
            f for f in shared if f.name in beside and f.cells == list(np.array(beside[f.name], object)[rows])
        ]
        for row in table.rows_aside:
            totals.setdefault(row.name, Field(row.name, row.kind, [""] * len(files))).cells[at] = row.cells[0]
        strands.append(_library_strand(table))
    columns = [
        Column(at, measure.heading, [], sample=name) for at, name in enumerate(_sample_names(names, path))
    ]
    merged = replace(
        first, values=values, columns=columns, columns_aside=shared, rows_aside=[*totals.values()]
    )
    merged.files, merged.lengths_and_tpm = tuple(map(str, names)), lengths_and_tpm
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
