"""Studies from the Gene Expression Omnibus."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._formats.geo.deposit import Block, Deposit, first, is_on, join_blocks
from .._formats.geo.detection import read_deposit
from .._formats.symbols import best_symbols, by_probe
from .._formats.tables.columns import texts
from .._support.errors import DownloadError, InputError
from .._support.messages import examples, note, warn
from . import _geo_site
from ._assemble import PathLike, assemble, existing_file
from ._geo_values import Supplements
from ._symbols import Symbols, gene_ids, looked_up, read_symbols, set_symbols, symbol_source
from ._table import TABLE_OPTIONS, TranscriptMap

_ACCESSION = re.compile(r"(GSE|GDS|GSM|GPL)[0-9]+", re.IGNORECASE)
_PART = re.compile(r"_series_matrix-\d+\.")


def is_accession(source: object) -> bool:
    """Whether `source` is a string such as "GSE2034". `read_geo` explains why it takes no GSM or GPL."""
    return isinstance(source, str) and _ACCESSION.fullmatch(source.strip()) is not None


def read_geo(
    source: PathLike | Sequence[PathLike],
    *,
    platform: str | None = None,
    annotate: bool | PathLike | None = None,
    supplementary: PathLike | None = None,
    on: str | None = None,
    gene_column: str | None = None,
    sample_columns: str | Sequence[str] | None = None,
    keep_rows: str | Sequence[str] | None = None,
    genes_in: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    transcripts: TranscriptMap | None = None,
    strand: str | None = None,
) -> AnnData:
    """Read a GEO series or data set, by accession or from a file.

    The series matrix of an RNA-seq study has no values. Given its accession, they are taken from the counts
    that NCBI computes for most human series, or else from the series' only supplementary table.

    Parameters
    ----------
    source
        A GSE or GDS accession, which is downloaded once and cached. Or the path of a series matrix, family
        SOFT, sample or GDS file, gzipped or not. Or a list of the parts of a split series matrix.
    platform
        The platform to read, such as ``"GPL96"``. Needed only if the series has several kinds of array, or
        several organisms. Samples from several sequencers are one study, and ``obs["sequencer"]`` tells them apart.
    annotate
        ``True`` downloads the gene symbols and ``False`` does not. A path or a platform is read as
        :func:`add_symbols` reads it. ``None`` is ``True`` for an accession and ``False`` for a file.
        A file's own symbols are always used. If the download fails, there is a warning and no symbols.
    supplementary
        Take the values from this supplementary file of the series: its name on GEO, or the path of a copy.
        It is a table, or a tar archive with one table for each sample.
    on
        The sample field, such as ``"description"``, that holds the column names of a supplementary table.
        By default the accession, the title and the description are tried.
    gene_column, sample_columns, keep_rows, genes_in, sep, decimal, encoding, sheet, transcripts, strand
        How to read a supplementary table, as in :func:`read_table`.

    Returns
    -------
    AnnData
        Samples x probes or genes, with the values as stored in ``X``. ``obs`` is indexed by GSM accession, and
        has a column for each characteristic and each other sample field. ``var["symbol"]`` has the gene symbols
        where they are known, and ``uns["geo"]`` the accession, platform, title, summary and PubMed ids. If the
        values come from another file, ``uns["geo"]["values"]`` names it, ``uns["geo"]["left_out"]`` lists the
        samples that it lacks, and for a supplementary table ``obs["table_column"]`` has its column names.

    Raises
    ------
    ValueError
        If the file is damaged or has no values, or a platform or a supplementary file must be chosen.
    OSError
        If the accession is unknown or the download fails.

    Examples
    --------
    >>> import genonorm as gn
    >>> from pathlib import Path
    >>> rows = [
    ...     ["!Sample_geo_accession", "GSM1", "GSM2"],
    ...     ["!Sample_characteristics_ch1", "tissue: tumour", "tissue: normal"],
    ...     ["!series_matrix_table_begin"],
    ...     ["ID_REF", "GSM1", "GSM2"],
    ...     ["1007_s_at", "9.5", "8.1"],
    ...     ["!series_matrix_table_end"],
    ... ]
    >>> _ = Path("matrix.txt").write_text("\\n".join("\\t".join(row) for row in rows))
    >>> gn.io.read_geo("matrix.txt").obs["tissue"].tolist()
    ['tumour', 'normal']
    >>> adata = gn.io.read_geo("GSE1456", platform="GPL96")  # doctest: +SKIP
    """
    given = dict(locals())
    options = {option: given[option] for option in ("on", *TABLE_OPTIONS) if given[option] is not None}
    platform = _platform_name(platform)
    annotation = symbol_source(annotate) if isinstance(annotate, str | os.PathLike) else None
    name, files, accession = _locate(source, platform)
    deposit = read_deposit(files, platform)
    if not accession and len(files) == 1 and _PART.search(files[0].name):
        warn(
            f"{name} is one part of a split series matrix.",
            "For all samples, give the accession or every part.",
        )
    others = sorted(set(deposit.series.get("platform_id", ())) - {platform})
    if platform and others and not deposit.probes:
        cause = f"Only the samples on {platform} are read. {name} also has samples on {examples(others)}."
        note(cause, "To read the samples of every sequencer as one study, leave out {platform}.")
    supplements = Supplements(deposit, accession)
    if supplementary is not None or (accession.startswith("GSE") and not deposit.probes):
        adata = supplements.read(supplementary, None if accession else files[0].parent, options)
    elif options and deposit.probes:
        raise InputError(
            f"The values of {name} are in its own table, and {examples(options)} can only apply to a "
            "supplementary one.",
            "Leave that out, or name the file with {supplementary}.",
        )
    else:
        adata = _to_anndata(deposit, name)
    _describe(adata, deposit)

    if annotation is not None:
        set_symbols(adata, read_symbols(adata, annotation))
    elif accession if annotate is None else annotate:
        _download_symbols(adata, supplements, name)
    return adata


def from_geoparse(gse: Any, *, platform: str | None = None) -> AnnData:
    """Convert a series that GEOparse has read.

    Parameters
    ----------
    gse
        A ``GEOparse.GSE``. It is not changed.
    platform
        The platform to take, such as ``"GPL96"``. Needed only if the series has several.

    Returns
    -------
    AnnData
        As from :func:`read_geo`, with symbols from the platform's table.

    Examples
    --------
    >>> import GEOparse
    >>> import pandas as pd
    >>> import genonorm as gn
    >>> table = pd.DataFrame({"ID_REF": ["1007_s_at", "1053_at"], "VALUE": [9.5, 6.1]})
    >>> columns = pd.DataFrame({"description": ["probe", "signal"]}, index=table.columns)
    >>> sample = GEOparse.GSM("GSM1", {"title": ["a tumour"]}, table, columns)
    >>> gn.io.from_geoparse(GEOparse.GSE("GSE1", {}, gsms={"GSM1": sample})).X
    array([[9.5, 6.1]])
    """
    if not hasattr(gse, "gsms") or not hasattr(gse, "gpls"):
        raise InputError(
            f"from_geoparse needs a GEOparse GSE, not a {type(gse).__name__}.",
            "For an accession or a file, use genonorm.io.read_geo.",
        )
    platform = _platform_name(platform)
    samples = {str(name): gsm.metadata for name, gsm in gse.gsms.items()}
    blocks = [
        _block(gsm.table, str(name))
        for name, gsm in gse.gsms.items()
        if len(gsm.table) and is_on(platform, gsm.metadata)
    ]
    deposit = join_blocks({"geo_accession": [gse.name], **gse.metadata}, samples, blocks, platform, gse.name)
    if deposit.platform in gse.gpls and (table := gse.gpls[deposit.platform].table).size:
        symbols = best_symbols(list(map(str, table.columns)), lambda position: texts(table.iloc[:, position]))
        deposit.symbols = by_probe(texts(table.iloc[:, 0]), symbols)
    adata = _to_anndata(deposit, gse.name)
    _describe(adata, deposit)
    return adata


def _block(table: pd.DataFrame, sample: str) -> Block:
    if "ID_REF" not in table or "VALUE" not in table:
        raise InputError(f"The table of {sample} lacks the column ID_REF or VALUE.")
    try:
        return Block([sample], texts(table["ID_REF"]), table["VALUE"].to_numpy(float, na_value=np.nan)[None])
    except ValueError as error:
        raise InputError(f"The VALUE column of {sample} is not all numbers ({error}).") from None


def _platform_name(platform: str | None) -> str | None:
    name = None if platform is None else str(platform).strip().upper()
    if name is not None and not _geo_site.PLATFORM.fullmatch(name):
        raise InputError(f"{platform!r} is not a GEO platform.", "Give one such as {platform:GPL96}.")
    return name


def _locate(source: PathLike | Sequence[PathLike], platform: str | None) -> tuple[str, list[Path], str]:
    """What messages call the source, its files, and its accession if it is one."""
    if not isinstance(source, str | os.PathLike):
        if not (files := [existing_file(path) for path in source]):
            raise InputError("The list of files is empty.", "Check the folder or pattern that it came from.")
        return str(files[0]), files, ""
    if not is_accession(source) or Path(source).is_file():
        return str(source), [existing_file(source)], ""
    accession = str(source).strip().upper()
    if accession.startswith(("GSE", "GDS")):
        return accession, _geo_site.study_files(accession, platform), accession
    kind = "one sample" if accession.startswith("GSM") else "a platform"
    raise InputError(f"{accession} is {kind}.", "Give the accession of a series (GSE) or a data set (GDS).")


def _to_anndata(deposit: Deposit, name: str) -> AnnData:
    if not deposit.probes:
        raise Supplements(deposit).no_values(name)
    adata = assemble(deposit.values, deposit.samples, pd.DataFrame(index=deposit.probes), name)
    if deposit.symbols:
        set_symbols(adata, deposit.symbols)
    return adata


def _describe(adata: AnnData, deposit: Deposit) -> None:
    described = {
        "accession": first(deposit.series, "geo_accession"),
        "platform": deposit.platform or "",
        "title": first(deposit.series, "title"),
        "summary": "\n".join(deposit.series.get("summary", ())),
        "pubmed_id": ", ".join(deposit.series.get("pubmed_id", ())),
    } | adata.uns.get("geo", {})
    adata.uns["geo"] = {key: text.replace("\0", "\ufffd") for key, text in described.items()}


def _download_symbols(adata: AnnData, supplements: Supplements, name: str) -> None:
    """The values are worth having without symbols, so a failure is a warning."""
    is_table = "values" in adata.uns["geo"] and "table_column" in adata.obs
    if is_table and "symbol" in adata.var:
        return
    platform = supplements.deposit.platform or ""
    cause, advice = f"No gene symbols for {platform or name} could be had from GEO.", "Give"
    symbols: Symbols = {}
    try:
        if "values" not in adata.uns["geo"] or supplements.is_array:
            if _geo_site.PLATFORM.fullmatch(platform):
                symbols = _geo_site.platform_symbols(platform, supplements.series)
        elif not is_table or adata.var_names.str.match(r"ENSG\d").any():
            symbols = _geo_site.human_symbols()
        elif not adata.var_names.str.match(r"ENS[A-Z]+\d|\d+$").all():
            return  # the depositor has named the genes
    except (DownloadError, InputError) as error:
        cause, advice = f"The genes have no symbols. {error.cause}", "Try again later, or give"
    if any(looked_up(symbols, gene_ids(adata))):
        set_symbols(adata, symbols)
    elif "symbol" not in adata.var:
        remedy = f"{advice} a table of ids and symbols as {{annotate}}."
        warn(cause, f"{remedy} To do without, pass {{annotate:False}}.", run_remedy=remedy)
