"""Expression tables in CSV, TSV, GCT and xlsx, and folders with a file for each sample."""

import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._formats.archive import is_collection
from .._formats.geo.detection import geo_format
from .._formats.symbols import best_symbols, symbol_columns, symbols_beside_ids
from .._formats.tables.columns import (
    hand_typed_column,
    storable_name,
    text_column,
    typed_column,
)
from .._formats.tables.file_names import sample_in
from .._formats.tables.grid import Dialect
from .._formats.tables.numbers import use_decimal_points
from .._formats.tables.per_sample import holds_values, read_collection, read_file
from .._formats.tables.quantifiers import STRANDS, holds_estimates
from .._formats.tables.resemblance import (
    like_a_label,
    made_from_others,
    named_unlike,
    one_of_a_series,
    unlike_in_values,
)
from .._formats.tables.roles import Choices
from .._formats.tables.shapes import Kind, measure_in
from .._formats.tables.table import Field, Table, date_warning
from .._store.values.estimated_counts import mark_estimated_counts
from .._support.errors import DataWarning, Explained, InputError, TableError
from .._support.messages import examples, note, require_choice
from ._assemble import assemble, existing_file, remark
from ._quantified import MEAN_LENGTH, TranscriptMap, correct_for_length, holds_transcripts, to_genes
from ._sample_sheet import SheetLike, check_sheet, named_in_sheet, with_sheet

TABLE_OPTIONS = (
    *("genes_in", "gene_column", "keep_rows", "sample_columns", "transcripts", "strand"),
    *("sep", "decimal", "encoding", "sheet"),
)
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_IN_UNS = {Kind.TOTAL: "table_totals", Kind.EMPTY: "unnamed_rows"}


def read_table(
    path: str | os.PathLike[str],
    *,
    samples: SheetLike | None = None,
    genes_in: str = "rows",
    on: str | None = None,
    gene_column: str | None = None,
    sample_columns: str | Sequence[str] | None = None,
    keep_rows: str | Sequence[str] | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    transcripts: TranscriptMap | None = None,
    strand: str = "auto",
) -> AnnData:
    """Read an expression table, and optionally its sample sheet.

    The separator, the decimal mark, the header and the column that names the genes are found from the content.
    Columns that are not samples and rows that are not genes are set aside, and a message says which.

    Parameters
    ----------
    path
        A CSV, TSV, GCT or other delimited text file, gzipped or not, or an xlsx workbook. Or a folder, zip or tar
        archive that holds one table, or a file for each sample from HTSeq, featureCounts, STAR, RSEM, salmon,
        kallisto or Cufflinks.
    samples
        A sample sheet, as for :func:`add_samples`. It also settles which columns are samples.
    genes_in
        ``"rows"`` or ``"columns"``.
    on
        The sample sheet's column that names the samples.
    gene_column
        The column that names the rows.
    sample_columns
        The columns of values. In a name, ``*`` stands for any text. For a file for each sample, the one column
        to read, such as ``"TPM"``.
    keep_rows
        Rows that are genes although they are named like something else, such as ``"Total"``.
    sep
        The separator: one character, or ``"tab"``.
    decimal
        The decimal mark: ``"."`` or ``","``.
    encoding
        The encoding of the table and the sample sheet, such as ``"cp1252"``, if it is not Unicode.
    sheet
        The workbook's sheet, by name or by position from 0. For a folder or an archive, the files to read, such
        as ``"*.counts"``.
    transcripts
        A table of transcript and gene, or a GTF file, by which to sum the rows to genes. GENCODE's names and
        RSEM's isoforms need none. ``"none"`` keeps the transcripts.
    strand
        Which of STAR's columns to read: ``"unstranded"``, ``"forward"`` or ``"reverse"``. ``"auto"`` takes the
        strand that holds over 80% of the stranded reads in every sample, if there is one.

    Returns
    -------
    AnnData
        Samples x genes.

        ``X``
            The values as stored. The counts in salmon's, RSEM's and kallisto's own files are corrected for each
            sample's effective lengths, as by tximport's ``lengthScaledTPM``, unless `sample_columns` is given.
        ``obs``
            The sample sheet's columns, the table's rows of sample fields, and a counting tool's totals. With a
            file for each sample, ``obs["file"]``.
        ``var``
            The columns that are not samples. Gene symbols are in ``var["symbol"]``. If the genes are in columns,
            the columns that are not genes go to ``obs``.
        ``uns["table_totals"]``, ``uns["unnamed_rows"]``
            Rows such as ``Total``, and rows without a name, if there are any.
        ``uns["estimated_counts"]``
            True if the values are the counts of RSEM, salmon or kallisto, which have fractions.
        ``uns["reading"]``
            The options and choices that set what the values mean, by which a run reads new samples.

    Raises
    ------
    ValueError
        If a cell is not a number or is ambiguous, or the sample names repeat or do not match.

    Examples
    --------
    >>> import genonorm as gn
    >>> from pathlib import Path
    >>> _ = Path("counts.csv").write_text("gene,Length,A,B\\nTP53,2512,17,40\\nMYC,3721,5,9\\n__no_feature,,81,75\\n")
    >>> adata = gn.io.read_table("counts.csv")
    >>> adata.shape, list(adata.var), list(adata.obs)
    ((2, 2), ['Length'], ['__no_feature'])
    """
    require_choice("genes_in", genes_in, ("rows", "columns"))
    require_choice("strand", strand, ("auto", *STRANDS))
    file = folder if (folder := Path(path).expanduser()).is_dir() else existing_file(path)
    sheet_file = check_sheet(samples, on)
    by_row = genes_in == "rows"
    in_sheet = None
    if by_row and samples is not None:
        in_sheet = partial(named_in_sheet, sheet=samples, on=on, encoding=encoding)
    choices = Choices(by_row, gene_column, _listed(sample_columns), _listed(keep_rows), strand, in_sheet)
    dialect = Dialect(_SEPARATOR_NAMES.get(str(sep).lower(), sep), decimal, encoding, sheet)

    if is_collection(file):
        table = read_collection(file, dialect, choices, sheet_file)
    elif geo_format(file) is not None:
        raise TableError(
            f"{file} is a GEO file.",
            "Read it with genonorm.io.read_geo.",
            run_remedy="Give it without the options that are for tables.",
        )
    else:
        table = read_file(file, dialect, choices)
    if strand != "auto" and table.strand is None:
        cause = (
            "The column is already chosen."
            if sample_columns
            else f"{file} does not hold STAR's three columns."
        )
        raise InputError(cause, "Leave out {strand}.")
    if not by_row and transcripts is not None:
        raise InputError("Transcripts can be summed only if they are in rows.", "Leave out {transcripts}.")
    if not by_row:
        table.remarks += date_warning(table.column_names, file)
    elif not choices.value_columns:
        _judge_unexplained_columns(table, file)
    set_aside, as_read = _what_is_set_aside(table, file, by_row=by_row), table
    table, genes = to_genes(table, transcripts, file) if by_row else (table, None)
    lengths = correct_for_length(table)
    adata = _assemble(table, file, by_row=by_row)
    if by_row and holds_estimates(table):
        mark_estimated_counts(adata)
    if lengths is not None:
        adata.var[MEAN_LENGTH] = lengths
    is_unsummed = table is as_read and holds_transcripts(table, file)
    _record(adata, table, choices, "none" if is_unsummed else genes)
    for name in set(like_a_label(adata.X.T, list(adata.var_names))) - set(choices.keep_rows):
        cause = f"In {file}, {name!r} is read as a gene, but its two values look like the samples' classes."
        table.remarks.append(DataWarning(cause, "If they are, name it 'class'."))
    for message in (*table.remarks, *set_aside):
        remark(message)
    return with_sheet(adata, samples, on, encoding)


def holds_tables(path: str | os.PathLike[str]) -> bool:
    """Whether a path is a folder or an archive for `read_table`: one with tables, and no CEL files."""
    file = Path(path).expanduser()
    return file.exists() and is_collection(file) and holds_values(file)


def _record(adata: AnnData, table: Table, choices: Choices, transcripts: TranscriptMap | None) -> None:
    """What new samples must be read by. Columns are kept if they name a measure, and not if they name samples."""
    reading = {
        "genes_in": None if choices.genes_in_rows else "columns",
        "gene_column": choices.names_column,
        "keep_rows": list(choices.keep_rows) or None,
        "strand": table.strand,
        "transcripts": transcripts,
    }
    if choices.value_columns and (_is_per_sample(table) or all(map(_names_a_measure, choices.value_columns))):
        reading["sample_columns"] = list(choices.value_columns)
    if reading := {option: value for option, value in reading.items() if value is not None}:
        adata.uns["reading"] = reading


def _is_per_sample(table: Table) -> bool:
    return any(row.name == "file" for row in table.rows_aside[:1])


def _names_a_measure(pattern: str) -> bool:
    return "*" in pattern and bool(measure_in(pattern.replace("*", ".S1.").strip(".")).name)


def _listed(names: str | Sequence[str] | None) -> list[str]:
    return [] if names is None else [names] if isinstance(names, str) else [str(name) for name in names]


def _judge_unexplained_columns(table: Table, file: Path) -> None:
    """A column that the sheet lacks stays only if it is like the samples. Without a sheet, an odd one is named."""
    named = [column.name for column in table.columns if column.in_sheet]
    if len(named) == len(table.columns) or _is_per_sample(table):
        return
    odd = dict(zip(table.columns, unlike_in_values(table.values), strict=True))
    usual = [column.name for column in table.columns if not odd[column]]
    # A failed array is odd in its values only.
    doubtful = [column for column in table.columns if odd[column] and not one_of_a_series(column.name, usual)]
    made = list(compress(table.columns, made_from_others(table.values)))
    if len(named) > 1:
        absent = [column for column in table.columns if not column.in_sheet]
        unlike = set(named_unlike([column.name for column in absent], named))
        for column in absent:
            if column.name in unlike or column in doubtful or column in made:
                column.kind = Kind.NOT_IN_SHEET
        table.set_aside()
        return
    remedy = "If they are not samples, name those that are with {sample_columns} or in a sample sheet."
    for columns, reason in (
        (doubtful, "their names and values are unlike the others'"),
        (made, "they are means or multiples of other columns"),
    ):
        if names := [column.name for column in columns]:
            cause = f"In {file}, the columns {examples(names, 8)} are read as samples, but {reason}."
            table.remarks.append(DataWarning(cause, remedy))


def _assemble(table: Table, file: Path, *, by_row: bool) -> AnnData:
    names = [name or sample_in(f"{file.parent.name}/{file.name}") for name in table.column_names]
    if by_row:
        obs = _sample_fields([row for row in table.rows_aside if row.kind not in _IN_UNS], names, table, file)
        adata = assemble(np.ascontiguousarray(table.values.T), obs, _gene_fields(table), file)
    else:
        obs = _sample_fields(table.columns_aside, table.row_names, table, file)
        adata = assemble(table.values, obs, pd.DataFrame(index=pd.Index(names)), file)
    for kind, key in _IN_UNS.items():
        if rows := [row for row in table.rows_aside if row.kind is kind]:
            adata.uns[key] = _frame(rows, list(adata.obs_names if by_row else adata.var_names), table)
    return adata


def _frame(fields: list[Field], index: list[str], table: Table, taken: Sequence[str] = ()) -> pd.DataFrame:
    columns: dict[str, Any] = dict.fromkeys(taken)
    for field in fields:
        columns[storable_name(field.name, columns)] = _typed(field, table)
    return pd.DataFrame({k: v for k, v in columns.items() if v is not None}, index=pd.Index(index))


def _typed(field: Field, table: Table) -> Any:
    if not isinstance(field.cells, list):
        return field.cells
    if field.kind in (Kind.STATISTIC, Kind.SUMMARY, Kind.TOTAL, Kind.ANNOTATION):
        cells = list(field.cells)
        with suppress(TableError):
            use_decimal_points(cells, lambda *_: "", expect_comma=table.expect_comma)
            if not isinstance(numbers := typed_column(cells), pd.Categorical):
                return numbers
    return typed_column(field.cells)


def _gene_fields(table: Table) -> pd.DataFrame:
    fields = list(table.columns_aside)
    for position in symbol_columns([field.name if isinstance(field.cells, list) else "" for field in fields]):
        heading, cells = fields[position].name, list(fields[position].cells)
        symbols = best_symbols([heading], [cells].__getitem__)
        if not symbols and "sym" not in heading.casefold():
            continue  # a "gene name" may be a description
        if not symbols or not any(
            " // " in cell for cell in cells
        ):  # Affymetrix's lists hold more than symbols
            symbols = ["" if cell == "NA" else cell for cell in fields.pop(position).cells]
        var = _frame(fields, table.row_names, table, taken=["symbol"])
        var.insert(position, "symbol", text_column(symbols))
        return var
    var = _frame(fields, table.row_names, table)
    texts = {field.name: field.cells for field in fields if isinstance(field.cells, list)}
    if (vague := symbols_beside_ids(table.row_names, texts)) and "symbol" not in var:
        note(f"The column {vague!r} is taken for gene symbols.", "To give others, pass {annotate}.")
        var["symbol"] = text_column(["" if cell == "NA" else cell for cell in texts[vague]])
    return var


def _sample_fields(fields: list[Field], index: list[str], table: Table, file: Path) -> pd.DataFrame:
    columns: dict[str, Any] = {}
    for field in fields:
        cells, place = list(field.cells), f"In {file}, the field {field.name!r}"
        column = hand_typed_column(cells, field.name, place, expect_comma=table.expect_comma)
        columns[storable_name(field.name, columns)] = column
    return pd.DataFrame(columns, index=pd.Index(index))


def _what_is_set_aside(table: Table, file: Path, *, by_row: bool) -> list[Explained]:
    def by_kind(fields: list[Field]) -> str:
        names = defaultdict(list)
        for field in fields:
            names[field.kind].append(field.name)
        return "; ".join(f"{examples(dict.fromkeys(same), 8)} ({kind.value})" for kind, same in names.items())

    one, other = ("sample", "gene") if by_row else ("gene", "sample")
    remarks = []
    if table.columns_aside:
        cause = f"In {file}, these columns are not {one}s, and are kept with the {other}s' annotation: "
        remarks.append(
            Explained(f"{cause}{by_kind(table.columns_aside)}.", "Choose others with {sample_columns}.")
        )
    if rows := [row for row in table.rows_aside if row.kind not in (Kind.EMPTY, Kind.TEXT)]:
        remarks.append(
            Explained(
                f"In {file}, these rows are not {other}s, and are set aside: {by_kind(rows)}.",
                "Keep one with {keep_rows}.",
            )
        )
    if unnamed := [row.name.removeprefix("line_") for row in table.rows_aside if row.kind is Kind.EMPTY]:
        cause = f"In {file}, lines {examples(unnamed)} have values but no gene name, and are set aside."
        remarks.append(DataWarning(cause, "Name them, or choose another column with {gene_column}."))
    return remarks
