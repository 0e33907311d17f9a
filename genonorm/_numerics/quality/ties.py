"""Whether a batch or a date goes with the classes more than chance would have it."""

from collections.abc import Callable

import numpy as np

_SHUFFLES = 999
_RARE = 0.01
_STRONG = 0.1  # the share of the classes' variance that is explained, beyond what chance explains


def decides(batches: np.ndarray, classes: np.ndarray) -> bool:
    """Whether no batch holds two classes. That says nothing where nearly every sample has a batch of its own."""
    count = batches.max() + 1
    return bool(count <= len(batches) / 2 and len(set(zip(batches, classes, strict=True))) == count)


def tied_as_groups(batches: np.ndarray, classes: np.ndarray) -> bool:
    """Both are codes from 0. The measure is Cramér's V squared."""
    sizes, shares = np.bincount(batches), np.bincount(classes)
    expected = np.outer(sizes, shares).ravel()

    def measure(shuffled: np.ndarray) -> float:
        table = np.bincount(batches * len(shares) + shuffled, minlength=len(expected))
        return float(np.sum(table**2 / expected) - 1) / (min(len(sizes), len(shares)) - 1)

    return _beyond_chance(measure, classes)


def tied_in_order(times: np.ndarray, classes: np.ndarray) -> bool:
    """Whether some class came earlier. The measure is the share of the ranks' variance between the classes."""
    ordered = np.sort(times)
    ranks = np.searchsorted(ordered, times) + np.searchsorted(ordered, times, side="right")
    centred, shares = ranks - ranks.mean(), np.bincount(classes)
    total = centred @ centred
    return _beyond_chance(
        lambda shuffled: np.sum(np.bincount(shuffled, centred) ** 2 / shares) / total, classes
    )


def _beyond_chance(measure: Callable[[np.ndarray], float], classes: np.ndarray) -> bool:
    if (observed := measure(classes)) < _STRONG:
        return False
    rng = np.random.default_rng(0)
    chance = np.array([measure(rng.permutation(classes)) for _ in range(_SHUFFLES)])
    return bool(np.mean(chance >= observed - 1e-12) < _RARE and observed - chance.mean() >= _STRONG)
