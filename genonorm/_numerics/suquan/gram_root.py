"""A square root of a Gram matrix, whose columns are nearly orthogonal."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack, solve_triangular

from ..._support.parallel import spans, thread_each

_LEAST_TO_FACTOR = 500  # samples; with fewer, all the eigenvectors cost little
_LEADING = 48

ToDual = Callable[[np.ndarray], np.ndarray]


def square_root(gram: np.ndarray, dtype: type = np.float64) -> tuple[np.ndarray, ToDual]:
    """S with S S' = `gram`, which is overwritten, and the map from theta to an `a` with gram a = S theta.

    `dtype` is the precision in which the Gram matrix was summed. A large one that is still in float32 gives S so.
    """
    if len(gram) >= _LEAST_TO_FACTOR:
        return _factored_root(gram, 1e-11 if dtype is np.float64 else 1e-6)
    variances, axes = np.linalg.eigh(gram.astype(np.float64, copy=False))
    kept = variances > 1e-13 * variances[-1]
    variances, scores = variances[kept], axes[:, kept] * np.sqrt(variances[kept])
    return scores, lambda theta: scores @ (theta / variances)


def _factored_root(gram: np.ndarray, rounding: float) -> tuple[np.ndarray, ToDual]:
    """A pivoted Cholesky factor, with its leading principal components split off as columns of their own.

    It costs a tenth of the eigenvectors, and preconditions as well: past the first few, the spectrum is flat.
    """
    n, factorize = len(gram), lapack.get_lapack_funcs("pstrf", (gram,))
    factor, pivots, rank, _ = factorize(
        gram.T, lower=True, tol=rounding * gram.diagonal().max(), overwrite_a=True
    )
    lower, pivots = factor[:, :rank], pivots - 1
    for column in range(rank):
        lower[:column, column] = 0
    axes = np.random.default_rng(0).standard_normal((rank, min(_LEADING, rank))).astype(gram.dtype)
    for _ in range(3):
        axes = np.linalg.qr(lower.T @ (lower @ axes))[0]
    leading = lower @ axes
    rotation = np.linalg.eigh(leading.T @ leading)[1]
    axes, leading, count = axes @ rotation, leading @ rotation, len(rotation)
    scores = np.empty((n, count + rank), gram.dtype)

    def fill(rows: slice) -> None:
        scores[pivots[rows], :count] = leading[rows]
        scores[pivots[rows], count:] = lower[rows] - leading[rows] @ axes.T

    thread_each(fill, spans(n, 128))

    def to_dual(theta: np.ndarray) -> np.ndarray:
        whole, dual = theta[count:] + axes @ (theta[:count] - theta[count:] @ axes), np.zeros(n)
        dual[pivots[:rank]] = solve_triangular(lower[:rank].T, whole.astype(lower.dtype), check_finite=False)
        return dual

    return scores, to_dual
