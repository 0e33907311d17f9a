"""The values of a series whose matrix has none: NCBI's counts, or a supplementary file."""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd
from anndata import AnnData

from .._formats.geo.deposit import Deposit, first
from .._formats.geo.ncbi_counts import read_counts
from .._support.errors import DownloadError, InputError
from .._support.messages import examples, note, warn
from . import _geo_site
from ._assemble import assemble
from ._geo_table import read_supplementary

_CEL_NAME = re.compile(r".*\.cel(\.gz)?", re.IGNORECASE)
_TABLE_NAME = re.compile(r".*\.((txt|tsv|csv|tab|gct|xlsx?|counts?|results|sf)(\.gz)?|zip)", re.IGNORECASE)
_NOT_VALUES = re.compile(r"filelist|readme", re.IGNORECASE)


def values_from_elsewhere(
    deposit: Deposit,
    series: str,
    supplementary: str | os.PathLike[str] | None,
    beside: Path | None,
    options: dict[str, Any],
) -> tuple[AnnData, dict[str, str]]:
    """The data, and what uns["geo"] says of their origin. `beside` is the folder of a local series matrix."""
    if supplementary is not None:
        path = _named_file(deposit, series, supplementary, beside)
        note(f"The values are those of the supplementary file {path.name}.")
    elif not is_array(deposit) and not options and (counts := _counts_file(deposit, series)):
        return _with_origin(_from_counts(counts, deposit, series), deposit, counts)
    elif (name := _only_table(deposit)) is not None:
        path = _geo_site.supplementary_file(_holder(deposit, name) or series, name)
        note(f"{series} has no table of values, so they are taken from its only supplementary table, {name}.")
    else:
        asked = not is_array(deposit) and not options
        raise no_values(deposit, series, " NCBI has no counts for it." if asked else "")
    return _with_origin(read_supplementary(path, deposit.samples, options), deposit, path)


def is_array(deposit: Deposit) -> bool:
    kinds = " ".join(deposit.series.get("type", ()))
    if "library_strategy" in deposit.samples:  # a series can have both kinds, on a platform each
        return False
    return bool(_cel_files(deposit)) or ("array" in kinds and "sequencing" not in kinds)


def no_values(deposit: Deposit, name: str, about_counts: str = "") -> InputError:
    cause = f"{name} has no expression values: its table is empty"
    files, series = list(_series_files(deposit)), first(deposit.series, "geo_accession")
    listed = (
        f"Its supplementary files are {examples(files, 12)}." if files else "It lists no supplementary files."
    )
    if cels := _cel_files(deposit):
        is_public = _geo_site.SERIES.fullmatch(series)
        sheet = " and {samples:{matrix}}" if deposit.matrix else ""
        return InputError(
            f"{cause}, but it has {len(cels):,} CEL files. {listed}",
            f"Download {{archive}}, and use genonorm.io.read_cel with that path{sheet}.",
            run_remedy=f"Download {{archive}}, and run with that as the input{sheet}.",
            matrix=str(deposit.matrix),
            archive=_geo_site.supplementary_url(series, f"{series}_RAW.tar") if is_public else "them",
        )
    tables = _tables(deposit)
    remedy = "Name the one with the values, as in {supplementary:{example}}." if tables else ""
    if not is_array(deposit):
        cause += ", as is usual for RNA-seq"
        if name != series and not about_counts:
            remedy += " Given the accession in place of this file, genonorm looks for NCBI's counts."
    likely = next((table for table in tables if "count" in table.lower()), tables[0] if tables else "")
    return InputError(f"{cause}.{about_counts} {listed}", remedy.strip(), example=likely)


def _counts_file(deposit: Deposit, series: str) -> Path | None:
    try:
        return _geo_site.counts_file(series)
    except DownloadError as error:
        if _only_table(deposit) is None:
            if not (tables := _tables(deposit)):
                raise
            remedy = "Try again later, or name one of the series' own tables with {supplementary}: {tables}."
            raise DownloadError(error.cause, remedy, tables=examples(tables, 12), **error.facts) from None
        warn(
            f"{error.cause} The depositor's table is read in their place, so a later run may differ.",
            "To keep to that table, pass {supplementary:{name}}.",
            name=_only_table(deposit),
        )
        return None


def _from_counts(path: Path, deposit: Deposit, series: str) -> AnnData:
    samples, genes, counts = read_counts(path)
    rows = pd.Index(samples).get_indexer(deposit.samples.index)
    if (rows < 0).all():
        raise InputError(
            f"NCBI's counts for {series} are of {examples(samples, 3)}, and none is of its samples on "
            f"{deposit.platform}, such as {examples(deposit.samples.index, 3)}.",
            "Choose another {platform}, or name one of the series' own tables with {supplementary}.",
        )
    note(
        f"{series} has no table of values, so they are the raw counts that NCBI computed from its reads.",
        "For the depositor's own table, name it with {supplementary}.",
    )
    obs = deposit.samples[rows >= 0].copy()
    return assemble(counts[rows[rows >= 0]], obs, pd.DataFrame(index=pd.Index(genes)), path)


def _with_origin(adata: AnnData, deposit: Deposit, path: Path) -> tuple[AnnData, dict[str, str]]:
    if left_out := [sample for sample in deposit.samples.index if sample not in adata.obs_names]:
        warn(
            f"{path.name} has no values for {len(left_out):,} of the {len(deposit.samples):,} samples, which are "
            f"left out: {examples(left_out, 20)}."
        )
        for name, column in adata.obs.select_dtypes("category").items():
            adata.obs[name] = column.cat.remove_unused_categories()
    return adata, {"values": path.name, "left_out": ", ".join(left_out)}


def _file_name(url: str) -> str:
    return unquote(url.strip()).rpartition("/")[2]


def _series_files(deposit: Deposit) -> dict[str, str]:
    """Each file's URL by its name. The URL is never followed: downloads go to the site that the user set."""
    fields = (urls for key, urls in deposit.series.items() if key.startswith("supplementary_file"))
    return {_file_name(url): url for urls in fields for url in urls if url and url.upper() != "NONE"}


def _holder(deposit: Deposit, name: str) -> str | None:
    """The series in whose folder a file lies, which for a SuperSeries may be one of its parts."""
    found = re.search(r"/(GSE[0-9]+)/suppl/", _series_files(deposit)[name])
    return found[1] if found else None


def _sample_files(deposit: Deposit) -> list[str]:
    cells = deposit.samples.filter(regex="^supplementary_file").to_numpy().ravel()
    return [_file_name(cell) for cell in cells if isinstance(cell, str)]


def _cel_files(deposit: Deposit) -> list[str]:
    return list(filter(_CEL_NAME.fullmatch, _sample_files(deposit)))


def _tables(deposit: Deposit) -> list[str]:
    """The files that may hold the values. The archive of the samples' own files counts if they are tables."""
    has_sample_tables = not is_array(deposit) and any(map(_TABLE_NAME.fullmatch, _sample_files(deposit)))
    return [
        name
        for name in _series_files(deposit)
        if (_TABLE_NAME.fullmatch(name) and not _NOT_VALUES.search(name))
        or (has_sample_tables and name.endswith("_RAW.tar"))
    ]


def _only_table(deposit: Deposit) -> str | None:
    tables = _tables(deposit)
    return tables[0] if len(tables) == 1 and not _cel_files(deposit) else None


def _named_file(deposit: Deposit, series: str, wanted: str | os.PathLike[str], beside: Path | None) -> Path:
    def plain(name: str) -> str:
        return name.casefold().removesuffix(".gz").removeprefix(f"{series.casefold()}_")

    for path in (Path(wanted).expanduser(), *([beside / wanted] if beside else ())):
        if path.is_file():
            return path
    files, name = _series_files(deposit), _file_name(str(wanted))
    is_path = name != str(wanted).strip() and "/" in str(wanted) and "://" not in str(wanted)
    found = [name] if name in files else [file for file in files if plain(file) == plain(name)]
    if is_path or len(found) != 1 or not (holder := _holder(deposit, found[0]) or series):
        raise InputError(
            f"{wanted} is not a file here, nor a supplementary file that can be downloaded for "
            f"{series or 'this series'}, which lists {examples(files, 12) or 'none'}.",
            "Give {supplementary} one of those names, or the path of a copy.",
        )
    return _geo_site.supplementary_file(holder, found[0])
