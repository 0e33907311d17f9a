"""The two tests across cohorts: whether a change replicates, and whether it holds beyond hidden factors."""

import numpy as np
from scipy import special

from ..linear.inflation import inflation
from ..pvalues import signed_z

# What the factors miss is larger in some genes than in others, so the sum has the tails of a t.
TAIL_DF = 100


def replicates(z: np.ndarray) -> np.ndarray:
    """The signed z of a change in one direction in at least two cohorts (Benjamini and Heller 2008).

    For each direction the strongest cohort is dropped, and the others' one-sided p are joined by Fisher's rule.
    """
    known = ~np.isnan(z)
    others = known.sum(axis=0) - 1.0
    others[others < 1] = np.nan
    tail = np.maximum(special.ndtr(-np.abs(z)), 1e-300)
    near, far = np.where(known, -np.log(tail), 0), np.where(known, -np.log1p(-tail), 0)
    up, down = (
        evidence.sum(axis=0) - evidence.max(axis=0)
        for evidence in (np.where(z > 0, near, far), np.where(z > 0, far, near))
    )
    log_p = _log_gamma_tail(others, np.maximum(up, down))
    return np.where(up >= down, -1, 1) * special.ndtri_exp(np.minimum(log_p, np.log(0.5)))


def _log_gamma_tail(shape: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Many strong cohorts give a p too small for a float, and those genes must still be ranked."""
    with np.errstate(divide="ignore", invalid="ignore"):
        leading = special.xlogy(shape - 1, x) - x - special.gammaln(shape) - np.log1p(-(shape - 1) / x)
        return np.where((tail := special.gammaincc(shape, x)) < 1e-300, leading, np.log(tail))


def weighted_sum(z: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Stouffer's z, with the root of each cohort's size for its weight. It needs two cohorts."""
    known = ~np.isnan(z)
    total = np.where(known.sum(axis=0) > 1, sizes @ known, np.nan)
    return np.sqrt(sizes) @ np.where(known, z, 0) / np.sqrt(total)


def beyond_factors(z: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """What the factors miss in one cohort they can miss in the next, so the sum is scaled to its unchanged genes."""
    summed = weighted_sum(z, sizes)
    scaled = summed / inflation(summed[None], np.full(len(summed), np.inf))
    return signed_z(2 * special.stdtr(TAIL_DF, -np.abs(scaled)), scaled)
