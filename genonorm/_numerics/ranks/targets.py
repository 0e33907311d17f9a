"""Fixed target distributions."""

from collections.abc import Callable

import numpy as np
from scipy import special
from scipy.optimize import elementwise


def _bigaussian(levels: np.ndarray) -> np.ndarray:
    def excess(x: np.ndarray, level: np.ndarray) -> np.ndarray:
        return (special.ndtr(x + 3) + special.ndtr(x - 3)) / 2 - level

    normal = special.ndtri(levels)
    return elementwise.find_root(
        excess, (normal - 3, normal + 3), args=(levels,), tolerances={"xatol": 1e-14}
    ).x


_QUANTILE_FUNCTIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "gaussian": special.ndtri,
    "uniform": lambda levels: levels,
    "exponential": lambda levels: -np.log1p(-levels),
    "cauchy": lambda levels: np.tan(np.pi * (levels - 0.5)),
    "bigaussian": _bigaussian,
}

DATA_TARGETS = ("mean", "median")
FIXED_TARGETS = tuple(_QUANTILE_FUNCTIONS)
TARGETS = DATA_TARGETS + FIXED_TARGETS


def fixed_target(name: str, length: int) -> np.ndarray:
    return _QUANTILE_FUNCTIONS[name](np.arange(1, length + 1) / (length + 1))


def standardized(target: np.ndarray) -> np.ndarray:
    centred = target - target.mean()
    return centred / np.sqrt(np.mean(centred**2))


def is_flat(target: np.ndarray) -> bool:
    return bool(np.ptp(target) <= 1e-12 * np.abs(target).max())
