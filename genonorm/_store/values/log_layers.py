"""Whether a layer holds log2 values that a linear model may be fitted to, and whether they came from counts."""

import numpy as np
from anndata import AnnData

from ..._numerics.ranks.targets import FIXED_TARGETS
from ..._numerics.scales import are_whole_and_not_negative, looks_like_proportions, looks_linear
from ..._support.errors import DataWarning, InputError
from ..._support.matrix import as_floats, is_lazy
from ..._support.messages import warn
from ..records import Record, describe, find_record
from .layers import layer_names, stored_values
from .leakage import supervision
from .lineage import ancestry, made_by

_GLANCE = (3, 5000)  # samples and genes


def library_column(key: str) -> str:
    return f"{key}_library_size"


def history(adata: AnnData, layer: str | None) -> dict[str, Record]:
    """`ancestry`, also of a recorded layer's copy, such as one put in X."""
    steps, values = ancestry(adata, layer), stored_values(adata, layer)
    for name in () if steps else layer_names(adata):
        record = find_record(adata, name, "layers")
        # A correction that removed nothing equals its own source.
        if record and record.get("n_removed") != 0 and _alike(values, adata.layers[name]):
            return ancestry(adata, name)
    return steps


def _alike(values: np.ndarray, other: np.ndarray) -> bool:
    if is_lazy(values) or is_lazy(other):
        return getattr(values, "name", 0) == getattr(other, "name", 1)
    return np.allclose(as_floats(values[:2]), as_floats(other[:2]), rtol=1e-6, atol=0, equal_nan=True)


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
        source, target = (
            describe(record.get("layer")),
            record.get("model", {}).get("params", {}).get("target"),
        )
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
        elif (
            made_by(record) == "pp.quantile_normalize" and isinstance(target, str) and target in FIXED_TARGETS
        ):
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


def require_logged(adata: AnnData, layer: str | None, rows: np.ndarray) -> None:
    """Refuse values that cannot be logarithms, and warn of those that are unlikely to be."""
    values = stored_values(adata, layer)
    glance = values[np.sort(rows[: _GLANCE[0]])]
    glance = as_floats(glance[:, : _GLANCE[1]].compute() if is_lazy(glance) else glance)
    samples = [row[np.isfinite(row)].astype(float) for row in glance if np.isfinite(row).any()]
    if not samples:
        return
    whole = all(are_whole_and_not_negative(row[None]) for row in samples)
    if all(looks_linear(row) or looks_like_proportions(row) for row in samples):
        raise _not_logged(adata, layer, whole)
    if whole or max(row.max() for row in samples) > 64:
        looks = "whole numbers only" if whole else "values above 64"
    elif all(abs(row.mean()) < 1e-4 and abs(row.std() - 1) < 1e-3 for row in samples) or _is_scaled(values):
        looks = "values scaled to mean 0 and variance 1"
    else:
        return
    warn(
        DataWarning(
            f"{describe(layer)} holds {looks}, so it is unlikely to be log2 expression, and the 'log2fc' columns "
            "are differences in its own unit.",
            "For fold changes, test log2 values.",
        )
    )


def _is_scaled(values: np.ndarray) -> bool:
    if not isinstance(values, np.ndarray):
        return False
    genes = values[:, :20].astype(float)
    return bool(np.isfinite(genes).all() and np.allclose(genes.mean(axis=0), 0, atol=1e-4)) and np.allclose(
        np.median(genes.std(axis=0, ddof=0.5)), 1, atol=0.6 / len(genes)
    )


def _not_logged(adata: AnnData, layer: str | None, whole: bool) -> InputError:
    cause = (
        f"{describe(layer)} holds {'counts or other ' * whole}linear values, and the test needs log2 values."
    )
    for name in layer_names(adata):
        record = find_record(adata, name, "layers")
        if record and record.get("layer") == layer and made_by(record) in ("pp.log_cpm", "pp.log2", "pp.rma"):
            return InputError(cause, "Pass {layer:{prepared}}.", prepared=name)
    return InputError(
        cause,
        "For read counts, run pp.filter_counts and pp.log_cpm; for intensities or TPM, pp.log2. Then pass {layer}.",
        run_remedy="Pass {scale:counts} for read counts, or {scale:linear} for intensities or TPM.",
    )
