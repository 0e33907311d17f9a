"""Expression tables in CSV, TSV and xlsx."""

import os
import re

import numpy as np
import pandas as pd
from anndata import AnnData

from .._formats.geo.detection import geo_format
from .._formats.tables.columns import (
    hand_typed_column,
    storable_name,
    symbol_column,
    text_column,
    typed_column,
)
from .._formats.tables.table import GENE_FIELDS, SAMPLE_FIELDS, Table, read_values
from .._support.messages import examples, require_choice, warn
from ._assemble import assemble, existing_file
from ._sample_sheet import join_samples

_DATE = re.compile(r"\d{1,2}[-. ]+(?:Feb|Mar|Apr|Sep|Oct|Nov|Dec)|\d{4}-\d\d-\d\d")


def read_table(
    path: str | os.PathLike[str],
    *,
    samples: str | os.PathLike[str] | pd.DataFrame | None = None,
    genes_in: str = "rows",
) -> AnnData:
    """Read an expression table, and optionally its sample sheet.

    The separator and the decimal mark are found from the content. A title above the header, empty
    rows and R's header that is one cell short are all understood.

    Parameters
    ----------
    path
        A CSV, TSV or other delimited text file, gzipped or not, or an xlsx workbook. The first
        column names the rows and the header names the columns.
    samples
        A sample sheet: a file in one of the same formats, or a DataFrame. One of its columns, or its
        index, holds the sample names, in any order.
    genes_in
        ``"rows"`` or ``"columns"``.

    Returns
    -------
    AnnData
        Samples x genes, with the values as stored in ``X`` and the sheet's columns in ``obs``. Text
        columns of the table itself go to ``var``, or to ``obs`` if the genes are in columns.

    Raises
    ------
    ValueError
        If a cell is not a number or is ambiguous, or the sample names repeat or do not match.

    Examples
    --------
    >>> adata = gn.io.read_table("expression.csv", samples="samples.xlsx")  # doctest: +SKIP
    """
    require_choice("genes_in", genes_in, ("rows", "columns"))
    file = existing_file(path)
    sheet = samples if samples is None or isinstance(samples, pd.DataFrame) else existing_file(samples)
    if geo_format(file) is not None:
        raise ValueError(f"{file} is a GEO file. Read it with genonorm.io.read_geo.")
    table = read_values(file, GENE_FIELDS if genes_in == "rows" else SAMPLE_FIELDS)
    columns = pd.DataFrame(index=pd.Index(table.column_names))
    if genes_in == "rows":
        adata = assemble(np.ascontiguousarray(table.values.T), columns, _gene_fields(table), file)
    else:
        adata = assemble(table.values, _sample_fields(table, file), columns, file)
    if dates := [name for name in adata.var_names if _DATE.fullmatch(name)]:
        warn(
            f"In {file}, the gene names {examples(dates)} look like dates. A spreadsheet does this "
            "to names such as SEPT2 and MARCH1; restore them from the original file."
        )
    if sheet is not None:
        join_samples(adata, sheet)
    return adata


def _gene_fields(table: Table) -> pd.DataFrame:
    symbols = symbol_column([heading for heading, _ in table.fields])
    fields: dict[str, object] = {}
    for position, (heading, cells) in enumerate(table.fields):
        if position == symbols:
            fields["symbol"] = text_column(["" if cell == "NA" else cell for cell in cells])
        else:
            fields[storable_name(heading, [*fields, "symbol"])] = typed_column(cells)
    return pd.DataFrame(fields, index=pd.Index(table.row_names))


def _sample_fields(table: Table, file: object) -> pd.DataFrame:
    fields: dict[str, object] = {}
    for heading, cells in table.fields:
        column = hand_typed_column(cells, f"In {file}, column {heading!r}", expect_comma=table.expect_comma)
        fields[storable_name(heading, fields)] = column
    return pd.DataFrame(fields, index=pd.Index(table.row_names))
