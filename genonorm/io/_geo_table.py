"""A depositor's table of values, joined to the samples of its series."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._formats.tables.columns import texts
from .._support.columns import column
from .._support.errors import SheetError
from .._support.messages import examples, note
from ._table import read_table

# Only these name a sample. A characteristic such as "replicate: 1" would match numbered columns by chance.
_NAMING_FIELDS = r"(?i)^(?:title|description|supplementary_file|(?:sample|library)[ _]?(?:id|name)$)"
_SAMPLE = "sample of the series"


def read_supplementary(path: Path, samples: pd.DataFrame, options: dict[str, Any]) -> AnnData:
    """The samples that the table has, under their accessions and in the order of the series."""
    on = options.get("on")
    if on is not None:
        options = options | {"on": (on := column(samples, on).name)}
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
            f"In {path.name}, the columns {examples(others)} are of no sample of the series, and are left out."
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
