"""The lasso on a Gram matrix: minimise w'Hw / 2 - l'w + penalty |w|_1."""

import numpy as np

from ..._support.compilation import compiled, compiled_sums
from ..lapack import cholesky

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
        _step_on_signs(cholesky(block), pull[active] - penalty * np.sign(values), values)
        weights[active] = values


@compiled
def _step_on_signs(lower: np.ndarray, pull: np.ndarray, weights: np.ndarray) -> None:
    """Take Newton's step. Where a weight would change sign, stop at 0, hold it there, and go on.

    The step is H^-1 pull, kept orthogonal to the held weights in the coordinates that L whitens.
    """
    size = len(weights)
    remaining = _forward(lower, pull)
    held, n_held = np.empty((size, size)), 0
    while n_held < size:
        step = _backward(lower, remaining)
        share, blocker = 1.0, -1
        for j in range(size):
            if weights[j] * step[j] < 0 and -weights[j] / step[j] < share:
                share, blocker = -weights[j] / step[j], j
        for j in range(size):
            if weights[j] != 0:
                weights[j] += share * step[j]
        if blocker < 0:
            return
        weights[blocker] = 0.0
        unit = np.zeros(size)
        unit[blocker] = 1.0
        normal = _forward(lower, unit)
        for k in range(n_held):
            _remove(normal, held[k])
        _remove(remaining, normal)
        for j in range(size):
            remaining[j] *= 1 - share
            held[n_held, j] = normal[j]
        n_held += 1


@compiled_sums
def _forward(lower: np.ndarray, vector: np.ndarray) -> np.ndarray:
    out = np.empty(len(vector))
    for i in range(len(vector)):
        total = 0.0
        for j in range(i):
            total += lower[i, j] * out[j]
        out[i] = (vector[i] - total) / lower[i, i]
    return out


@compiled_sums
def _backward(lower: np.ndarray, vector: np.ndarray) -> np.ndarray:
    out = vector.copy()
    for i in range(len(out) - 1, -1, -1):
        value = out[i] = out[i] / lower[i, i]
        row = lower[i]
        for j in range(i):
            out[j] -= row[j] * value
    return out


@compiled_sums
def _remove(vector: np.ndarray, direction: np.ndarray) -> None:
    along, squared = 0.0, 0.0
    for j in range(len(vector)):
        along += vector[j] * direction[j]
        squared += direction[j] ** 2
    for j in range(len(vector)):
        vector[j] -= along / squared * direction[j]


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
            new = np.sign(free) * excess / gram[j, j] if excess > 1e-12 * penalty else 0.0
            if new != weights[j]:
                change, row = new - weights[j], gram[j]
                for k in range(size):
                    pull[k] -= change * row[k]
                weights[j] = new
        breach = 0.0
        for j in range(size):
            off = abs(pull[j] - penalty * np.sign(weights[j])) if weights[j] else abs(pull[j]) - penalty
            breach = max(breach, off)
        if breach <= enough:
            break
    return breach
