"""How much wider than they should be the statistics of unchanged genes are, once the factors are allowed for."""

import numpy as np
from scipy import special

from .factors import NORMAL_MAD

_MOST_STEPS, _TOLERANCE = 200, 1e-5
_TABLE = np.linspace(0, 12, 1201)  # of asinh(|t|)


def inflation(t: np.ndarray, df: np.ndarray) -> float:
    """The c >= 1 of the mixture (1 - w) N(0, c^2) + w N(0, g^2), fitted by EM to the z of each t.

    `t` has a row for each tested direction. The wide part takes the genes that do change.
    """
    squares = _z(np.abs(t), df) ** 2
    if not (squares := squares[~np.isnan(squares)]).size:
        return 1.0
    null = max(1.0, np.median(squares) / NORMAL_MAD**2)
    wide, share = max(16.0, 4 * squares.mean()), 0.05
    count, total, changed = len(squares), squares.sum(), np.empty(len(squares))
    for _ in range(_MOST_STEPS):
        ratio = min(null / wide, 1 / 4)  # g >= 2c
        prior_odds = share / (1 - share) * np.sqrt(ratio)
        np.exp(np.multiply(squares, (ratio - 1) / (2 * null), out=changed), out=changed)
        np.divide(prior_odds, np.add(changed, prior_odds, out=changed), out=changed)
        n_changed, of_changed = changed.sum(), changed @ squares
        share, wide = min(max(n_changed / count, 1e-9), 0.5), max(of_changed / n_changed, 1.0)
        before, null = null, max(1.0, (total - of_changed) / max(count - n_changed, 1e-6))
        if abs(null - before) < _TOLERANCE * null:
            break
    return float(np.sqrt(null))


def _z(sizes: np.ndarray, df: np.ndarray) -> np.ndarray:
    """In any order: sorted values are quicker to look up."""

    def exact(t: np.ndarray, degrees: np.ndarray) -> np.ndarray:
        return -special.ndtri(np.maximum(special.stdtr(degrees, -t), 1e-300))

    if (df != df[0]).any():
        return exact(sizes, df)
    return np.interp(np.arcsinh(np.sort(sizes, axis=None)), _TABLE, exact(np.sinh(_TABLE), df[0]))
