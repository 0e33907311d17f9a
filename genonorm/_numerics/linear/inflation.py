"""How much wider than they should be the statistics of unchanged genes are, once the factors are allowed for."""

import numpy as np
from scipy import special

from .factors import NORMAL_MAD

_MOST_STEPS, _TOLERANCE = 200, 1e-5
_TABLE = np.linspace(0, 12, 1201)  # of asinh(|t|)


def inflation(t: np.ndarray, df: np.ndarray, reliance: np.ndarray) -> np.ndarray:
    """Each gene's c >= 1 in the mixture (1 - w) N(0, c^2) + w N(0, g^2), fitted by EM to the z of each t.

    An error in the factors' tie to the label harms a gene as far as the factors move it, which is its `reliance`.
    So c^2 = c0 + c1 reliance, with c0 >= 1 and c1 >= 0. `t` has a row for each tested direction.
    """
    squares = _z(np.abs(t), df) ** 2
    if not (known := ~np.isnan(squares + reliance)).any():
        return np.ones(len(df))
    squares, each = squares[known], np.broadcast_to(reliance, t.shape)[known]
    terms = np.array([max(1.0, np.median(squares) / NORMAL_MAD**2), 0.0])
    wide, share = max(16.0, 4 * squares.mean()), 0.05
    for _ in range(_MOST_STEPS):
        null = terms[0] + terms[1] * each
        ratio = np.minimum(null / wide, 1 / 4)  # g >= 2c
        odds = (1 - share) / share * np.exp(squares / null * (ratio - 1) / 2) / np.sqrt(ratio)
        changed = 1 / (1 + odds)
        share, wide = np.clip(changed.mean(), 1e-9, 0.5), max(changed @ squares / changed.sum(), 1.0)
        before, terms = terms, _line(each, squares, odds * changed / null**2)
        if np.abs(terms - before) @ [1, each.mean()] < _TOLERANCE * terms[0]:
            break
    return np.sqrt(terms[0] + terms[1] * np.nan_to_num(reliance))


def _line(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted least-squares intercept, at least 1, and slope, at least 0."""
    weights, tiny = weights / max(weights.sum(), 1e-300), 1e-12
    weighted = weights * x
    mean_x, mean_y, xx, xy = weighted.sum(), weights @ y, weighted @ x, weighted @ y
    slope = max((xy - mean_x * mean_y) / (xx - mean_x**2 + tiny), 0.0)
    if (intercept := mean_y - slope * mean_x) >= 1:
        return np.array([intercept, slope])
    return np.array([1.0, max((xy - mean_x) / (xx + tiny), 0.0)])


def _z(sizes: np.ndarray, df: np.ndarray) -> np.ndarray:
    def exact(t: np.ndarray, degrees: np.ndarray) -> np.ndarray:
        return -special.ndtri(np.maximum(special.stdtr(degrees, -t), 1e-300))

    if (df != df[0]).any():
        return exact(sizes, df)
    return np.interp(np.arcsinh(sizes), _TABLE, exact(np.sinh(_TABLE), df[0]))
