"""Bringing a study's values to a log2 scale on which its samples can be compared."""

import numpy as np
from anndata import AnnData

from .. import pp
from .._numerics.quality.robust import row_quantiles
from .._numerics.scales import are_whole_and_not_negative, log_floor, looks_like_proportions, looks_linear
from .._store.values.estimated_counts import holds_estimated_counts
from .._store.values.layers import read_layer
from .._store.values.scale import has_own_scale
from .._support.errors import DataWarning, Explained, InputError
from .._support.matrix import Matrix
from .._support.messages import examples, note, warn

_MOST_JUDGED = 64  # samples: their median is steady long before that
_RMA_LEAVES = 0.03  # of the interquartile range: how much the quartiles of normalised arrays still vary


def logged_layer(adata: AnnData, scale: str, label: str | None, design: str | None = None) -> str | None:
    """The layer that is on a log scale: X, or a new one if X holds counts or linear values."""
    if has_own_scale(adata, scale):
        return None
    matrix = read_layer(adata, None)
    require_values(matrix)
    if scale == "log":
        return None
    typical = _typical_sample(matrix)
    linear = looks_linear(typical) or looks_like_proportions(typical)
    if scale != "linear" and holds_estimated_counts(adata) and (linear or scale == "counts"):
        cause = "The values are estimated counts, so they are filtered, and scaled by TMM to log2 CPM."
        note(Explained(cause, "To take a plain logarithm, pass {scale:linear}."))
        return _from_counts(adata, label, design)
    if scale == "counts" or (scale == "auto" and linear and _are_counts(matrix)):
        reason = "The values are whole numbers with a long tail, so they" if scale == "auto" else "The values"
        remedy = "If they are array intensities, pass {scale:linear}." if scale == "auto" else ""
        note(
            Explained(
                f"{reason} are taken as RNA-seq counts: filtered, and scaled by TMM to log2 CPM.", remedy
            )
        )
        return _from_counts(adata, label, design)
    if scale == "auto" and not linear:
        _say_why_unchanged(typical)
        return None
    floor = log_floor(typical)
    if scale == "auto":
        cause = f"The values look linear, so log2 is taken, with a floor of {floor:g}."
        note(Explained(cause, "To prevent it, pass {scale:log}."))
    else:
        note(f"The values are linear, as you said, so log2 is taken, with a floor of {floor:g}.")
    if not linear:
        warn(DataWarning("The values look logged already.", "Check their source, or leave out {scale}."))
    if (floored := np.mean(typical < floor)) > 0.1:
        note(
            f"{floored:.0%} of the values lie below that floor, so the fold changes of faint genes are rough."
        )
    pp.log2(adata, floor=floor)
    return "log2"


def _from_counts(adata: AnnData, label: str | None, design: str | None) -> str:
    pp.filter_counts(adata, None if design else label, design=design)
    pp.log_cpm(adata)
    return "log_cpm"


def comparable_layer(adata: AnnData, logged: str | None, normalization: str | None) -> str | None:
    """Fold changes need log2 values that have not seen the labels, which rules out SUQUAN and a fixed target."""
    if normalization == "none" or logged in ("rma", "log_cpm"):
        return logged
    if normalization != "median":
        if samples_agree(adata, logged):
            cause = "The samples look normalised already, so fold changes come from the values as they are."
            note(Explained(cause, "To quantile-normalise them first, pass {normalization:median}."))
            return logged
        cause = "The samples' distributions differ, so they are quantile-normalised for the fold changes."
        note(Explained(cause, "To prevent it, pass {normalization:none}."))
    pp.quantile_normalize(adata, target="median", layer=logged)
    return "qn_median"


def samples_agree(adata: AnnData, layer: str | None) -> bool:
    """Whether the samples' quartiles are as close as a normalisation leaves them."""
    values = read_layer(adata, layer).values
    some = np.asarray(values[:, :: max(1, values.shape[1] // 30_000)])
    quartiles = row_quantiles(some, [0.25, 0.5, 0.75]).T
    return bool(quartiles.std(axis=1).mean() < _RMA_LEAVES * np.median(quartiles[2] - quartiles[0]))


def require_values(matrix: Matrix) -> None:
    empty = np.flatnonzero(np.asarray((~np.isnan(matrix.values)).sum(axis=1)) < 2)
    if empty.size and matrix.shape[1] > 1:
        names = matrix.sample_names(empty)
        raise InputError(
            f"The samples {examples(names)} have no values.", "Pass {exclude:{name}}.", name=names[0]
        )


def _typical_sample(matrix: Matrix) -> np.ndarray:
    """The median of each quantile, over samples from all parts of the study."""
    rows = np.unique(np.linspace(0, matrix.shape[0] - 1, _MOST_JUDGED).astype(int))
    ordered = np.sort(np.asarray(matrix.values[rows]), axis=1)
    levels = np.linspace(0, 1, matrix.shape[1])
    last = np.count_nonzero(~np.isnan(ordered), axis=1)[:, None] - 1
    return np.median(np.take_along_axis(ordered, (levels * last).round().astype(int), axis=1), axis=0).astype(
        float
    )


def _are_counts(matrix: Matrix) -> bool:
    return are_whole_and_not_negative(
        np.asarray(matrix.values[:_MOST_JUDGED]) if matrix.lazy else matrix.values
    )


def _say_why_unchanged(typical: np.ndarray) -> None:
    if typical.min() >= 0 and typical.max() <= 1:
        warn(
            DataWarning(
                "The values all lie between 0 and 1, so they are not log2 values. They are used as they are, and "
                "each log2fc is then a plain difference.",
                "To compare them as ratios, pass {scale:linear}.",
            )
        )
    else:
        cause = "The values look logged, so they are used as they are, and taken to be log2."
        note(Explained(cause, "If they are not logged, pass {scale:linear}."))
