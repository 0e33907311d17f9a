"""Gene symbols for probes and gene ids, from the shipped tables, from GEO or from a file."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
from anndata import AnnData

from .._formats.geo.detection import geo_format
from .._formats.geo.soft import read_records
from .._formats.streams import open_bytes
from .._formats.symbols import best_symbols, by_probe, symbol_columns
from .._formats.tables.columns import text_column
from .._formats.tables.grid import Row, read_rows
from .._formats.tables.numbers import are_row_numbers
from .._formats.tables.sheet import Sheet
from .._store.gene_names import forget_gene_names, gene_ids, gene_names, store_gene_names
from .._support.errors import InputError
from .._support.messages import examples, note, warn
from .._support.symbols import gene_key
from . import _geo_site
from ._assemble import PathLike, existing_file

_HEADER_ROWS = 200

Symbols = dict[str, str]  # by probe or gene id


def add_symbols(
    adata: AnnData,
    source: PathLike | pd.DataFrame | pd.Series | Mapping[str, str] | None = None,
    *,
    species: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Give each probe or gene id its gene symbol.

    Parameters
    ----------
    adata
        Any data whose ``var_names`` are probe or gene ids. An Ensembl id matches with or without its version.
    source
        `None` uses the shipped tables of human, mouse, rat and fly, with no network. They know Ensembl, FlyBase
        and Entrez ids and symbols, in ``var_names`` or ``var["symbol"]``, and bring earlier symbols up to date.
        Or a GEO platform such as ``"GPL96"``, whose annotation is downloaded once. Or the path of a
        GEO platform or annotation file. Or a table, as a file or a DataFrame, with a column of ids and one
        headed like ``symbol``. Or a Series or dict from id to symbol.
    species
        For the shipped tables: ``"human"``, ``"mouse"``, ``"rat"`` or ``"fly"``. `None` recognises it.
    copy
        Return a changed copy, and leave `adata` as it is.

    Returns
    -------
    AnnData or None
        ``var["symbol"]`` is written, and is missing where `source` has no symbol. A probe of several genes
        has them all, with ``///`` between them. The shipped tables also give ``var["name"]`` and
        ``var["chromosome"]``, and ``uns["gene_names"]`` says what was recognised. A column that they replace is
        kept as ``symbol_given``, ``name_given`` or ``chromosome_given``. ``var_names`` never change.

    Raises
    ------
    ValueError
        If `source` has no symbols, or none for these ids, or the genes are not recognised.
    OSError
        If the download fails.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()[:, ["1635_at", "1636_g_at"]].copy()
    >>> gn.io.add_symbols(adata, {"1635_at": "ABL1", "1636_g_at": "ABL1; JTK7"})
    >>> adata.var["symbol"].tolist()
    ['ABL1', 'ABL1 /// JTK7']
    >>> adata.var = adata.var[[]].set_axis(["ENSMUSG00000059552.14", "ENSMUSG00000086503"])
    >>> gn.io.add_symbols(adata)
    >>> adata.var["symbol"].tolist(), adata.var["chromosome"].tolist()
    (['Trp53', 'Xist'], ['11', 'X'])
    """
    from .._store.values.layers import check_samples, writable  # it loads the estimators

    check_samples(adata)
    if source is None:
        names = gene_names(adata, species)
        out = writable(adata, copy=copy)
        store_gene_names(out, names)
        return out if copy else None
    if species is not None:
        raise InputError("A species is for the shipped tables.", "Leave out the source, or {species}.")
    if isinstance(source, str | os.PathLike):
        name, symbols = source, read_symbols(adata, symbol_source(source))
    else:
        is_frame = isinstance(source, pd.DataFrame)
        table = source if is_frame else pd.Series(source, dtype=object).rename_axis("id").to_frame("symbol")
        name, symbols = "the table", read_symbols(adata, table)
    out = writable(adata, copy=copy)
    set_symbols(out, symbols)
    note(f"{out.var['symbol'].count():,} of {out.n_vars:,} genes have a symbol from {name}.")
    return out if copy else None


def set_symbols(adata: AnnData, symbols: Symbols) -> None:
    forget_gene_names(adata)
    adata.var["symbol"] = text_column(looked_up(symbols, gene_ids(adata)))


def symbol_source(source: PathLike) -> str | Path:
    """A platform's accession, or the path of a file that exists."""
    name = str(source).strip().upper()
    is_platform = _geo_site.PLATFORM.fullmatch(name) and not Path(source).is_file()
    return name if is_platform else existing_file(source)


def read_symbols(adata: AnnData, source: str | Path | pd.DataFrame) -> Symbols:
    """From a platform's accession, a file or a table, once they are seen to fit the data."""
    geo = adata.uns["geo"] if isinstance(adata.uns.get("geo"), Mapping) else {}
    ids, platform, series = gene_ids(adata), geo.get("platform"), geo.get("accession", "")
    name, described = "the table" if isinstance(source, pd.DataFrame) else source, None
    if isinstance(source, pd.DataFrame):
        symbols = _from_sheet(Sheet.from_frame("the table", source), ids)
    elif isinstance(source, str):
        family = series if source == platform and _geo_site.SERIES.fullmatch(series) else source
        symbols, described = _geo_site.platform_symbols(source, family), source
    elif geo_format(source) == "soft":
        with open_bytes(source) as stream:
            offered = {
                each.platform: each.symbols() for each in read_records(stream, source) if each.platform
            }
        described = platform if platform in offered else next(iter(offered), None)
        symbols = offered.get(described or "", {})
    else:
        symbols = _from_table_file(source, ids)
    if not symbols:
        raise InputError(
            f"There are no gene symbols in {name}.", "Give a table of ids and a column 'symbol'."
        )
    matched = sum(map(bool, looked_up(symbols, ids)))
    is_other = bool(described and platform and described != platform)
    if not matched or (is_other and 2 * matched < len(ids)):
        ours = f"the study is on {platform} with probes" if platform else "the data have ids"
        raise InputError(
            f"The symbols do not fit: {name} annotates {described or examples(symbols, 3)}, "
            f"but {ours} such as {examples(ids, 3)}.",
            "Give the annotation of those ids.",
        )
    if is_other:
        warn(f"{name} annotates {described}, not {platform}. Probes are matched by their ids.")
    elif 10 * matched < min(len(ids), len(symbols)):
        warn(f"Only {matched:,} of {len(ids):,} ids are in {name}. Check that it annotates this platform.")
    return symbols


def looked_up(symbols: Symbols, ids: Sequence[str]) -> list[str]:
    known = {gene_key(gene): symbol for gene, symbol in symbols.items()}
    return [symbols.get(gene) or known.get(gene_key(gene), "") for gene in ids]


def _from_sheet(sheet: Sheet, ids: Sequence[str]) -> Symbols:
    """The ids are in the column that holds the most of them, which need not be the first."""
    wanted, columns = set(map(gene_key, ids)), sheet.columns
    if len(columns) > 2 and not sheet.headings[0] and are_row_numbers(columns[0], in_order=True):
        columns = columns[1:]  # row numbers would pass for Entrez ids
    key = max(columns, key=lambda cells: len(wanted.intersection(map(gene_key, cells))), default=[])
    return by_probe(key, best_symbols(sheet.headings, sheet.columns.__getitem__))


def _from_table_file(path: Path, ids: Sequence[str]) -> Symbols:
    def header(rows: list[Row]) -> Row | None:
        offered = (
            row for row in rows[:_HEADER_ROWS] if len(row.cells) > 1 and row.cells[0][:1] not in ("#", "!")
        )
        return next((row for row in offered if symbol_columns(row.cells)), None)

    rows, _ = read_rows(path, header)
    if (top := header(rows)) is None:
        return {}
    return _from_sheet(Sheet.from_rows(str(path), top, rows[rows.index(top) + 1 :]), ids)
