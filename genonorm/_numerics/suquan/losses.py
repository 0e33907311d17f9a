"""The losses of a margin m against a label y of +1 or -1."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit


@dataclass(frozen=True)
class Loss:
    value: Callable[[np.ndarray, np.ndarray], np.ndarray]
    derivatives: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]  # first and second, in m


def _logistic_derivatives(y: np.ndarray, m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    wrong = expit(-y * m)
    return -y * wrong, np.maximum(wrong * (1 - wrong), 1e-12)


LOSSES = {
    "logistic": Loss(lambda y, m: np.logaddexp(0, -y * m), _logistic_derivatives),
    "squared": Loss(lambda y, m: (y - m) ** 2, lambda y, m: (2 * (m - y), np.full(m.shape, 2.0))),
}


def backtrack(
    objective: Callable[..., float], point: list[np.ndarray], step: list[np.ndarray], slope: float
) -> tuple[list[np.ndarray], float]:
    """Move by the longest of 1, 1/2, 1/4, ... steps that lowers `objective(*point)` enough.

    Return the new point, and the objective before the move.
    """
    start = objective(*point)
    for length in 0.5 ** np.arange(40):
        moved = [part + length * change for part, change in zip(point, step, strict=True)]
        if objective(*moved) <= start + 1e-4 * length * min(slope, 0) + 1e-15 * abs(start):
            return moved, start
    return point, start
