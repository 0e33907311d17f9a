"""Blanks under a detection limit that differs between the samples compared.

A faint gene's blanks are its low values, so it looks higher where there are more of them. Under one limit for all
samples, an unchanged gene loses the same values on both sides.
"""

import numpy as np
from scipy.stats import rankdata

from ..blocks import Blocks
from .least_squares import Fit
from .model import Model
from .moderation import f_pvalue

_FAINT = 0.35  # the mean rank of the genes that blanks fall in; at random it is a half
_TIED = 0.1  # a p-value


def common_limit(blocks: Blocks, model: Model, fit: Fit) -> float | None:
    """The highest of the samples' limits, if blanks are faint values and their number goes with what is tested."""
    seen = fit.present > 0
    blanks = len(blocks.rows) - fit.present[seen]
    if not blanks.any() or np.average(rankdata(fit.mean[seen]), weights=blanks) > _FAINT * seen.sum():
        return None
    counts, lowest = blocks.join(_by_sample)
    counts, lowest = counts.sum(axis=1, keepdims=True), lowest.min(axis=1, keepdims=True)
    coordinates, residuals = model.split(counts)
    f = np.mean(coordinates[-model.n_tested :] ** 2) / max(np.sum(residuals**2) / model.df, 1.0)
    if f_pvalue(f, model.n_tested, np.array(model.df)) > _TIED or np.isinf(lowest).any():
        return None
    own = model.color(model.split(lowest)[1])  # one poor sample must not set the limit for all
    return float(np.max(lowest - own + np.minimum(own, 2 * own.std())))


def _by_sample(block: np.ndarray) -> np.ndarray:
    blank = np.isnan(block)
    return np.array([blank.sum(axis=1), np.where(blank, np.inf, block).min(axis=1)])[..., None]
