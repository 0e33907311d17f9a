"""Which samples' labels went into a layer, however many steps ago."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._support.matrix import as_floats, is_lazy
from ..._support.messages import warn
from ...models import Suquan
from ..records import Record, describe, find_record
from .layers import is_copy, layer_names, stored_values

# A record's "supervision" holds the "samples" whose labels were seen, and the "method" that saw them.
Supervision = dict[str, Any]


def supervision(adata: AnnData, layer: str | None) -> Supervision | None:
    """What the layer has seen. A supervised layer that was copied or moved, also to X, has seen the same."""
    for name in (layer, *adata.uns):
        record = find_record(adata, name, "layers")
        if record and "supervision" in record and (name == layer or _came_from(adata, layer, name, record)):
            return dict(record["supervision"])
    return None


def note_if_untraced(adata: AnnData, layer: str | None) -> None:
    """anndata.concat drops the records, but SUQUAN's values still show: one target, of mean 0 and variance 1."""
    values = stored_values(adata, layer)
    if is_lazy(values) or find_record(adata, layer, "layers"):
        return
    first, second = np.sort(as_floats(values[:2]))
    if abs(first.mean()) < 1e-4 and abs(first.var() - 1) < 1e-4 and np.median(np.abs(first - second)) == 0:
        warn(
            f"{describe(layer)} looks like SUQUAN's output, and has no record of the labels that it saw. If they "
            "include these samples', the scores are too good: use the values from before SUQUAN."
        )


def seen_by(model: Suquan, samples: pd.Index) -> Supervision | None:
    return {"samples": samples, "method": model.method} if len(samples) else None


def merged(earlier: Supervision | None, latest: Supervision | None) -> Supervision | None:
    if earlier is None or latest is None:
        return latest or earlier
    method = "svd" if earlier["method"] == "svd" else latest["method"]  # no later step undoes its harm
    return {"samples": np.union1d(earlier["samples"], latest["samples"]), "method": method}


def _came_from(adata: AnnData, layer: str | None, source: Any, record: Record) -> bool:
    values = stored_values(adata, layer)
    if source in layer_names(adata):
        return is_copy(values, adata.layers[source])
    if is_lazy(values) or "model" not in record:
        return False
    target = record["model"]["fitted"]["target_"].astype(np.float32)
    return bool(np.isin(as_floats(values[:2]).astype(np.float32), target).mean() > 0.5)
