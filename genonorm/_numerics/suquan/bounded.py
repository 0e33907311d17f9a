"""The f-step of SUQUAN's "bnd" method."""

from functools import cache

import numpy as np
from scipy.optimize import brentq, isotonic_regression, nnls

from .losses import Loss, backtrack
from .rank_operator import RankOperator

_RELATIVE_GAP, _ABSOLUTE_GAP = 1e-5, 1e-9
_PERFECT_FIT = 1e-7  # no loss is negative, so the loss itself bounds the gap
_MAX_VERTICES = 300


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
        value = loss.value(y, margins).mean()
        if value <= _PERFECT_FIT or gradient @ (target - vertex) <= _RELATIVE_GAP * value + _ABSOLUTE_GAP:
            return target, True
        used = weights[1:] > 1e-14
        vertices, images = np.vstack([vertices[used], vertex]), images[used]
        weights = np.r_[weights[0], weights[1:][used], 0.0]
    return target, False


def _best_mixture(
    images: np.ndarray, overlaps: np.ndarray, y: np.ndarray, loss: Loss, weights: np.ndarray
) -> np.ndarray:
    """The intercept, then the vertices' non-negative weights, with the mixture inside the unit ball."""
    sizes, axes = np.linalg.eigh(overlaps)
    root = (axes * np.sqrt(np.maximum(sizes, 0))).T
    design = np.column_stack([np.ones(len(y)), images.T])
    for _ in range(50):
        margins = design @ weights
        first, second = loss.derivatives(y, margins)
        # Newton's quadratic model as a triangular least-squares system, whose first row holds the intercept.
        rows = np.sqrt(second)[:, None] * np.column_stack([design, margins - first / second])
        system = np.asarray(np.linalg.qr(rows, "r"))
        mixture = _least_squares_in_ball(system[1:, 1:-1], system[1:, -1], root)
        step = np.r_[(system[0, -1] - system[0, 1:-1] @ mixture) / system[0, 0], mixture] - weights
        slope = first @ design @ step
        (weights,), value = backtrack(
            lambda trial: loss.value(y, design @ trial).sum(), [weights], [step], slope
        )
        if -slope <= 1e-8 * value:
            break
    return weights


def _least_squares_in_ball(matrix: np.ndarray, response: np.ndarray, root: np.ndarray) -> np.ndarray:
    """Minimise |matrix c - response| over c >= 0 with |root c| <= 1, by searching for the ball's multiplier."""
    unit, padded = np.linalg.norm(matrix), np.r_[response, np.zeros(len(root))]

    @cache
    def solution(log_multiplier: float) -> np.ndarray:
        return nnls(
            np.vstack([matrix, unit * np.exp(log_multiplier) * root]), padded, maxiter=100 * len(root)
        )[0]

    def excess(log_multiplier: float) -> float:
        return float(np.log(np.linalg.norm(root @ solution(log_multiplier)) + 1e-300))

    mixture = solution(-20 if excess(-20) <= 0 else brentq(excess, -20, 30, xtol=1e-9))
    return mixture / max(1.0, float(np.linalg.norm(root @ mixture)))
