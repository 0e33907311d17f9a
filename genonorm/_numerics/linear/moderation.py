"""Variances shrunk towards those of the other genes, and the tests that use them (Smyth 2004)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.optimize import brentq

LEAST_VARIANCE = 1e-5  # of the median, since the logarithm of a perfect fit would swamp all others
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
    floored = np.maximum(variance[known], LEAST_VARIANCE * (np.median(variance[known]) or 1.0))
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


def t_pvalue(effect: np.ndarray, se: np.ndarray, df: np.ndarray, least: float = 0.0) -> np.ndarray:
    """For the hypothesis that the effect is at most `least` in size (McCarthy and Smyth 2009)."""
    near = special.stdtr(df, (least - np.abs(effect)) / se)
    return near + (special.stdtr(df, (-least - np.abs(effect)) / se) if least else near)


def f_pvalue(f: np.ndarray, n_tested: int, df: np.ndarray) -> np.ndarray:
    return special.chdtrc(n_tested, n_tested * f) if np.isinf(df).all() else special.fdtrc(n_tested, df, f)


def margin(se: np.ndarray, df: np.ndarray) -> np.ndarray:
    """Half the width of the 95% interval."""
    return se * by_value(lambda degrees: special.stdtrit(degrees, 0.975), df)


def by_value(function: Callable[[np.ndarray], np.ndarray], values: np.ndarray) -> np.ndarray:
    """A slow function of values that mostly repeat."""
    if (values == values[0]).all():
        return np.full(len(values), function(values[:1])[0])
    distinct, places = np.unique(values, return_inverse=True)
    return function(distinct)[places]


def _trigamma(x: np.ndarray | float) -> np.ndarray:
    return special.zeta(2, x)


def _inverse_trigamma(value: float) -> float:
    """It is bracketed by 1/x < trigamma(x) < 1/x + 1/x^2."""
    return float(brentq(lambda x: _trigamma(x) - value, 0.5 / value, 1 + 2 / value, xtol=1e-300))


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
