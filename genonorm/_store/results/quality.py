"""Where `tl.sample_qc` keeps its columns, and how the figures and the run read its flags."""

import pandas as pd
from anndata import AnnData

from ..._support.messages import warn
from ..records import Record, find_record
from ..values.layers import writable

KEY, FLAG, REASON = "sample_qc", "qc_flag", "qc_reason"
_MEASURES = ("missing", "rle_median", "rle_iqr", "correlation", "distance", "library_size", "nuse", "sex")
COLUMNS = (FLAG, REASON, *(f"qc_{name}" for name in _MEASURES))


def has_flags(adata: AnnData) -> bool:
    """Told from obs alone, since anndata.concat keeps the columns and drops the record."""
    return {FLAG, REASON, "qc_rle_iqr"} <= set(adata.obs)


def flagged(obs: pd.DataFrame) -> pd.Series:
    """The reason for each flagged sample, by name."""
    return obs.loc[obs[FLAG].isin([True]), REASON].astype(str)


def store_quality(adata: AnnData, table: pd.DataFrame, record: Record, *, copy: bool) -> AnnData | None:
    taken = [] if has_flags(adata) else [name for name in table if name in adata.obs]
    kept = {name: f"{name}_original" for name in taken}
    for name, new in kept.items():
        warn(f"The samples already have a column {name!r}, which is kept as {new!r}.")
    out = writable(adata, copy=copy)
    earlier = [name for name in (find_record(out, KEY) or {}).get("columns", ()) if name not in table]
    obs = out.obs.rename(columns=kept).drop(columns=earlier, errors="ignore")
    out.obs = obs.assign(**{name: values.array for name, values in table.items()})
    out.uns[KEY] = record | {"slot": "obs", "columns": table.columns.to_numpy(object)}
    return out if copy else None
