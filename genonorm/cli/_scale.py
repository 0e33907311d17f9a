"""Bringing values to a log scale, for a study and for new patients who must match one."""

import logging

import numpy as np
from anndata import AnnData

from .. import pp
from .._numerics.ranks.targets import looks_linear
from .._store.layers import read_layer
from .._support.matrix import Matrix
from .._support.messages import examples
from ..models._ranking import rank_samples
from ._inputs import has_probes, is_genotypes

_log = logging.getLogger(__name__)

_RANGE = (0.01, 0.99)
_MOST_SHIFT = 0.25  # of a typical sample's range; a natural logarithm in place of log2 shifts it by more


def has_own_scale(adata: AnnData, scale: str) -> bool:
    """Whether these are genotypes or raw probes, about which --scale can say nothing."""
    if is_genotypes(adata) and scale != "auto":
        raise ValueError("Genotypes are never logged. Leave out --scale.")
    if has_probes(adata) and scale != "auto":
        raise ValueError("CEL files always give log2 values. Leave out --scale.")
    return is_genotypes(adata) or has_probes(adata)


def logged_layer(adata: AnnData, scale: str) -> str | None:
    """The layer that is on a log scale: X, or a new one if X is linear."""
    if has_own_scale(adata, scale) or scale == "log":
        return None
    linear = looks_linear(rank_samples(read_layer(adata, None), "median")[1])
    if scale == "auto" and not linear:
        _log.info(
            "The values look logged, so they are used as they are. If they are not, pass --scale linear."
        )
        return None
    if scale == "auto":
        _log.info(
            "The values look linear, so log2 is taken, with a floor of 1. To prevent it, pass --scale log."
        )
    else:
        _log.info("The values are linear (--scale linear), so log2 is taken, with a floor of 1.")
    if not linear:
        _log.warning("--scale linear was given, but the values look logged already. Check their source.")
    pp.log2(adata)
    return "log2"


def needs_log2(new: Matrix, study: Matrix, *, study_was_linear: bool) -> bool:
    """Whether new samples are linear, given the study's logged values.

    One sample is weak evidence, so it counts as being on the study's own scale unless it looks otherwise and
    also fits the study better that way. Each is judged alone, so that its batch cannot change the answer.
    """
    top = np.median(_ranges(study)[:, 1])
    linear = np.full(new.shape[0], study_was_linear)
    for row, (values, (_, own_top)) in enumerate(zip(new.values, _ranges(new), strict=True)):
        fits_once_logged = abs(np.log2(max(own_top, 1.0)) - top) < abs(own_top - top)
        if looks_linear(values[~np.isnan(values)].astype(float)) == fits_once_logged:
            linear[row] = fits_once_logged
    if linear.any() and not linear.all():
        raise ValueError(
            f"The samples {examples(new.sample_names(np.flatnonzero(linear)))} look linear, and "
            f"{examples(new.sample_names(np.flatnonzero(~linear)))} look logged. Score them apart, or say which "
            "is true of all with --scale."
        )
    return bool(linear.all())


def require_same_range(new: Matrix, study: Matrix) -> None:
    """Where no normalisation follows, nothing would correct another base of logarithm or another unit."""
    low, high = np.median(_ranges(study), axis=0)
    shifts = np.abs(_ranges(new)[:, 1] - high)
    allowed = max(_MOST_SHIFT * (high - low), np.abs(_ranges(study)[:, 1] - high).max())
    if (far := np.flatnonzero(shifts > allowed)).size:
        raise ValueError(
            f"The samples {examples(new.sample_names(far))} are on another scale than the run's, whose logged "
            f"values mostly lie from {low:.3g} to {high:.3g}, and the run has no normalisation to correct that. "
            "Check --scale, or run again without --normalization none."
        )


def _ranges(matrix: Matrix) -> np.ndarray:
    if (empty := np.flatnonzero(np.isnan(matrix.values).all(axis=1))).size:
        raise ValueError(f"The samples {examples(matrix.sample_names(empty))} have no values. Drop them.")
    return np.nanquantile(matrix.values, _RANGE, axis=1).T
