"""What a layer's values are, in words for an axis, and where to find them in log2."""

from typing import Any

import numpy as np
from anndata import AnnData

from .._numerics.quality.robust import usual_values
from .._numerics.ranks.targets import DATA_TARGETS
from .._numerics.scales import log_floor, looks_like_proportions, looks_linear
from .._store.records import Record, describe
from .._store.values.alleles import is_genotypes
from .._store.values.layers import stored_values
from .._store.values.leakage import supervision
from .._store.values.lineage import ancestry, made_by
from .._support.matrix import as_floats
from .._support.messages import note

_GENES = 4_000


def scale_name(adata: AnnData, layer: str | None, *, logged: bool = False) -> str:
    """With `logged`, the name of the values that `in_log2` gives."""
    steps = ancestry(adata, layer).values()
    if is_genotypes(adata):
        return "Copies of the allele"
    if supervision(adata, layer) or any(made_by(record) == "pp.suquan" for record in steps):
        return "Expression after SUQUAN"
    if any(map(_replaces_scale, steps)):
        return "Rank-normalised expression"
    if any(made_by(record) == "pp.log_cpm" for record in steps):
        return "log2 counts per million"
    return "log2 expression" if logged or _floor(adata, layer) is None else "Expression, not logged"


def in_log2(adata: AnnData, layer: str | None, values: Any) -> Any:
    """Some of the layer's values, logged if the layer is linear."""
    if (floor := _floor(adata, layer)) is None:
        return values
    note(f"The values in {describe(layer)} look linear, so the figure shows their log2.")
    return np.log2(np.maximum(values, floor))


def unsupervised_source(adata: AnnData, layer: str | None) -> str | None:
    """The last layer on the way to this one that has neither seen labels nor taken a target's scale."""
    for record in ancestry(adata, layer).values():
        if _replaces_scale(record) or "supervision" in record:
            source = record.get("layer")
            present = source in adata.layers if source else adata.X is not None
            return source if present else layer
    return layer


def _replaces_scale(record: Record) -> bool:
    if made_by(record) != "pp.quantile_normalize":
        return made_by(record) == "pp.suquan"
    target: Any = record["model"]["params"].get("target")
    return not (isinstance(target, str) and target in DATA_TARGETS)


def _floor(adata: AnnData, layer: str | None) -> float | None:
    """For the logarithm, or None if none should be taken."""
    steps = ancestry(adata, layer).values()
    logs = ("pp.log2", "pp.log_cpm", "pp.rma")
    if is_genotypes(adata) or any(_replaces_scale(record) or made_by(record) in logs for record in steps):
        return None
    values = stored_values(adata, layer)
    some = values[:: max(1, adata.n_obs // 9)][:, :: max(1, adata.n_vars // _GENES)]
    usual = usual_values(as_floats(some))
    return log_floor(usual) if usual.size and (looks_linear(usual) or looks_like_proportions(usual)) else None
