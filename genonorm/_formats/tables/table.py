"""A person's own expression table: its names, its numbers, and what is neither."""

import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from ..._support.errors import TableError
from ..._support.messages import examples, note, warn
from ..streams import Source
from ..symbols import symbol_columns
from .grid import open_grid
from .header import find_header, first_data_row
from .numbers import NO_NUMBER, are_row_numbers, looks_numeric
from .roles import BESIDE_GENES, Column, Options, find_columns, named_column
from .rows import Body, Field
from .shapes import Kind, names_rows, outline, shape_of

_MONTH = r"(?:jan|feb|f[eé]v|m[aä]r|mrz|mrt|a[pvb]r|ma[iy]|ju[nl]|au?g|se[pt]|o[ckut]t|nov|d[eéi][cz])[a-zé]{0,6}\.?"
_YEAR, _TIME = r"(?:[-./, ]+(?:\d\d){1,2})?", r"(?:[ T]\d?\d:\d\d.*)?"
_DATE = re.compile(
    rf"(?i:\d\d?[-./ ]+{_MONTH}{_YEAR}){_TIME}"
    # In worms sep-1 is a gene, and Oct-4 and Dec-1 are written so on purpose.
    rf"|(?i:(?:feb|mar|mrz|apr|sep|oct|okt|nov|de[cz])(?:t|ch|tember|ember|ober)?\.?[-/ ]+\d\d{_YEAR})"
    rf"|(?:Mar|March|Sep|Sept|September|MAR|SEP)\.?[-/ ]+\d{_YEAR}"
    rf"|(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?/\d\d?/\d\d|\d\d?[-/.]\d\d?[-/.]\d{{4}}|[0-3]\d[-.][01]\d[-.]\d\d){_TIME}"
    r"|\d\d?月\d\d?日"
)
_NO_CODE = re.compile(r"[ :]|^chr|^.?$")  # a description, a place in the genome or a strand
_SERIAL_DAY = re.compile(r"(?:3[5-9]|4\d|5[0-4])\d{3}(?:\.0+)?")  # Excel's days, from 1995 to 2050


@dataclass
class Table:
    values: NDArray[np.float64]  # rows x columns, as in the file
    row_names: list[str]
    columns: list[Column]
    columns_aside: list[Field]  # one cell for each row
    rows_aside: list[Field]  # one cell for each column
    expect_comma: bool
    names_heading: str
    # Of a file for each sample:
    files: tuple[str, ...] = ()
    lengths_and_tpm: NDArray[np.float64] | None = None  # 2 x rows x columns
    strand: str | None = None

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.columns]

    def set_aside(self, columns: Container[Column] = (), kind: Kind | None = None) -> None:
        """Move out the columns that have been given a kind, and the `columns` of this `kind`."""
        kinds = [kind if column in columns else column.kind for column in self.columns]
        if any(kinds):
            kept = [each is None for each in kinds]
            for column, each, values in zip(self.columns, kinds, self.values.T, strict=True):
                if each is not None:
                    self.columns_aside.append(Field(column.heading, each, values.copy()))
            for row in self.rows_aside:
                row.take(kept)
            self.values, self.columns = self.values[:, kept], list(compress(self.columns, kept))


def read_values(source: Source, options: Options, headless: Container[int] = ()) -> Table:
    """A file with `headless` columns of numbers needs no header."""
    given = [options.names_column] if options.names_column else options.value_columns
    with open_grid(source, lambda head: first_data_row(head) is not None, options, of_values=True) as grid:
        header = find_header(grid, source, given, headless)
        columns = find_columns(header, options, source)
        body = Body(grid, header, columns, source)
    if options.names_column is None:
        names = _names_column(body.cells, genes_in_rows=options.genes_in_rows)
    else:
        names = named_column(options.names_column, columns, source, "{gene_column}")
    if (found := len(body.rows) - header.sample_fields) < header.n_genes:
        cause = f"{source} says that it has {header.n_genes:,} genes, but has {found:,}."
        warn(cause, "Check that it is not cut short.")
    body.take_out_others(names, header, options)
    if not body.rows:
        raise TableError(f"{source} has no rows of values below its header on line {header.number}.")

    expect_comma = options.decimal == "," or (options.decimal is None and grid.separator == ";")
    values = body.take_out_unnamed(names, options, body.values(names, options.decimal, expect_comma))
    others = [
        Field(c.heading, _kind_aside(c), cells)
        for c, cells in body.cells.items()
        if c is not names and c.heading
    ]
    table = Table(values, body.cells[names], body.parsed, others, body.aside, expect_comma, names.heading)
    is_guessed = options.genes_in_rows and not options.value_columns
    empty = compress(body.parsed, np.ravel(np.isnan(values).all(axis=0)) if is_guessed else ())
    table.set_aside({column for column in empty if column.kind is None and not column.in_sheet}, Kind.EMPTY)
    if not table.columns:
        raise TableError(f"{source} has no values: its columns are empty.")
    _warn_of_dates(table.row_names if options.genes_in_rows else table.column_names, source)
    for field in others:
        if options.genes_in_rows and isinstance(field.cells, list) and symbol_columns([field.name]):
            _warn_of_dates(field.cells, source)
    if options.names_column is None:
        cause = f"In {source}, the rows are named by the column {names.heading!r}"
        remedy = "Choose another with {gene_column}."
        if _may_be_values(names, table.columns[0]):
            warn(f"{cause}, which holds numbers and may not be names at all.", remedy)
        elif names is not columns[0]:
            note(f"{cause}.", remedy)
    return table


def _names_column(cells: Mapping[Column, list[str]], *, genes_in_rows: bool) -> Column:
    """Of the columns that are not values: the first, unless it is unfit and another is fit."""
    first, *others = cells
    is_index = genes_in_rows and shape_of(first.heading, Kind.ROW_NUMBER) is not None
    # A bare "id" from 1 may be real, and does no harm beside symbols.
    is_bare = first.heading.casefold() == "id" and not symbol_columns([column.heading for column in others])
    may_number = not names_rows(first.heading) or (genes_in_rows and is_bare)
    numbers_rows = may_number and are_row_numbers(cells[first], in_order=not is_index)
    if not numbers_rows and _may_name(first, cells[first]):
        return first
    full = [column for column in others if 4 * cells[column].count("") <= len(cells[column])]
    if headed := [column for column in full if names_rows(column.heading) and _variety(cells[column]) > 0.5]:
        follows = numbers_rows and headed[0] is others[0]
        return headed[0] if follows else next((column for column in headed if column.is_text), headed[0])
    unexplained = (column for column in full if genes_in_rows and column.kind in (Kind.TEXT, Kind.NOT_CHOSEN))
    return next((c for c in unexplained if _variety(cells[c]) > 0.9 and _holds_codes(c)), first)


def _variety(cells: Sequence[str]) -> float:
    return len({cell for cell in cells if cell.lower() not in NO_NUMBER}) / max(1, len(cells))


def _holds_codes(column: Column) -> bool:
    return not any(_NO_CODE.search(cell) or looks_numeric(cell) for cell in column.cells[:5])


def _may_name(column: Column, cells: Sequence[str]) -> bool:
    if column.kind not in (Kind.GENE_NAME, Kind.NOT_CHOSEN, Kind.TEXT):
        return False
    if names_rows(column.heading):
        return bool(column.cells)
    describes = shape_of(column.heading, *BESIDE_GENES)
    is_id = column.heading.casefold().endswith("id")
    return _variety(cells) > 0.5 and (describes is None or is_id or _holds_codes(column))


def _warn_of_dates(names: Sequence[str], source: object) -> None:
    among_symbols = 2 * sum(name[:1].isalpha() for name in names) > len(names)
    if dates := [n for n in names if _DATE.fullmatch(n) or (among_symbols and _SERIAL_DAY.fullmatch(n))]:
        warn(
            f"In {source}, the gene names {examples(dates)} look like dates.",
            "A spreadsheet does this to names such as SEPT2 and MARCH1; restore them from the original file.",
        )


def _may_be_values(names: Column, sample: Column) -> bool:
    heading = names.heading
    if not heading or names.is_text or names_rows(heading) or heading.casefold().endswith("id"):
        return False
    is_like_samples = "0" in outline(heading) and outline(heading) == outline(sample.heading)
    return is_like_samples or shape_of(heading, Kind.POSITION, Kind.STATISTIC, Kind.ANNOTATION) is not None


def _kind_aside(column: Column) -> Kind:
    """The first column is taken for the names until another proves better."""
    if column.kind is Kind.GENE_NAME and not names_rows(column.heading):
        return Kind.ANNOTATION
    return column.kind or Kind.ANNOTATION
