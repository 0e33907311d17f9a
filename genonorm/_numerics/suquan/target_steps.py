"""SUQUAN's f-steps: the best target for a given classifier. Each returns it and whether it converged."""

import numpy as np
from scipy.sparse.linalg import ArpackError, LinearOperator, svds

from ..._support.compilation import compiled
from ..._support.parallel import thread_each
from ..gram import gram_type
from .losses import Loss
from .nonnegative import nonnegative_ridge
from .rank_operator import RankOperator

_SMALL = 2_000_000  # values: float32 would save little memory


def svd_step(operator: RankOperator, y: np.ndarray) -> tuple[np.ndarray, bool]:
    """The first right singular vector of M = sum c_i Pi_i."""
    p = operator.ranks.shape[1]
    # With c = y, unequal classes would let the constant vector dominate M.
    contrast = np.where(y > 0, 1 / np.sum(y > 0), -1 / np.sum(y < 0))
    rising = np.linspace(-1, 1, p)
    start = rising + np.cos(np.arange(p))
    if np.abs(operator.over_samples(start, contrast)).max() < 1e-12:
        return np.zeros(p), True
    matrix = LinearOperator(
        (p, p),
        matvec=lambda target: operator.over_samples(target.ravel(), contrast),
        rmatvec=lambda coef: operator.over_both(coef.ravel(), contrast),
        dtype=np.float64,
    )
    try:
        target = svds(matrix, k=1, v0=start, tol=1e-6, return_singular_vectors="vh")[2][0]
    except ArpackError:
        return np.zeros(p), False
    return (target if target @ rising >= 0 else -target), True


def smooth_step(
    operator: RankOperator, coef: np.ndarray, y: np.ndarray, loss: Loss, gamma: float, dtype: np.dtype
) -> tuple[np.ndarray, bool]:
    """Minimise loss + gamma |d|^2 over increments d >= 0, with C scaled to a mean squared row norm of 1."""
    design = _increment_design(operator, coef, np.ones(len(coef) - 1), dtype)
    size = np.sqrt(np.mean([np.square(row, dtype=np.float64).sum() for row in design]))
    if size == 0:
        return np.zeros(len(coef)), True
    design /= size
    increments, converged = nonnegative_ridge(design, y, loss, gamma, np.zeros(design.shape[1]))
    return np.r_[0.0, np.cumsum(increments)], converged


def anchored_step(
    operator: RankOperator,
    coef: np.ndarray,
    y: np.ndarray,
    loss: Loss,
    gamma: float,
    start: np.ndarray,
    dtype: np.dtype,
) -> tuple[np.ndarray, bool]:
    """Minimise loss + gamma sum q (u - 1)^2 over u >= 0, with d = d0 u and the start's margins at sd 1.

    In v = sqrt(q) u this is a non-negative ridge that shrinks towards sqrt(q).
    """
    spread = operator.over_genes(start, coef).std()
    if spread == 0:
        return np.zeros(len(coef)), True
    steps = np.maximum(np.diff(start), 0)
    per_unit = np.sqrt(steps * steps.sum())  # d0 / sqrt(q)
    design = _increment_design(operator, coef, per_unit / spread, dtype)
    solution, converged = nonnegative_ridge(design, y, loss, gamma, np.sqrt(steps / steps.sum()))
    return np.r_[0.0, np.cumsum(per_unit * solution)], converged


def _increment_design(
    operator: RankOperator, coef: np.ndarray, scale: np.ndarray, dtype: np.dtype
) -> np.ndarray:
    """C, the reverse cumulative sums of Z centred over samples, with its columns scaled."""
    n, p = operator.ranks.shape
    mean = operator.over_both(coef, np.full(n, 1 / n))
    design = np.empty((n, p - 1), np.float64 if n * p <= _SMALL else min(dtype, np.dtype(gram_type(n))))

    def fill(rows: slice) -> None:
        for sample in range(rows.start, rows.stop):
            _sum_from_the_top(operator.row(sample, coef), mean, scale, design[sample])

    thread_each(fill, operator.tasks)
    return design


@compiled
def _sum_from_the_top(halves: np.ndarray, mean: np.ndarray, scale: np.ndarray, out: np.ndarray) -> None:
    """`halves` is indexed by doubled rank, and an odd entry is shared between the ranks on either side."""
    total = 0.0
    for k in range(len(out), 0, -1):
        total += halves[2 * k] + (halves[2 * k - 1] + halves[2 * k + 1]) / 2 - mean[k]
        out[k - 1] = scale[k - 1] * total
