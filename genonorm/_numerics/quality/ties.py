"""Whether a batch or a date goes with the outcome more than chance would have it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from ..linear.model import orthonormal


@dataclass(frozen=True)
class Tie:
    share: float  # of the outcome's variance, beyond what chance explains
    pvalue: float


def tie(outcome: np.ndarray, batch: np.ndarray, known: np.ndarray) -> Tie:
    """Each is a matrix with a row for each sample, and `known` holds the intercept. Entries are about 1 in size.

    The statistic is Pillai's trace of what `known` leaves. For classes and batches alone it is Pearson's chi-square.
    """
    fixed = orthonormal(known)
    left, right = (orthonormal(columns - fixed @ (fixed.T @ columns)) for columns in (outcome, batch))
    df, free = left.shape[1] * right.shape[1], len(known) - fixed.shape[1]
    if df == 0:
        return Tie(0.0, 1.0)
    trace = float(np.sum((left.T @ right) ** 2))
    return Tie((trace - df / free) / min(left.shape[1], right.shape[1]), float(chdtrc(df, free * trace)))


def rank(*columns: np.ndarray) -> int:
    return int(orthonormal(np.hstack(columns)).shape[1])
