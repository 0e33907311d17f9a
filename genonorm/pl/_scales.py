"""What a layer's values are, in words for an axis, and where to find them in log2."""

from typing import Any

from anndata import AnnData

from .._numerics.ranks.targets import DATA_TARGETS
from .._numerics.scales import Scale
from .._store.records import Record, describe
from .._store.values.genes import is_genotypes
from .._store.values.layers import has_values
from .._store.values.lineage import TAKE_LOGS, ancestry, made_by, named_target, supervision
from .._store.values.log_layers import has_fold_changes, origin_scale
from .._support.messages import note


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
    if not (scale := _scale(adata, layer)).has_fold_changes:
        return "Expression, in standard deviations" if scale.kind == "zscores" else "Expression"
    if logged or not (scale.is_linear or scale.kind in ("ln", "log10")):
        return "log2 expression"
    return "Expression, not logged" if scale.is_linear else f"Expression, as {scale.kind}"


def value_name(adata: AnnData, layer: str | None) -> str:
    """That of the logged values, for the middle of a sentence."""
    name = scale_name(adata, layer, logged=True)
    return name[0].lower() + name[1:]


def in_log2(adata: AnnData, layer: str | None, values: Any) -> Any:
    """Some of the layer's values, logged if the layer is linear."""
    if (scale := _scale(adata, layer)).is_linear:
        note(f"The values in {describe(layer)} look linear, so the figure shows their log2.")
    return scale.to_log2(values)


def unsupervised_source(adata: AnnData, layer: str | None) -> str | None:
    """The last layer on the way to this one that has neither seen labels nor taken a target's scale."""
    for record in ancestry(adata, layer).values():
        if _replaces_scale(record) or "supervision" in record:
            source = record.get("layer")
            return source if has_values(adata, source) else layer
    return layer


def _replaces_scale(record: Record) -> bool:
    if made_by(record) != "pp.quantile_normalize":
        return made_by(record) == "pp.suquan"
    return named_target(record) not in DATA_TARGETS


def _scale(adata: AnnData, layer: str | None) -> Scale:
    steps = ancestry(adata, layer).values()
    if is_genotypes(adata) or any(_replaces_scale(step) or made_by(step) in TAKE_LOGS for step in steps):
        return Scale("log" if has_fold_changes(adata, layer) else "plain")
    return origin_scale(adata, layer)
