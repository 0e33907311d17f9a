"""The values of a series whose matrix has none: NCBI's counts, or a supplementary file."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
from anndata import AnnData

from .._formats.affymetrix.cel import CEL_NAME
from .._formats.geo.deposit import Deposit, first
from .._formats.tables.columns import texts
from .._support.columns import column
from .._support.errors import DownloadError, InputError, SheetError
from .._support.messages import examples, note, warn
from . import _geo_site
from ._assemble import PathLike, assemble
from ._table import read_table

_TABLE_NAME = re.compile(r".*\.((txt|tsv|csv|tab|gct|xlsx?|counts?|results|sf)(\.gz)?|zip)", re.IGNORECASE)
_NOT_VALUES = re.compile(r"filelist|readme", re.IGNORECASE)
# Only these name a sample. A characteristic such as "replicate: 1" would match numbered columns by chance.
_NAMING_FIELDS = r"(?i)^(?:title|description|supplementary_file|(?:sample|library)[ _]?(?:id|name)$)"
_SAMPLE = "sample of the series"


class Supplements:
    """The other files of a series. Their URLs are never followed: downloads go to the site that the user set."""

    def __init__(self, deposit: Deposit, accession: str = "") -> None:
        # What comes from the file goes into URLs and cache paths, so it must be an accession and nothing more.
        series = accession or first(deposit.series, "geo_accession")
        self.deposit, self.series = deposit, series if _geo_site.SERIES.fullmatch(series) else ""
        fields = (urls for key, urls in deposit.series.items() if key.startswith("supplementary_file"))
        self.urls = {_file_name(url): url for urls in fields for url in urls if url and url.upper() != "NONE"}
        cells = deposit.samples.filter(regex="^supplementary_file").to_numpy().ravel()
        of_samples = [_file_name(cell) for cell in cells if isinstance(cell, str)]
        self.cels = list(filter(CEL_NAME.fullmatch, of_samples))
        # A series can have both kinds, on a platform each.
        kinds = " ".join(deposit.series.get("type", ()))
        has_arrays = bool(self.cels) or ("array" in kinds and "sequencing" not in kinds)
        self.is_array = has_arrays and "library_strategy" not in deposit.samples
        # The archive of the samples' own files may hold the values, if they are tables.
        has_sample_tables = not self.is_array and any(map(_TABLE_NAME.fullmatch, of_samples))
        self.tables = [
            name
            for name in self.urls
            if (_TABLE_NAME.fullmatch(name) and not _NOT_VALUES.search(name))
            or (has_sample_tables and name.endswith("_RAW.tar"))
        ]
        self.only_table = self.tables[0] if len(self.tables) == 1 and not self.cels else None

    def read(self, wanted: PathLike | None, beside: Path | None, options: dict[str, Any]) -> AnnData:
        """The values, with their origin in uns["geo"]. `beside` is the folder of a local series matrix."""
        series, samples = self.series, self.deposit.samples
        may_have_counts = wanted is None and not self.is_array and not options
        if may_have_counts and (adata := self._ncbi_counts()) is not None:
            name = _geo_site.COUNTS_NAME.format(series)
        elif chosen := wanted or self.only_table:
            path = self._file(chosen, beside) if wanted else self._download(str(chosen))
            why = "" if wanted else f", which is the only table of {series}"
            note(f"The values are those of the supplementary file {path.name}{why}.")
            adata, name = _from_table(path, samples, options), path.name
        else:
            raise self.no_values(series, " NCBI has no counts for it." if may_have_counts else "")
        if left_out := [sample for sample in samples.index if sample not in adata.obs_names]:
            warn(
                f"{name} has no values for {len(left_out):,} of the {len(samples):,} samples, which are "
                f"left out: {examples(left_out, 20)}."
            )
            for heading, cells in adata.obs.select_dtypes("category").items():
                adata.obs[heading] = cells.cat.remove_unused_categories()
        adata.uns["geo"] = {"values": name, "left_out": ", ".join(left_out)}
        return adata

    def no_values(self, name: str, about_counts: str = "") -> InputError:
        cause, series = f"{name} has no expression values: its table is empty", self.series
        files = examples(self.urls, 12)
        listed = f"Its supplementary files are {files}." if files else "It lists no supplementary files."
        if self.cels:
            sheet = " and {samples:{matrix}}" if self.deposit.matrix else ""
            return InputError(
                f"{cause}, but it has {len(self.cels):,} CEL files. {listed}",
                f"Download {{archive}}, and use genonorm.io.read_cel with that path{sheet}.",
                run_remedy=f"Download {{archive}}, and run with that as the input{sheet}.",
                matrix=str(self.deposit.matrix),
                archive=_geo_site.supplementary_url(series, f"{series}_RAW.tar") if series else "them",
            )
        remedy = "Name the one with the values, as in {supplementary:{example}}." if self.tables else ""
        if not self.is_array:
            cause += ", as is usual for RNA-seq"
            if name != series:
                remedy += " Given the accession in place of this file, genonorm looks for NCBI's counts."
        likely = max(self.tables, key=lambda table: "count" in table.lower(), default="")
        return InputError(f"{cause}.{about_counts} {listed}", remedy.strip(), example=likely)

    def _ncbi_counts(self) -> AnnData | None:
        try:
            counts = _geo_site.ncbi_counts_of(self.series)
        except DownloadError as error:
            if not self.tables:
                raise
            if self.only_table is None:
                cause = f"{error.cause} The series' own tables are {examples(self.tables, 12)}."
                remedy = "Try again later, or name one of them with {supplementary}."
                raise DownloadError(cause, remedy, **error.facts) from None
            cause = f"{error.cause} The depositor's table is read in their place, so a later run may differ."
            warn(cause, "To keep to that table, pass {supplementary:{name}}.", name=self.only_table)
            return None
        if counts is None:
            return None
        samples, source = self.deposit.samples, f"NCBI's counts for {self.series}"
        rows = pd.Index(counts.samples).get_indexer(samples.index)
        if (rows < 0).all():
            raise InputError(
                f"{source} are of {examples(counts.samples, 3)}, and none is of its samples on "
                f"{self.deposit.platform}, such as {examples(samples.index, 3)}.",
                "Choose another {platform}, or name one of the series' own tables with {supplementary}.",
            )
        note(
            f"{self.series} has no table of values, so they are the raw counts that NCBI computed from its reads.",
            "For the depositor's own table, name it with {supplementary}.",
        )
        obs, var = samples[rows >= 0].copy(), pd.DataFrame(index=counts.probes)
        return assemble(counts.values[rows[rows >= 0]], obs, var, f"The table of {source}")

    def _download(self, name: str) -> Path:
        """The file of a SuperSeries may lie in the folder of one of its parts."""
        holder = re.search(r"/(GSE[0-9]+)/suppl/", self.urls[name])
        return _geo_site.supplementary_file(holder[1] if holder else self.series, name)

    def _file(self, wanted: PathLike, beside: Path | None) -> Path:
        def plain(name: str) -> str:
            return name.casefold().removesuffix(".gz").removeprefix(f"{self.series.casefold()}_")

        for path in (Path(wanted).expanduser(), *([beside / wanted] if beside else ())):
            if path.is_file():
                return path
        name, is_path = _file_name(str(wanted)), "/" in str(wanted) and "://" not in str(wanted)
        found = [name] if name in self.urls else [file for file in self.urls if plain(file) == plain(name)]
        if is_path or len(found) != 1 or not self.series:
            raise InputError(
                f"{wanted} is not a file here, nor a supplementary file that can be downloaded for "
                f"{self.series or 'this series'}, which lists {examples(self.urls, 12) or 'none'}.",
                "Give {supplementary} one of those names, or the path of a copy.",
            )
        return self._download(found[0])


def _file_name(url: str) -> str:
    return unquote(url.strip()).rpartition("/")[2]


def _from_table(path: Path, samples: pd.DataFrame, options: dict[str, Any]) -> AnnData:
    """The samples that the table has, under their accessions and in the order of the series."""
    if (on := options.get("on")) is not None:
        options["on"] = on = column(samples, on).name
    fields = samples.filter(regex=_NAMING_FIELDS) if on is None else samples[[on]]
    names = pd.DataFrame({name: texts(cells) for name, cells in fields.items()})
    names = names.replace(r"(?i)^library name:\s*", "", regex=True)  # as GEO's form for RNA-seq writes it
    if on is None and "title" in names:  # as in "Tumour, replicate 1 [T1]"
        names["end of title"] = names["title"].str.extract(r"[\[(]([^\[(]+)[\])]$", expand=False).fillna("")
    names["geo_accession"] = names[_SAMPLE] = list(samples.index)  # the column that joins is not copied
    try:
        adata = read_table(path, samples=names, **options)
    except SheetError as error:
        raise SheetError(
            f"The columns of {path.name} cannot be joined to the samples of the series. {error.cause}",
            "If a sample field holds the column names, name it with {on}. Otherwise read {path} as a table, "
            "with a sample sheet of your own.",
            path=path,
        ) from None
    found = samples.index.get_indexer(adata.obs[_SAMPLE].astype(object))
    if others := list(adata.obs_names[found < 0]):
        note(
            f"In {path.name}, the columns {examples(others)} match no sample of the series and are left out."
        )
    order = np.argsort(found, kind="stable")[len(others) :]
    if not np.array_equal(order, np.arange(adata.n_obs)):
        adata = adata[order].copy()
    obs = samples.iloc[found[order]].copy()
    obs["table_column"] = list(adata.obs_names)
    for name, cells in adata.obs.drop(columns=[*names, *obs], errors="ignore").items():
        obs[name] = cells.array  # what the table itself says of its samples
    adata.obs = obs
    return adata
