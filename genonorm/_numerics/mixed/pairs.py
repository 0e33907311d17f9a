"""The linear kinship as a comparison within pairs sees it."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .covariance import Covariance, Dense, LowRank
from .kinships import LinearKinship
from .once import once


def within(pairs: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each row less the mean of its pair's rows."""
    n = len(pairs)
    means = sparse.csr_array((1 / np.bincount(pairs)[pairs], (pairs, np.arange(n)))) @ values
    return np.asarray(values - means[pairs])


@dataclass(frozen=True)
class KinshipWithinPairs(LinearKinship):
    """G without the pairs' means, so that its leading axes are not spent on what the pairs already explain."""

    whole: LinearKinship
    pairs: np.ndarray

    @once
    def covariance(self) -> Covariance:
        whole = self.whole.covariance
        if isinstance(whole, LowRank):
            return LowRank(within(self.pairs, whole.factor))
        return Dense(within(self.pairs, within(self.pairs, whole.matrix).T))
