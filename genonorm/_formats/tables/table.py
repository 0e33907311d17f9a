"""A person's own expression table: its names, its numbers, and what is neither."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from ..._support.errors import DataWarning, Explained, TableError
from ..._support.messages import examples
from ..._support.parallel import spans
from ..streams import Source
from ..symbols import symbol_columns
from .grid import Dialect, Row, is_note, open_grid
from .header import Header, find_header, first_data_row
from .numbers import looks_numeric, parse_rows, use_decimal_points
from .resemblance import outline
from .roles import Choices, Column, filled_cells, named_column, sort_columns
from .row_names import names_column, spoilt_by_dates
from .rows import Field, Text, read_rows, row_kind, take_out_rows
from .shapes import Kind, names_rows, shape_of

_BLOCK_VALUES = 2**18
_MOST_UNNAMED = 0.25


@dataclass
class Table:
    values: NDArray[np.float64]  # rows x columns, as in the file
    row_names: list[str]
    columns: list[Column]
    columns_aside: list[Field] = field(default_factory=list)  # one cell for each row
    rows_aside: list[Field] = field(default_factory=list)  # one cell for each column
    expect_comma: bool = False
    remarks: list[Explained] = field(default_factory=list)  # warnings and notes
    names_heading: str = ""
    # Of a file for each sample:
    lengths_and_tpm: NDArray[np.float64] | None = None  # 2 x rows x columns
    strand: str | None = None

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.columns]

    def set_aside(self) -> None:
        """Move out the columns that have been given a kind."""
        kept = [column.kind is None for column in self.columns]
        if all(kept):
            return
        for position, column in enumerate(self.columns):
            if column.kind is not None:
                self.columns_aside.append(Field(column.heading, column.kind, self.values[:, position].copy()))
        for row in self.rows_aside:
            row.take(kept)
        self.values, self.columns = self.values[:, kept], list(compress(self.columns, kept))


def read_values(source: Source, dialect: Dialect, choices: Choices, *, one_sample: bool = False) -> Table:
    """A file of `one_sample` needs no header."""
    given = [choices.names_column] if choices.names_column else choices.value_columns
    with open_grid(source, lambda head: first_data_row(head) is not None, dialect, of_values=True) as grid:
        header = find_header(grid, source, given, optional=one_sample)
        columns = _columns(header, choices)
        sort_columns(columns, choices, source)
        parsed = [column for column in columns if column.is_parsed]
        text = read_rows(grid, header, columns, source)

    if choices.names_column is None:
        names = names_column(text.cells, genes_in_rows=choices.genes_in_rows)
    else:
        names = named_column(choices.names_column, columns, source, "{gene_column}")
    expect_comma = dialect.decimal == "," or (dialect.decimal is None and grid.separator == ";")
    table = Table(np.empty(0), [], parsed, expect_comma=expect_comma, names_heading=names.heading)
    table.rows_aside = take_out_rows(text, names, header, choices)
    if not text.rows:
        raise TableError(f"{source} has no rows of values below its header on line {header.number}.")
    table.values = _parse(text, text.cells[names], parsed, dialect.decimal, expect_comma, source)
    _name_rows(table, text, names, choices, source)
    table.columns_aside = [
        Field(column.heading, _kind_aside(column), cells)
        for column, cells in text.cells.items()
        if column is not names and column.heading
    ]
    if choices.genes_in_rows and not choices.value_columns:
        for column, empty in zip(parsed, np.atleast_1d(np.isnan(table.values).all(axis=0)), strict=True):
            if empty and column.kind is None and not column.in_sheet:
                column.kind = Kind.EMPTY
    table.set_aside()
    if not table.columns:
        raise TableError(f"{source} has no values: its columns are empty.")
    table.remarks += _layout_remarks(table, header, text, source)
    if choices.names_column is None:
        table.remarks += _names_remarks(table, names, source, is_first=names is columns[0])
    return table


def _names_remarks(table: Table, names: Column, source: Source, *, is_first: bool) -> list[Explained]:
    cause = f"In {source}, the rows are named by the column {names.heading!r}"
    remedy = "Choose another with {gene_column}."
    is_id = names.heading.casefold().endswith("id")
    if names.heading and not names.is_text and not names_rows(names.heading) and not is_id:
        like_samples = "0" in outline(names.heading) and outline(names.heading) == outline(
            table.columns[0].heading
        )
        if like_samples or shape_of(names.heading, Kind.POSITION, Kind.STATISTIC, Kind.ANNOTATION):
            return [DataWarning(f"{cause}, which holds numbers and may not be names at all.", remedy)]
    return [] if is_first else [Explained(f"{cause}.", remedy)]


def _kind_aside(column: Column) -> Kind:
    """The first column is taken for the names until another proves better."""
    if column.kind is Kind.GENE_NAME and not names_rows(column.heading):
        return Kind.ANNOTATION
    return column.kind or Kind.ANNOTATION


def _columns(header: Header, choices: Choices) -> list[Column]:
    width, margin = len(header.headings), header.margin
    rows = [row for row in header.body if row.number >= header.first_values and not is_note(row)]
    rows = [row for row in rows if row.cells[:width] != header.headings]
    if choices.genes_in_rows:
        numeric = [row for row in rows if any(map(looks_numeric, reversed(row.cells[margin + 1 :])))]
        rows = [row for row in numeric if not any(map(row_kind, row.cells[margin : margin + 2]))] or rows
    by_column = zip(*((row.cells + [""] * width)[:width] for row in rows or [Row(0, [])]), strict=True)
    headings = _with_measures(header)
    columns = [Column(index, headings[index], filled_cells(cells)) for index, cells in enumerate(by_column)]
    for column in columns[margin + 1 : margin + 1 + header.gene_fields]:
        if not choices.value_columns:
            column.kind = Kind.ANNOTATION
    return [c for c in columns[margin:] if c.heading or c.index == margin or c.counts_up(3)]


def _with_measures(header: Header) -> list[str]:
    """MAGE-TAB repeats each sample's name, and says on a second line which measure each column holds."""
    headings = header.headings
    second = next((row for row in header.body if header.number < row.number < header.first_values), None)
    if second is None or len(set(headings)) == len(headings) or len(second.cells) < len(headings):
        return headings
    if not any(shape_of(cell, Kind.SIGNAL) for cell in second.cells):
        return headings
    pairs = zip(headings, second.cells, strict=False)
    return [f"{name} {measure}" if name and headings.count(name) > 1 else name for name, measure in pairs]


def _name_rows(table: Table, text: Text, names: Column, choices: Choices, source: Source) -> None:
    """Rows without a name take another column's. A few that have none at all are set aside."""
    own = text.cells[names]
    if choices.genes_in_rows:
        table.remarks += date_warning(own, source)
        for column, cells in text.cells.items():
            if column is not names and symbol_columns([column.heading]):
                table.remarks += date_warning(cells, source)
        for column, cells in text.cells.items():
            spare = [cell for name, cell in zip(own, cells, strict=True) if not name and filled_cells([cell])]
            if spare and names_rows(column.heading):
                own[:] = [
                    name or "".join(filled_cells([cell])) for name, cell in zip(own, cells, strict=True)
                ]
                cause = (
                    f"In {source}, the rows {examples(spare)} have no name but that in {column.heading!r}."
                )
                table.remarks.append(Explained(cause, "To name every row so, pass it as {gene_column}."))
    named = [bool(name) for name in own]
    unnamed = [position for position, name in enumerate(own) if not name]
    if unnamed and (not choices.genes_in_rows or len(unnamed) > _MOST_UNNAMED * len(own)):
        raise TableError(
            f"In {source}, line {text.lines[unnamed[0]]} has values but no name in the column {names.heading!r}.",
            "Add one, or choose another column with {gene_column}.",
        )
    if unnamed:
        table.rows_aside += [
            Field(f"line_{text.lines[at]}", Kind.EMPTY, table.values[at].copy()) for at in unnamed
        ]
        table.values = table.values[named]
        text.take(named)
    table.row_names = text.cells[names]


def date_warning(genes: Sequence[str], source: object) -> list[Explained]:
    if not (dates := spoilt_by_dates(genes)):
        return []
    cause = f"In {source}, the gene names {examples(dates)} look like dates."
    return [
        DataWarning(
            cause,
            "A spreadsheet does this to names such as SEPT2 and MARCH1; restore them from the original file.",
        )
    ]


def _layout_remarks(table: Table, header: Header, text: Text, source: Source) -> list[Explained]:
    remarks = []
    if notes := [f"{row.number}: {next(filter(None, row.cells))[:40]}" for row in header.titles + text.notes]:
        remarks.append(Explained(f"In {source}, these lines are not part of the table: {examples(notes)}."))
    found = len(table.values) + len(table.rows_aside) - header.sample_fields
    if header.shape and header.shape[0] > found:
        cause = f"{source} says that it has {header.shape[0]:,} genes, but has {found:,}."
        remarks.append(DataWarning(cause, "Check that it is not cut short."))
    return remarks


def _parse(
    text: Text,
    names: list[str],
    columns: list[Column],
    decimal: str | None,
    expect_comma: bool,
    source: Source,
) -> NDArray[np.float64]:
    offset, rows = 0, text.rows

    def locate(row: int, column: int) -> str:
        at = offset + row
        return f"In {source}, line {text.lines[at]} ({names[at]!r}), column {columns[column].heading!r}"

    use_decimal_points(rows, locate, expect_comma=expect_comma, decimal=decimal)
    values = np.empty((len(rows), len(columns)))
    for span in spans(len(rows), max(1, _BLOCK_VALUES // len(columns))):
        offset = span.start
        try:
            values[span] = parse_rows([row.encode() for row in rows[span]], len(columns), locate, exact=True)
        except TableError as error:
            remedy = (
                f"{error.remedy} If the column is not values, name those that are with {{sample_columns}}."
            )
            raise TableError(error.cause, remedy) from None
    return values
