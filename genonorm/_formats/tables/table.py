"""A person's own expression table: its names, its numbers, and what is neither."""

from collections.abc import Container
from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from ..._support.errors import TableError
from ..._support.messages import note, warn
from ..streams import Source
from ..symbols import symbol_columns
from .grid import open_grid
from .header import find_header, first_data_row
from .roles import Column, Options, find_columns, named_column
from .row_names import names_column, warn_of_dates
from .rows import Body, Field
from .shapes import Kind, names_rows, outline, shape_of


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
        names = names_column(body.cells, genes_in_rows=options.genes_in_rows)
    else:
        names = named_column(options.names_column, columns, source, "{gene_column}")
    if (found := len(body.rows) - header.sample_fields) < header.n_genes:
        cause = f"{source} says that it has {header.n_genes:,} genes, but has {found:,}."
        warn(cause, "Check that it is not cut short.")
    body.take_out_others(names, header, options)
    if not body.rows:
        raise TableError(f"{source} has no rows of values below its header on line {header.number}.")
    body.take_out_unnamed(names, options)

    expect_comma = options.decimal == "," or (options.decimal is None and grid.separator == ";")
    values = body.values(names, options.decimal, expect_comma)
    others = [
        Field(c.heading, _kind_aside(c), cells)
        for c, cells in body.cells.items()
        if c is not names and c.heading
    ]
    table = Table(values, body.cells[names], body.parsed, others, body.aside, expect_comma, names.heading)
    is_guessed = options.genes_in_rows and not options.value_columns
    empty = compress(body.parsed, np.isnan(values).all(axis=0) & is_guessed)
    table.set_aside({column for column in empty if column.kind is None and not column.in_sheet}, Kind.EMPTY)
    if not table.columns:
        raise TableError(f"{source} has no values: its columns are empty.")
    warn_of_dates(table.row_names if options.genes_in_rows else table.column_names, source)
    for field in others:
        if options.genes_in_rows and isinstance(field.cells, list) and symbol_columns([field.name]):
            warn_of_dates(field.cells, source)
    if options.names_column is None:
        cause = f"In {source}, the rows are named by the column {names.heading!r}"
        remedy = "Choose another with {gene_column}."
        if _may_be_values(names, table.columns[0]):
            warn(f"{cause}, which holds numbers and may not be names at all.", remedy)
        elif names is not columns[0]:
            note(f"{cause}.", remedy)
    return table


def _may_be_values(names: Column, sample: Column) -> bool:
    if (
        not (heading := names.heading)
        or names.is_text
        or names_rows(heading)
        or heading.casefold().endswith("id")
    ):
        return False
    is_like_samples = "0" in outline(heading) and outline(heading) == outline(sample.heading)
    return is_like_samples or shape_of(heading, Kind.POSITION, Kind.STATISTIC, Kind.ANNOTATION) is not None


def _kind_aside(column: Column) -> Kind:
    """The first column is taken for the names until another proves better."""
    if column.kind is Kind.GENE_NAME and not names_rows(column.heading):
        return Kind.ANNOTATION
    return column.kind or Kind.ANNOTATION
