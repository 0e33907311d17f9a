"""Telling the scale of expression values from one sample, or from a typical one."""

import numpy as np

_ABOVE_ANY_LOG = 64  # no measurement reaches 2 to this power


def looks_linear(values: np.ndarray) -> bool:
    """Whether these are intensities, counts or TPM, with their long upper tail, and not logarithms."""
    if not _has_upper_tail(values):
        return False
    middle, high = np.quantile(values, (0.5, 0.99))
    return bool(high > 100 or (values.max() > _ABOVE_ANY_LOG and values.min() >= 0 and high > 4 * middle))


def looks_like_proportions(values: np.ndarray) -> bool:
    """Whether these are shares of a sample's total, as fractions or percentages."""
    is_share = values.max() <= 1 or abs(values.sum() - 100) < 1
    return bool(is_share and values.min() >= 0 and _has_upper_tail(values, skewness=2))


def log_floor(values: np.ndarray) -> float:
    """1, unless that would flatten most of the values: then one part in a million of their total."""
    positive = values[values > 0]
    if positive.size == 0 or np.quantile(positive, 0.75) >= 1:
        return 1.0
    return min(1.0, 10.0 ** round(np.log10(positive.sum()) - 6))


def are_whole_and_not_negative(values: np.ndarray) -> bool:
    return all(row.min() >= 0 and np.array_equal(row, row.round()) for row in values)


def _has_upper_tail(values: np.ndarray, skewness: float = 1) -> bool:
    centred = values - values.mean()
    return bool(np.mean(centred**3) > skewness * np.mean(centred**2) ** 1.5 > 0)
