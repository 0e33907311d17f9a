"""Whether a layer holds log2 values that a linear model may be fitted to, and whether they came from counts."""

import numpy as np
from anndata import AnnData

from ..._numerics.ranks.targets import FIXED_TARGETS
from ..._numerics.scales import Scale
from ..._support.errors import InputError
from ..._support.messages import warn
from ..records import Record, describe, find_record
from .layers import has_values, is_copy, layer_names, stored_values
from .lineage import TAKE_LOGS, ancestry, logged_from, made_by, named_target, supervision
from .scale import read_scale, settled_scale


def library_column(key: str) -> str:
    return f"{key}_library_size"


def history(adata: AnnData, layer: str | None) -> dict[str, Record]:
    """`ancestry`, also of a recorded layer's copy, such as one put in X."""
    steps, values = ancestry(adata, layer), stored_values(adata, layer)
    for name in () if steps else layer_names(adata):
        record = find_record(adata, name, "layers")
        # A correction that removed nothing equals its own source.
        if record and record.get("n_removed") != 0 and is_copy(values, adata.layers[name]):
            return ancestry(adata, name)
    return steps


def library_sizes(adata: AnnData, layer: str | None) -> np.ndarray | None:
    """Each sample's effective number of reads, if the layer comes from `pp.log_cpm`."""
    key = next((key for key, step in history(adata, layer).items() if made_by(step) == "pp.log_cpm"), None)
    if key is not None and library_column(key) not in adata.obs:
        raise InputError(
            f"obs[{library_column(key)!r}], which the precision weights need, has been removed.",
            "Run pp.log_cpm again.",
        )
    return None if key is None else adata.obs[library_column(key)].to_numpy(float)


def require_untouched(adata: AnnData, layer: str | None) -> None:
    """Refuse a layer that has seen the labels, has been corrected, or holds a rank's value in place of log2."""
    steps = history(adata, layer)
    for key, record in steps.items():
        source = describe(record.get("layer"))
        where = describe(layer) + ("" if key == layer else f", by way of {key!r},")
        if made_by(record) == "pp.remove_batch":
            raise InputError(
                f"{where} comes from pp.remove_batch. A test cannot tell that noise was taken out with the "
                "batch, or that the labels were used, so its p-values would be too small.",
                "Test {source}, with the batch in {covariates}.",
                source=source,
            )
        if made_by(record) == "pp.suquan":
            cause = "comes from SUQUAN, which has seen the labels and is not on a log2 scale"
        elif (target := named_target(record)) in FIXED_TARGETS:
            cause = f"holds the {target} target's value for each rank, so its differences are not log2 fold changes"
        else:
            continue
        raise InputError(
            f"{where} {cause}.",
            "Test {source}, or a layer from pp.quantile_normalize with the mean or median target.",
            source=source,
        )
    if supervision(adata, layer) is not None:
        raise InputError(
            f"{describe(layer)} has seen the labels, so a test of them would be biased.",
            "Test the log2 values that it was made from.",
        )


def origin_scale(adata: AnnData, layer: str | None) -> Scale:
    """The scale of the values that `layer` was first made from."""
    first = next(iter(history(adata, layer).values()), None)
    if first is None:
        return read_scale(adata, layer)
    is_here = has_values(adata, first.get("layer")) and made_by(first) != "pp.rma"
    return read_scale(adata, first.get("layer")) if is_here else Scale("log")


def has_fold_changes(adata: AnnData, layer: str | None) -> bool:
    """False for z-scores and other values whose differences are not log2 ratios."""
    takes_logs = any(
        made_by(step) in TAKE_LOGS and step.get("params", {}).get("scale", "linear") == "linear"
        for step in history(adata, layer).values()
    )
    return takes_logs or origin_scale(adata, layer).has_fold_changes


def require_logged(adata: AnnData, layer: str | None) -> Scale:
    """Its `origin_scale`. Refuses values that are not logs, and warns if differences may not be log2 fold changes."""
    scale = origin_scale(adata, layer)
    if any(made_by(step) in TAKE_LOGS for step in history(adata, layer).values()):
        return scale
    where = describe(layer)
    if scale.fault:
        raise scale.fault
    if scale.is_linear or scale.cannot_be_logs:
        raise _not_logged(adata, layer, scale)
    if scale.missing is not None:
        raise InputError(
            f"{where} holds {scale.missing:g} for a missing value.", "Run pp.log2, and pass {layer}."
        )
    if scale.doubt:
        warn(scale.doubt.cause, "Say which base it is with pp.set_scale, and then run pp.log2.")
    elif scale.kind == "log_counts":
        cause = f"{where} holds logged counts, which are not yet filtered, scaled by depth or weighted."
        warn(cause, "Run pp.filter_counts and pp.log_cpm, and pass {layer}.")
    elif scale.needs_converting:
        cause = f"{where} holds {scale.kind} values, so its differences are not log2 fold changes."
        warn(cause, "Run pp.log2, which converts them, and pass {layer}.")
    elif not scale.has_fold_changes and settled_scale(adata) is None:
        looks = (
            "values scaled to mean 0 and variance 1" if scale.kind == "zscores" else "no logarithms, it seems"
        )
        cause = f"{where} holds {looks}, so the 'log2fc' columns are differences in its own unit."
        warn(cause, "For fold changes, test log2 values.")
    return scale


def _not_logged(adata: AnnData, layer: str | None, scale: Scale) -> InputError:
    cause = f"{describe(layer)} holds {'counts' if scale.is_counts else 'linear values'}, and this needs log2 values."
    for name in logged_from(adata, layer):
        return InputError(cause, "Pass {layer:{prepared}}.", prepared=name)
    return InputError(
        cause,
        "For read counts, run pp.filter_counts and pp.log_cpm; for intensities or TPM, pp.log2. Then pass {layer}. "
        "If the values are logged, say so with pp.set_scale.",
        run_remedy="Pass {scale:counts} for read counts, or {scale:linear} for intensities or TPM.",
    )
