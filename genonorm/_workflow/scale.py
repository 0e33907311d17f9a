"""Bringing a study's values to a log2 scale on which its samples can be compared."""

from anndata import AnnData

from .. import pp
from .._store.values.scale import has_own_scale, read_scale
from ..pp._steady import normalize


def logged_layer(adata: AnnData, label: str | None, design: str | None = None) -> str | None:
    """The layer that is in log2, once `pp.set_scale` has settled what X holds: X itself, or a new one."""
    if has_own_scale(adata, "auto"):
        return None
    scale = read_scale(adata)
    if scale.is_counts:
        pp.filter_counts(adata, None if design else label, design=design)
        pp.log_cpm(adata)
        return "log_cpm"
    if scale.is_linear or scale.needs_converting:
        pp.log2(adata)
        return "log2"
    return None


def comparable_layer(adata: AnnData, logged: str | None, normalization: str | None) -> str | None:
    """Fold changes need log2 values that have not seen the labels, which rules out SUQUAN and a fixed target."""
    if normalization == "none" or logged == "rma" or read_scale(adata).cannot_be_logs:
        return logged
    if normalization == "median" and logged != "log_cpm":
        pp.quantile_normalize(adata, target="median", layer=logged)
        return "qn_median"
    normalize(adata, logged, "steady", copy=False, always=False)
    return "steady" if "steady" in adata.uns else logged
