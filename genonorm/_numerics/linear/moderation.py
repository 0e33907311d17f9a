"""Variances shrunk towards those of the other genes, and the tests that use them (Smyth 2004)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from .least_squares import Fit

_LEAST_VARIANCE = 1e-5  # of the median, since the logarithm of a perfect fit would swamp all others
_GENES_FOR_EACH_TERM = (3, 6, 30)


@dataclass(frozen=True)
class Moderated:
    variance: np.ndarray
    df: np.ndarray
    prior_df: float


def moderate(
    variance: np.ndarray, df: np.ndarray, trends: Sequence[np.ndarray] = (), most_df: float = np.inf
) -> Moderated:
    """The prior is fitted to the genes whose variance is not NaN. Its scale follows each of `trends` smoothly."""
    known = ~np.isnan(variance)
    if known.sum() < 2:
        return Moderated(variance, df, 0.0)
    floored = np.maximum(variance[known], _LEAST_VARIANCE * (np.median(variance[known]) or 1.0))
    half = df[known] / 2
    logs = np.log(floored) - by_value(lambda x: special.digamma(x) - np.log(x), half)
    centre, rank = np.full(len(df), logs.mean()), 1
    if trends:
        basis = np.column_stack(
            [np.ones(len(df)), *(_natural_spline(np.nan_to_num(x), known) for x in trends)]
        )
        terms, _, rank, _ = np.linalg.lstsq(basis[known], logs)
        centre = basis @ terms
    spread = np.sum((logs - centre[known]) ** 2) / max(len(logs) - rank, 1)
    excess = spread - by_value(_trigamma, half).mean()
    if np.isinf(prior_df := min(2 * _inverse_trigamma(excess) if excess > 0 else np.inf, most_df)):
        prior = np.exp(centre) if trends else np.full(len(df), floored.mean())
        return Moderated(prior, np.full(len(df), df[known].sum()), np.inf)
    prior = np.exp(centre + special.digamma(prior_df / 2) - np.log(prior_df / 2))
    shrunk = (prior_df * prior + df * np.nan_to_num(variance)) / (prior_df + df)
    return Moderated(shrunk, np.minimum(prior_df + df, df[known].sum()), prior_df)


def statistics(fit: Fit, moderated: Moderated, inflation: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
    """t for one tested direction and F for several, and the p-value."""
    t = fit.scores / (inflation * np.sqrt(np.where(moderated.variance > 0, moderated.variance, np.nan)))
    if len(t) == 1:
        return t[0], 2 * special.stdtr(moderated.df, -np.abs(t[0]))
    f = np.mean(t**2, axis=0)
    if np.isinf(moderated.prior_df):
        return f, special.chdtrc(len(t), len(t) * f)
    return f, special.fdtrc(len(t), moderated.df, f)


def margin(fit: Fit, moderated: Moderated) -> np.ndarray:
    """Half the width of the coefficient's 95% interval."""
    quantile = by_value(lambda df: special.stdtrit(df, 0.975), moderated.df)
    return quantile * fit.unscaled * np.sqrt(moderated.variance)


def by_value(function: Callable[[np.ndarray], np.ndarray], values: np.ndarray) -> np.ndarray:
    """A slow function of values that mostly repeat."""
    if (values == values[0]).all():
        return np.full(len(values), function(values[:1])[0])
    distinct, places = np.unique(values, return_inverse=True)
    return function(distinct)[places]


def _trigamma(x: np.ndarray | float) -> np.ndarray:
    return special.zeta(2, x)


def _inverse_trigamma(value: float) -> float:
    """By Newton's method from below, where 1/x + 1/(2 x^2) < trigamma(x) puts the start."""
    x = (1 + np.sqrt(1 + 2 * value)) / (2 * value)
    for _ in range(100):
        step = (_trigamma(x) - value) / (2 * special.zeta(3, x))
        x += step
        if step < 1e-12 * x:
            break
    return float(x)


def _natural_spline(x: np.ndarray, known: np.ndarray) -> np.ndarray:
    """With a constant, a basis of cubic splines that are straight beyond their knots, at even quantiles."""
    size = 1 + np.searchsorted(_GENES_FOR_EACH_TERM, known.sum(), "right")
    knots = np.unique(np.quantile(x[known], np.linspace(0, 1, size)))
    if len(knots) < 2:
        return np.empty((len(x), 0))
    x, knots = (x - knots[0]) / np.ptp(knots), (knots - knots[0]) / np.ptp(knots)
    beyond = np.maximum(x[:, None] - knots, 0)
    cubes = beyond * beyond * beyond
    bends = (cubes[:, :-1] - cubes[:, -1:]) / (1 - knots[:-1])
    return np.column_stack([x, bends[:, :-1] - bends[:, -1:]])
