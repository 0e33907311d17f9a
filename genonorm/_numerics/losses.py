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


def backtrack(objective: Callable[[float], float], start: float, slope: float) -> float:
    """The longest step among 1, 1/2, 1/4, ... that lowers the objective enough, or 0."""
    for halvings in range(40):
        step = 0.5**halvings
        if objective(step) <= start + 1e-4 * step * slope + 1e-15 * abs(start):
            return step
    return 0.0
