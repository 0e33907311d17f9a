"""Which samples' labels went into a layer, however many steps ago."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._matrix import as_floats, is_lazy
from ..models import Suquan
from .layers import layer_names, stored_values
from .records import find_record

# A record's "supervision" holds the "samples" whose labels were seen, and the "method" and "n_iter" that saw them.
Supervision = dict[str, Any]


def supervision(adata: AnnData, layer: str | None) -> Supervision | None:
    """What the layer has seen. A copy of a supervised layer, in X or under another name, has seen the same."""
    for name in (layer, *layer_names(adata)):
        seen = (find_record(adata, name, "layers") or {}).get("supervision")
        if seen is not None and (name == layer or _same_values(adata, name, layer)):
            return dict(seen)
    return None


def seen_by(model: Suquan, samples: pd.Index) -> Supervision | None:
    return {"samples": samples, "method": model.method, "n_iter": model.n_iter} if len(samples) else None


def merged(earlier: Supervision | None, latest: Supervision | None) -> Supervision | None:
    if earlier is None or latest is None:
        return latest or earlier
    return latest | {"samples": np.union1d(earlier["samples"], latest["samples"])}


def _same_values(adata: AnnData, first: str | None, second: str | None) -> bool:
    one, other = stored_values(adata, first), stored_values(adata, second)
    if is_lazy(one) or is_lazy(other):
        return is_lazy(one) and is_lazy(other) and one.name == other.name
    return np.allclose(as_floats(one[:2]), as_floats(other[:2]), rtol=1e-6, atol=0, equal_nan=True)
