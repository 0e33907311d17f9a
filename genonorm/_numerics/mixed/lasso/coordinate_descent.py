"""The lasso on a Gram matrix: minimise w'Hw / 2 - l'w + penalty |w|_1."""

import numpy as np
from scipy.linalg.lapack import dpotrs

from ...._support.compilation import compiled

_SWEEPS_PER_ROUND = 6
_MAX_ROUNDS = 200


def solve_lasso(
    gram: np.ndarray, linear: np.ndarray, penalty: float, start: np.ndarray, tolerance: float
) -> tuple[np.ndarray, float]:
    """Coordinate descent, with an exact solve on the sign pattern whenever it crawls.

    Return w and the largest breach of its optimality conditions, as a share of the penalty.
    """
    weights = start.copy()
    for _ in range(_MAX_ROUNDS):
        pull = linear - gram @ weights
        breach = _descend(gram, pull, weights, penalty, tolerance * penalty) / penalty
        if breach <= tolerance:
            break
        _solve_on_signs(gram, pull, weights, penalty)
    return weights, breach


def _solve_on_signs(gram: np.ndarray, pull: np.ndarray, weights: np.ndarray, penalty: float) -> None:
    active = np.flatnonzero(weights)
    if active.size:
        block = gram.take(active, axis=0).take(active, axis=1)
        block.flat[:: len(block) + 1] *= 1 + 1e-10  # duplicate genes make it singular
        values = weights[active]
        _step_on_signs(np.linalg.cholesky(block).T, pull[active] - penalty * np.sign(values), values)
        weights[active] = values


def _step_on_signs(upper: np.ndarray, pull: np.ndarray, weights: np.ndarray) -> None:
    """Take Newton's step. Where a weight would change sign, stop at 0, hold it there, and go on.

    Holding a weight takes one rank from H^-1, so the rest of the step needs no new factorisation.
    """
    size = len(weights)
    step, removed = dpotrs(upper, pull)[0], np.empty((size, size))
    for n_held in range(size):
        crossing = np.flatnonzero((weights * step < 0) & (np.abs(step) > np.abs(weights)))
        if not crossing.size:
            weights += step
            return
        shares = -weights[crossing] / step[crossing]
        blocker, share = crossing[shares.argmin()], shares.min()
        weights += share * step
        weights[blocker] = 0.0
        column = dpotrs(upper, np.arange(size) == blocker)[0]
        column -= removed[:n_held, blocker] @ removed[:n_held]
        if column[blocker] <= 0:  # lost to rounding
            return
        removed[n_held] = column / np.sqrt(column[blocker])
        step = (1 - share) * (step - column * step[blocker] / column[blocker])
        step[weights == 0] = 0.0


@compiled
def _descend(gram: np.ndarray, pull: np.ndarray, weights: np.ndarray, penalty: float, enough: float) -> float:
    """A few sweeps, keeping `pull` at l - H w. Return the largest breach of the optimality conditions."""
    size, breach = len(weights), 0.0
    for _ in range(_SWEEPS_PER_ROUND):
        for j in range(size):
            if gram[j, j] <= 0:
                continue
            free = pull[j] + gram[j, j] * weights[j]
            # The margin keeps rounding from letting in the twin of an active gene.
            excess = abs(free) - penalty
            new = (excess if free > 0 else -excess) / gram[j, j] if excess > 1e-12 * penalty else 0.0
            if new != weights[j]:
                change = new - weights[j]
                for k in range(size):
                    pull[k] -= change * gram[j, k]
                weights[j] = new
        breach = 0.0
        for j in range(size):
            if weights[j] == 0:
                off = abs(pull[j]) - penalty
            else:
                off = abs(pull[j] - (penalty if weights[j] > 0 else -penalty))
            if off > breach:
                breach = off
        if breach <= enough:
            break
    return breach
