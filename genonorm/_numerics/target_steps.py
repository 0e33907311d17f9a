"""SUQUAN's f-steps: the best target for a given classifier. Each returns it and whether it converged."""

import numpy as np
from scipy.optimize import isotonic_regression, minimize
from scipy.sparse.linalg import ArpackError, LinearOperator, svds

from .._threads import thread_each
from .losses import Loss
from .margins import RankOperator
from .nonnegative import nonnegative_ridge

_GAP = 1e-5  # of the loss
_MAX_VERTICES = 300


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


def bounded_step(
    operator: RankOperator, coef: np.ndarray, y: np.ndarray, loss: Loss, start: np.ndarray
) -> tuple[np.ndarray, bool]:
    """The least loss over non-decreasing targets of mean square at most 1, by conditional gradient.

    Each round adds the best vertex, then re-weights all that are in use, which also converges
    when the optimum lies inside the ball.
    """
    n, p = operator.ranks.shape
    vertices, images, weights = start[None], np.empty((0, n)), np.array([0.0, 1.0])
    for _ in range(_MAX_VERTICES):
        image = operator.over_genes(vertices[-1], coef)
        images = np.vstack([images, image - image.mean()])
        weights = _best_mixture(images, vertices @ vertices.T / p, y, loss, weights)
        target, margins = weights[1:] @ vertices, weights[0] + weights[1:] @ images
        slopes = loss.derivatives(y, margins)[0] / n
        gradient = operator.over_both(coef, slopes - slopes.mean())

        vertex = isotonic_regression(-gradient).x
        vertex -= vertex.mean()
        size = np.sqrt(np.mean(vertex**2))
        vertex = vertex / size if size > 1e-13 * np.abs(gradient).max() else np.zeros(p)
        if gradient @ (target - vertex) <= _GAP * loss.value(y, margins).mean() + 1e-13:
            return target, True
        used = weights[1:] > 1e-14
        vertices, images = np.vstack([vertices[used], vertex]), images[used]
        weights = np.r_[weights[0], weights[1:][used], 0.0]
    return target, False


def _best_mixture(
    images: np.ndarray, overlaps: np.ndarray, y: np.ndarray, loss: Loss, start: np.ndarray
) -> np.ndarray:
    """The intercept, then the vertices' non-negative weights, with the mixture inside the unit ball."""
    unit = max(loss.value(y, start[0] + start[1:] @ images).mean(), 1e-12)

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        margins = weights[0] + weights[1:] @ images
        slopes = loss.derivatives(y, margins)[0] / (len(y) * unit)
        return loss.value(y, margins).mean() / unit, np.r_[slopes.sum(), images @ slopes]

    ball = {
        "type": "ineq",
        "fun": lambda weights: 1 - weights[1:] @ overlaps @ weights[1:],
        "jac": lambda weights: np.r_[0.0, -2 * overlaps @ weights[1:]],
    }
    bounds = [(None, None)] + [(0, None)] * len(images)
    options = {"ftol": 1e-15, "maxiter": 200}
    weights = minimize(
        objective, start, jac=True, method="SLSQP", bounds=bounds, constraints=ball, options=options
    ).x
    weights[1:] = np.maximum(weights[1:], 0)
    weights[1:] /= np.sqrt(max(1.0, weights[1:] @ overlaps @ weights[1:]))
    return weights


def smooth_step(
    operator: RankOperator, coef: np.ndarray, y: np.ndarray, loss: Loss, gamma: float, dtype: np.dtype
) -> tuple[np.ndarray, bool]:
    """Minimise loss + gamma |d|^2 over increments d >= 0, with C scaled to a mean squared row norm of 1."""
    design = _increment_design(operator, coef, 1.0, dtype)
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
    operator: RankOperator, coef: np.ndarray, scale: np.ndarray | float, dtype: np.dtype
) -> np.ndarray:
    """C, the reverse cumulative sums of Z centred over samples, with its columns scaled."""
    n, p = operator.ranks.shape
    mean = operator.over_both(coef, np.full(n, 1 / n))
    design = np.empty((n, p - 1), dtype)

    def fill(rows: slice) -> None:
        for sample in range(rows.start, rows.stop):
            design[sample] = scale * np.cumsum((operator.row(sample, coef) - mean)[:0:-1])[::-1]

    thread_each(fill, operator.tasks)
    return design
