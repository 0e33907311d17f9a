"""Harrell's C: of the pairs whose order of events is known, the share in which the earlier scores higher."""

from dataclasses import dataclass

import numpy as np

from ..._support.parallel import spans
from ..auc import logit_interval


@dataclass(frozen=True)
class Concordance:
    value: float  # NaN without a pair
    se: float  # by the infinitesimal jackknife
    n_pairs: int

    @property
    def interval(self) -> tuple[float, float]:
        """95%, on the logit scale. A perfect order shows no variance, and gets none."""
        return logit_interval(self.value, self.se) if 0 < self.value < 1 and self.se > 0 else (np.nan, np.nan)


def concordance(
    times: np.ndarray, events: np.ndarray, scores: np.ndarray, strata: np.ndarray | None = None
) -> Concordance:
    """Pairs lie within a stratum. Tied scores count half, and a sample censored at an event's time outlived it."""
    agreeing, pairs = np.zeros((2, len(times)))
    happened = np.flatnonzero(events)
    for part in spans(len(happened), 256):
        first = happened[part, None]
        known = (times > times[first]) | ((times == times[first]) & ~events)
        if strata is not None:
            known &= strata == strata[first]
        for total, each in ((pairs, known), (agreeing, known * (1 + np.sign(scores[first] - scores)) / 2)):
            total += each.sum(axis=0)
            total[happened[part]] += each.sum(axis=1)
    if not (n_pairs := int(pairs.sum() / 2)):
        return Concordance(np.nan, np.nan, 0)
    value = agreeing.sum() / pairs.sum()
    return Concordance(float(value), float(np.linalg.norm(agreeing - value * pairs) / n_pairs), n_pairs)
