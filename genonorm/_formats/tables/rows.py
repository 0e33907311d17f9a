"""A table's rows as text, until those that are not genes are taken out and the rest are parsed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._support.errors import TableError
from ..._support.messages import examples, note
from ..._support.parallel import spans
from ..streams import Source
from .grid import Grid, Row, is_note
from .header import Header
from .numbers import looks_numeric, parse_rows, use_decimal_points
from .roles import Column, Options, filled_cells, row_kind
from .shapes import Kind, names_rows, shape_of

_STARTS_WITH_NUMBER = re.compile(r"[+-]?\d+(?:[.,]\d+)?(?:\t|$)")
_BLOCK_VALUES = 2**18
_MOST_UNNAMED = 0.25


@dataclass
class Field:
    """A column or a row that is set aside."""

    name: str
    kind: Kind
    cells: Any  # a list of text, or an array if it was parsed with the values

    def take(self, kept: list[bool]) -> None:
        self.cells = list(compress(self.cells, kept)) if isinstance(self.cells, list) else self.cells[kept]


class Body:
    """The rows below the header: the cells to be parsed are joined by tabs, and the others are kept by column."""

    def __init__(self, grid: Grid, header: Header, columns: list[Column], source: Source) -> None:
        self.source, self.parsed = source, [column for column in columns if column.is_parsed]
        self.lines: list[int] = []
        self.rows: list[str] = []
        self.cells: dict[Column, list[str]] = {column: [] for column in columns if not column.is_parsed}
        self.aside: list[Field] = []
        numeric = [column.index for column in self.parsed]
        unnamed = sorted(set(range(len(header.headings))) - {column.index for column in columns})
        for number, cells in grid.limited(_data_rows(grid, header, source), len(numeric), source):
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
            self.lines.append(number)
            self.rows.append(row)
            for column, kept in self.cells.items():
                kept.append(cells[column.index])

    def take_out_others(self, names: Column, header: Header, options: Options) -> None:
        """Remove the rows that are not genes, or not samples when the genes are in columns."""
        taken, at_top = set(), True
        firsts = next(iter(self.cells.values()))
        for position, (first, name, row) in enumerate(zip(firsts, self.cells[names], self.rows, strict=True)):
            name = name or ("" if looks_numeric(first) else first)
            kind = row_kind(name)
            if position < header.sample_fields:
                kind = Kind.SAMPLE_FIELD
            elif not options.genes_in_rows:
                kind = kind if kind is Kind.TOTAL else None
            elif kind is None and _describes_samples(name, row, at_top=at_top):
                kind = Kind.SAMPLE_FIELD
            elif kind is Kind.SAMPLE_FIELD and not at_top and _is_measured(name, row):
                kind = None
            if kind is None or name in options.keep_rows:
                at_top = False
            else:
                self.aside.append(Field(name or f"line_{self.lines[position]}", kind, row.split("\t")))
                taken.add(position)
        self._drop(taken)

    def take_out_unnamed(self, names: Column, options: Options, values: np.ndarray) -> np.ndarray:
        """Rows without a name take another column's. A few that have none at all are set aside from the `values`."""
        own = self.cells[names]
        for column, cells in self.cells.items():
            spare = {at: cell for at, cell in enumerate(cells) if not own[at] and filled_cells([cell])}
            if spare and options.genes_in_rows and names_rows(column.heading):
                own[:] = [spare.get(at, name) for at, name in enumerate(own)]
                cause = f"the rows {examples(spare.values())} have no name but that in {column.heading!r}."
                note(f"In {self.source}, {cause}", "To name every row so, pass it as {gene_column}.")
        unnamed = [position for position, name in enumerate(own) if not name]
        if unnamed and (not options.genes_in_rows or len(unnamed) > _MOST_UNNAMED * len(own)):
            raise TableError(
                f"In {self.source}, line {self.lines[unnamed[0]]} has values but no name in the column "
                f"{names.heading!r}.",
                "Add one, or choose another column with {gene_column}.",
            )
        self.aside += [Field(f"line_{self.lines[at]}", Kind.EMPTY, values[at].copy()) for at in unnamed]
        self._drop(set(unnamed))
        return np.delete(values, unnamed, axis=0) if unnamed else values

    def _drop(self, taken: set[int]) -> None:
        if taken:
            kept = [at not in taken for at in range(len(self.rows))]
            self.lines, self.rows = list(compress(self.lines, kept)), list(compress(self.rows, kept))
            self.cells = {column: list(compress(cells, kept)) for column, cells in self.cells.items()}

    def values(self, names: Column, decimal: str | None, expect_comma: bool) -> NDArray[np.float64]:
        def locate(row: int, column: int, offset: int = 0) -> str:
            line, name = self.lines[offset + row], self.cells[names][offset + row]
            return f"In {self.source}, line {line} ({name!r}), column {self.parsed[column].heading!r}"

        use_decimal_points(self.rows, locate, expect_comma=expect_comma, decimal=decimal)
        values = np.empty((len(self.rows), width := len(self.parsed)))
        try:
            for span in spans(len(values), max(1, _BLOCK_VALUES // width)):
                rows = [row.encode() for row in self.rows[span]]
                values[span] = parse_rows(rows, width, partial(locate, offset=span.start), exact=True)
        except TableError as error:
            advice = "If the column is not values, name those that are with {sample_columns}."
            raise TableError(error.cause, f"{error.remedy} {advice}") from None
        return values


def _data_rows(grid: Grid, header: Header, source: Source) -> Iterator[Row]:
    width, notes = len(header.headings), list(header.titles)
    for row in chain(header.body, grid.rest):
        if is_note(row):
            notes.append(row)
            continue
        if (count := len(row.cells)) != width:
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
    if lines := [f"{row.number}: {next(filter(None, row.cells))[:40]}" for row in notes]:
        note(f"In {source}, these lines are not part of the table: {examples(lines)}.")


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
