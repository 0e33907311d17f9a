"""Expression tables in CSV, TSV, GCT and xlsx, and folders with a file for each sample."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData

from .._formats.archive import is_collection
from .._formats.geo.detection import geo_format
from .._formats.symbols import best_symbols, symbol_columns, symbols_beside_ids
from .._formats.tables.columns import hand_typed_column, storable_name, text_column, typed_column
from .._formats.tables.numbers import use_decimal_points
from .._formats.tables.per_sample import STRANDS, holds_estimates, read_collection, read_file
from .._formats.tables.resemblance import judge_columns, like_a_label
from .._formats.tables.roles import Options
from .._formats.tables.sample_names import sample_in
from .._formats.tables.shapes import Kind, measure_in
from .._formats.tables.table import Field, Table
from .._formats.tables.transcripts import holds_transcripts, length_scaled, own_map, read_map, sum_to_genes
from .._store.values.genes import ESTIMATED
from .._support.errors import InputError, TableError
from .._support.messages import examples, note, require_choice, warn
from ._assemble import PathLike, assemble, existing_file
from ._sample_sheet import SheetLike, check_sheet, named_in_sheet, with_sheet

TranscriptMap: TypeAlias = PathLike | pd.DataFrame

MEAN_LENGTH = "mean_effective_length"
TABLE_OPTIONS = (
    *("genes_in", "gene_column", "keep_rows", "sample_columns", "transcripts", "strand"),
    *("sep", "decimal", "encoding", "sheet"),
)
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_IN_UNS = {Kind.TOTAL: "table_totals", Kind.EMPTY: "unnamed_rows"}


def read_table(
    path: PathLike,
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
    if not by_row and transcripts is not None:
        raise InputError("Transcripts can be summed only if they are in rows.", "Leave out {transcripts}.")
    in_sheet = None
    if by_row and samples is not None:
        in_sheet = partial(named_in_sheet, sheet=samples, on=on, encoding=encoding)
    dialect = _SEPARATOR_NAMES.get(str(sep).lower(), sep), decimal, encoding, sheet
    chosen, kept = _listed(sample_columns), _listed(keep_rows)
    options = Options(*dialect, by_row, gene_column, chosen, kept, strand, in_sheet)

    if is_collection(file):
        table = read_collection(file, options, sheet_file)
    elif geo_format(file) is None:
        table = read_file(file, options)
    else:
        advice = "Give it without the options that are for tables."
        raise TableError(f"{file} is a GEO file.", "Read it with genonorm.io.read_geo.", run_remedy=advice)
    if strand != "auto" and table.strand is None:
        cause = "The column is already chosen." if chosen else f"{file} does not hold STAR's three columns."
        raise InputError(cause, "Leave out {strand}.")
    if by_row and not chosen and not table.files:
        judge_columns(table, file)
    _say_what_is_set_aside(table, file, by_row=by_row)
    if by_row:
        table, transcripts = _to_genes(table, transcripts, file)
    adata = _assemble(table, file, by_row=by_row)
    # What new samples must be read by. Columns are kept if they name a measure, and not if they name samples.
    reading = {
        "genes_in": None if by_row else genes_in,
        "gene_column": gene_column,
        "keep_rows": kept or None,
        "strand": table.strand,
        "transcripts": transcripts,
        "sample_columns": chosen if chosen and (table.files or all(map(_names_a_measure, chosen))) else None,
    }
    if reading := {option: value for option, value in reading.items() if value is not None}:
        adata.uns["reading"] = reading
    for name in set(like_a_label(adata.X.T, list(adata.var_names))) - set(kept):
        cause = f"In {file}, {name!r} is read as a gene, but its two values look like the samples' classes."
        warn(cause, "If they are, name it 'class'.")
    return with_sheet(adata, samples, on, encoding)


def _names_a_measure(pattern: str) -> bool:
    return "*" in pattern and bool(measure_in(pattern.replace("*", ".S1.").strip(".")).name)


def _listed(names: str | Sequence[str] | None) -> list[str]:
    return [] if names is None else [names] if isinstance(names, str) else [str(name) for name in names]


def _to_genes(table: Table, given: TranscriptMap | None, file: Path) -> tuple[Table, TranscriptMap | None]:
    """The table summed to genes if that can be done, and the `transcripts` by which to read new samples alike."""
    if isinstance(given, pd.DataFrame) or given not in (None, "none"):
        genes = read_map(given if isinstance(given, pd.DataFrame) else existing_file(given), table.row_names)
        return sum_to_genes(table, genes, file), genes.dropna(subset="gene", ignore_index=True)
    if given is None and (own := own_map(table)) is not None:
        return sum_to_genes(table, own, file), None
    if not holds_transcripts(table, file):
        return table, None
    if given is None:
        cause = f"The rows of {file} are transcripts, so each is tested and counted as if it were a gene."
        remedy = "To sum them to genes, give {transcripts} a table of transcript and gene, or a GTF file."
        warn(cause, f"{remedy} To keep them, pass {{transcripts:none}}.")
    return table, "none"


def _assemble(table: Table, file: Path, *, by_row: bool) -> AnnData:
    def sample_field(field: Field) -> Any:
        place = f"In {file}, the field {field.name!r}"
        return hand_typed_column(list(field.cells), field.name, place, expect_comma=table.expect_comma)

    names = [name or sample_in(f"{file.parent.name}/{file.name}") for name in table.column_names]
    if by_row:
        obs = _frame([row for row in table.rows_aside if row.kind not in _IN_UNS], names, sample_field)
        var = _frame(_with_symbols(table), table.row_names, partial(_typed, table))
        if table.lengths_and_tpm is not None:
            lengths, tpm = table.lengths_and_tpm
            var[MEAN_LENGTH] = mean = lengths.mean(axis=1)
            table.values = length_scaled(table.values, tpm, mean)
            note(
                "The counts are corrected for each sample's effective lengths, as by tximport's lengthScaledTPM.",
                "For the counts as they are, as of a 3'-tag library, pass {sample_columns:{column}}.",
                column=table.columns[0].heading,
            )
        adata = assemble(np.ascontiguousarray(table.values.T), obs, var, file)
        if holds_estimates(table):
            adata.uns[ESTIMATED] = True
    else:
        obs = _frame(table.columns_aside, table.row_names, sample_field)
        adata = assemble(table.values, obs, pd.DataFrame(index=names), file)
    across = adata.obs_names if by_row else adata.var_names
    for kind, key in _IN_UNS.items():
        if rows := [row for row in table.rows_aside if row.kind is kind]:
            adata.uns[key] = _frame(rows, across, partial(_typed, table))
    return adata


def _frame(fields: list[Field], index: Any, typed: Callable[[Field], Any]) -> pd.DataFrame:
    columns: dict[str, Any] = {}
    for field in fields:
        columns[storable_name(field.name, columns)] = typed(field)
    return pd.DataFrame(columns, index=index)


def _typed(table: Table, field: Field) -> Any:
    if not isinstance(field.cells, list):
        return field.cells
    if field.kind in (Kind.STATISTIC, Kind.SUMMARY, Kind.TOTAL, Kind.ANNOTATION):
        cells = list(field.cells)
        with suppress(TableError):
            use_decimal_points(cells, lambda *_: "", expect_comma=table.expect_comma)
            if not isinstance(numbers := typed_column(cells), pd.Categorical):
                return numbers
    return typed_column(field.cells)


def _with_symbols(table: Table) -> list[Field]:
    """The genes' fields, after one named "symbol" if any of them holds gene symbols."""

    def symbol(cells: list[str]) -> Field:
        return Field("symbol", Kind.GENE_NAME, text_column(["" if cell == "NA" else cell for cell in cells]))

    fields = table.columns_aside
    texts = [field for field in fields if isinstance(field.cells, list)]
    for field in (texts[at] for at in symbol_columns([field.name for field in texts])):
        symbols = best_symbols([field.name], [field.cells].__getitem__)
        if symbols and any(" // " in cell for cell in field.cells):  # Affymetrix's lists hold more
            return [symbol(symbols), *fields]
        if symbols or "sym" in field.name.casefold():  # a "gene name" may be a description
            return [symbol(field.cells), *(other for other in fields if other is not field)]
    if vague := symbols_beside_ids(table.row_names, by_name := {field.name: field.cells for field in texts}):
        note(f"The column {vague!r} is taken for gene symbols.", "To give others, pass {annotate}.")
        return [symbol(by_name[vague]), *fields]
    return fields


def _say_what_is_set_aside(table: Table, file: Path, *, by_row: bool) -> None:
    def by_kind(fields: list[Field]) -> str:
        names = defaultdict(list)
        for field in fields:
            names[field.kind].append(field.name)
        return "; ".join(f"{examples(dict.fromkeys(same), 8)} ({kind.value})" for kind, same in names.items())

    one, other = ("sample", "gene") if by_row else ("gene", "sample")
    if table.columns_aside:
        cause = f"In {file}, these columns are not {one}s, and are kept with the {other}s' annotation"
        note(f"{cause}: {by_kind(table.columns_aside)}.", "Choose others with {sample_columns}.")
    if rows := [row for row in table.rows_aside if row.kind not in (Kind.EMPTY, Kind.TEXT)]:
        cause = f"In {file}, these rows are not {other}s, and are set aside: {by_kind(rows)}."
        note(cause, "Keep one with {keep_rows}.")
    if unnamed := [row.name.removeprefix("line_") for row in table.rows_aside if row.kind is Kind.EMPTY]:
        cause = f"In {file}, lines {examples(unnamed)} have values but no gene name, and are set aside."
        warn(cause, "Name them, or choose another column with {gene_column}.")
