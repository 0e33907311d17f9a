"""A table's rows as text, and those of them that are not genes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress

import numpy as np
from numpy.typing import NDArray

from ..._support.errors import TableError
from ..streams import Source
from .grid import Grid, Row, is_note
from .header import Header
from .numbers import looks_numeric
from .roles import Choices, Column, filled_cells
from .shapes import Kind, names_rows, shape_of

_STARTS_WITH_NUMBER = re.compile(r"[+-]?\d+(?:[.,]\d+)?(?:\t|$)")


@dataclass
class Field:
    """A column or a row that is set aside."""

    name: str
    kind: Kind
    cells: list[str] | NDArray[np.float64]

    def take(self, kept: Sequence[bool]) -> None:
        self.cells = (
            list(compress(self.cells, kept)) if isinstance(self.cells, list) else self.cells[list(kept)]
        )


@dataclass
class Text:
    """The rows as read: the cells to be parsed are joined by tabs, and the others are kept by column."""

    lines: list[int]
    rows: list[str]
    cells: dict[Column, list[str]]
    notes: list[Row]

    def take(self, kept: Sequence[bool]) -> None:
        self.lines, self.rows = list(compress(self.lines, kept)), list(compress(self.rows, kept))
        self.cells = {column: list(compress(cells, kept)) for column, cells in self.cells.items()}


def read_rows(grid: Grid, header: Header, columns: list[Column], source: Source) -> Text:
    numeric = [column.index for column in columns if column.is_parsed]
    unnamed = sorted(set(range(len(header.headings))) - {column.index for column in columns})
    text = Text([], [], {column: [] for column in columns if not column.is_parsed}, [])
    others = [(cells, column.index) for column, cells in text.cells.items()]
    for number, cells in grid.limited(_data_rows(grid, header, text.notes, source), len(numeric), source):
        for index in unnamed:
            if cells[index]:
                raise TableError(
                    f"In {source}, line {number} holds {cells[index][:60]!r} in column {index + 1}, "
                    f"which has no name in the header on line {header.number}.",
                    "Name it or delete it.",
                )
        row = "\t".join([cells[index] for index in numeric])
        if "\n" in row or row.count("\t") >= len(numeric):
            row = "\t".join([" ".join(cells[index].split()) for index in numeric])
        text.lines.append(number)
        text.rows.append(row)
        for kept, index in others:
            kept.append(cells[index])
    return text


def _data_rows(grid: Grid, header: Header, notes: list[Row], source: Source) -> Iterator[Row]:
    width = len(header.headings)
    for row in chain(header.body, grid.rest):
        count = len(row.cells)
        if is_note(row):
            notes.append(row)
            continue
        if count != width:
            # Some tools end their totals early.
            is_short = count < width and grid.separator and row_kind(row.cells[0]) is not Kind.COUNTER
            if is_short or any(row.cells[width:]):
                raise TableError(
                    f"In {source}, line {row.number} ({row.cells[0][:60]!r}) has {count:,} cells, but the header "
                    f"has {width:,}.",
                    "Give every row one cell for each column; a missing value is an empty cell.",
                )
            row.cells.extend([""] * (width - count))
        if row.cells[:width] != header.headings:  # a header repeats where files were joined
            yield row


def row_kind(name: str) -> Kind | None:
    if name.startswith("__") or name == "*":  # HTSeq, samtools
        return Kind.COUNTER
    if name[-1:].isdecimal():  # as most ids do, and no total or field; this spares a slow match
        return None
    shape = shape_of(name, Kind.TOTAL, Kind.COUNTER, Kind.SAMPLE_FIELD)
    return shape.kind if shape and shape.strength == "sure" else None


def take_out_rows(text: Text, names: Column, header: Header, choices: Choices) -> list[Field]:
    """Remove the rows that are not genes, or not samples when the genes are in columns."""
    aside, kept = [], []
    at_top = True
    for position, (first, name, row) in enumerate(
        zip(next(iter(text.cells.values())), text.cells[names], text.rows, strict=True)
    ):
        name = name or ("" if looks_numeric(first) else first)
        kind = row_kind(name)
        if position < header.sample_fields:
            kind = Kind.SAMPLE_FIELD
        elif not choices.genes_in_rows:
            kind = kind if kind is Kind.TOTAL else None
        elif kind is None and _describes_samples(name, row, at_top=at_top):
            kind = Kind.SAMPLE_FIELD
        elif kind is Kind.SAMPLE_FIELD and not at_top and _is_measured(name, row):
            kind = None
        if kind is not None and name not in choices.keep_rows:
            aside.append(Field(name or f"line_{text.lines[position]}", kind, row.split("\t")))
            kept.append(False)
        else:
            kept.append(True)
            at_top = False
    if aside:
        text.take(kept)
    return aside


def _is_measured(name: str, row: str) -> bool:
    """Whether a row that is named like a class has too many numbers to be one."""
    shape, distinct = shape_of(name, Kind.SAMPLE_FIELD), set(filled_cells(row.split("\t")))
    is_varied = len(distinct) > max(3, (row.count("\t") + 1) / 2)
    return shape is not None and shape.coded and is_varied and all(map(looks_numeric, distinct))


def _describes_samples(name: str, row: str, *, at_top: bool) -> bool:
    """Whether a row is all words, or is the class of each sample under a name that a gene could have."""
    if name in ("y", "Y") and at_top:
        return len(set(row.split("\t"))) == 2 < row.count("\t")
    if _STARTS_WITH_NUMBER.match(row):
        return False
    cells = filled_cells(row.split("\t"))
    if any(map(looks_numeric, cells)) or not all(any(map(str.isalpha, cell)) for cell in cells):
        return False
    return len(set(cells)) > 1 or (at_top and (len(cells) > 1 or (bool(cells) and names_rows(name))))
