"""Studies from the Gene Expression Omnibus."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._formats.geo import soft
from .._formats.geo.deposit import Deposit, first
from .._formats.geo.detection import geo_format, read_study
from .._formats.geo.soft_deposit import Measured, join_measured
from .._formats.streams import open_bytes
from .._formats.tables.columns import symbol_column, text_column
from .._formats.tables.grid import Row, cell_text, open_grid
from .._support.messages import examples, warn
from . import _geo_site
from ._assemble import assemble, existing_file

_ACCESSION = re.compile(r"(GSE|GDS|GSM|GPL)[0-9]+", re.IGNORECASE)
_PLATFORM = re.compile(r"GPL[0-9]+")


def is_accession(source: object) -> bool:
    """Whether `source` is a string such as "GSE2034". `read_geo` explains why it takes no GSM or GPL."""
    return isinstance(source, str) and _ACCESSION.fullmatch(source.strip()) is not None


def is_geo_file(path: str | os.PathLike[str]) -> bool:
    """Whether a local file starts as a series matrix or any SOFT file does, gzipped or not."""
    file = Path(path).expanduser()
    return file.is_file() and geo_format(file) is not None


def read_geo(
    source: str | os.PathLike[str],
    *,
    platform: str | None = None,
    annotate: bool | str | os.PathLike[str] | None = None,
) -> AnnData:
    """Read a GEO series or data set, by accession or from a file.

    Parameters
    ----------
    source
        A GSE or GDS accession, which is downloaded once and cached. Or the path of a series
        matrix, family SOFT, sample or GDS file, gzipped or not.
    platform
        The platform to read, such as ``"GPL96"``. Needed only if the series has several.
    annotate
        ``True`` downloads the platform's gene symbols and ``False`` does not. A path reads them from
        a GEO platform or annotation file, or from a table of probe ids and symbols. ``None`` is
        ``True`` for an accession and ``False`` for a file. A file's own symbols are always used.

    Returns
    -------
    AnnData
        Samples x probes, with the values as deposited in ``X``. ``obs`` has a column for each
        characteristic and each other sample field, ``var["symbol"]`` the gene symbols where they are
        known, and ``uns["geo"]`` the accession, platform, title, summary and PubMed ids.

    Raises
    ------
    ValueError
        If the file is damaged or has no values, or a platform must be chosen.
    OSError
        If the accession is unknown or the download fails.

    Examples
    --------
    >>> adata = gn.io.read_geo("GSE1456", platform="GPL96")  # doctest: +SKIP
    """
    platform = _platform_name(platform)
    annotation = existing_file(annotate) if isinstance(annotate, str | os.PathLike) else None
    by_accession = is_accession(source) and not Path(source).is_file()
    name = str(source).strip().upper() if by_accession else str(source)
    study = read_study(_download(name, platform) if by_accession else existing_file(source), platform)
    if annotation is not None:
        study.symbols = _symbols_from_file(annotation, study)
    elif by_accession if annotate is None else annotate:
        study.symbols = _downloaded_symbols(study, name) or study.symbols
    return _to_anndata(study, name)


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
    """
    if not hasattr(gse, "gsms") or not hasattr(gse, "gpls"):
        raise ValueError(
            f"from_geoparse needs a GEOparse GSE, not a {type(gse).__name__}. "
            "For an accession or a file, use genonorm.io.read_geo."
        )
    platform = _platform_name(platform)
    samples = {str(name): gsm.metadata for name, gsm in gse.gsms.items()}
    measured = {
        str(name): _measured(gsm.table, name)
        for name, gsm in gse.gsms.items()
        if len(gsm.table) and (platform is None or first(gsm.metadata, "platform_id") in (platform, ""))
    }
    study = join_measured(
        {"geo_accession": [gse.name], **gse.metadata}, samples, measured, platform, gse.name
    )
    if study.platform in gse.gpls:
        table = gse.gpls[study.platform].table
        if (position := symbol_column([str(heading) for heading in table.columns])) is not None:
            probes, cells = _texts(table.iloc[:, 0]), _texts(table.iloc[:, position])
            study.symbols = soft.symbols_by_probe(probes, cells, table.columns[position])
    return _to_anndata(study, gse.name)


def _texts(column: pd.Series) -> list[str]:
    return [cell_text(cell) for cell in column.astype(object).where(column.notna(), None)]


def _measured(table: pd.DataFrame, sample: str) -> Measured:
    if "ID_REF" not in table or "VALUE" not in table:
        raise ValueError(f"The table of {sample} lacks the column ID_REF or VALUE.")
    try:
        return _texts(table["ID_REF"]), table["VALUE"].to_numpy(dtype=np.float64, na_value=np.nan)
    except ValueError as error:
        raise ValueError(f"The VALUE column of {sample} is not all numbers ({error}).") from None


def _platform_name(platform: str | None) -> str | None:
    name = None if platform is None else str(platform).strip().upper()
    if name is not None and not _PLATFORM.fullmatch(name):
        raise ValueError(f"platform={platform!r} is not a GEO platform. Give its accession, such as 'GPL96'.")
    return name


def _download(accession: str, platform: str | None) -> Path:
    if accession.startswith("GSE"):
        return _geo_site.series_matrix_file(accession, platform)
    if accession.startswith("GDS"):
        return _geo_site.dataset_file(accession)
    kind = "one sample" if accession.startswith("GSM") else "a platform"
    raise ValueError(f"{accession} is {kind}. Give the accession of a series (GSE) or a data set (GDS).")


def _downloaded_symbols(study: Deposit, name: str) -> dict[str, str]:
    series = name if is_accession(name) else first(study.series, "geo_accession")
    symbols = {}
    # Both come from the file and go into a URL and a cache path.
    if _PLATFORM.fullmatch(study.platform or "") and re.fullmatch(r"(GSE|GDS)[0-9]+|", series):
        record = _geo_site.platform_record(str(study.platform), series or str(study.platform))
        symbols = soft.platform_symbols(record) if record else {}
    if not symbols and not study.symbols:
        warn(
            f"No gene symbols for {study.platform or name} could be had from GEO, so var has none. "
            "Pass annotate= a table of probe ids and symbols, or False."
        )
    return symbols


def _symbols_from_file(path: Path, study: Deposit) -> dict[str, str]:
    described = None
    if geo_format(path) == "soft":
        with open_bytes(path) as stream:
            records = [record for record in soft.read_records(stream, path) if record.platform is not None]
        record = next((r for r in records if r.platform == study.platform), records[0] if records else None)
        symbols, described = (soft.platform_symbols(record), record.platform) if record else ({}, None)
    else:
        symbols = _symbols_from_table(path)
    if not symbols:
        raise ValueError(
            f"{path} has no gene symbols. It needs probe ids first, and a column named 'symbol'."
        )
    matched = sum(probe in symbols for probe in study.probes)
    is_other = bool(described and study.platform and described != study.platform)
    if not matched or (is_other and 2 * matched < len(study.probes)):
        raise ValueError(
            f"{path} annotates {described or examples(symbols, 3)}, but the study is on {study.platform} "
            f"with probes such as {examples(study.probes, 3)}. Give that platform's annotation."
        )
    if is_other:
        warn(f"{path} annotates {described}, not {study.platform}. Probes are matched by their ids.")
    return symbols


def _symbols_from_table(path: Path) -> dict[str, str]:
    def header(head: list[Row]) -> tuple[Row, int] | None:
        return next(((row, at) for row in head if (at := symbol_column(row.cells))), None)

    with open_grid(path, lambda head: header(head) is not None) as grid:
        if (found := header(grid.head)) is None:
            return {}
        top, position = found
        pairs = [
            (row.cells[0], row.cells[position])
            for rows in (grid.head, grid.rest)
            for row in rows
            if row.number > top.number and position < len(row.cells) and row.cells[position] != "NA"
        ]
    return soft.symbols_by_probe(
        [probe for probe, _ in pairs], [cell for _, cell in pairs], top.cells[position]
    )


def _to_anndata(study: Deposit, name: str) -> AnnData:
    var = pd.DataFrame(index=pd.Index(study.probes))
    if study.symbols:
        var["symbol"] = text_column([study.symbols.get(probe, "") for probe in study.probes])
    adata = assemble(study.values, study.samples, var, name)
    described = {
        "accession": first(study.series, "geo_accession"),
        "platform": study.platform or "",
        "title": first(study.series, "title"),
        "summary": "\n".join(study.series.get("summary", ())),
        "pubmed_id": ", ".join(study.series.get("pubmed_id", ())),
    }
    adata.uns["geo"] = {key: text.replace("\0", "\ufffd") for key, text in described.items()}
    return adata
