"""Who is at risk at each event, with Efron's rule for ties, and the partial likelihood that follows from it.

Samples are ordered by stratum, latest time first and events last. So a risk set is a run from its stratum's start.
"""

from typing import NamedTuple

import numpy as np

from ..._support.compilation import compiled

_SAME_TIME = 1.5e-8  # of the mean time: closer times differ only by rounding


class RiskSets(NamedTuple):
    opens: np.ndarray  # for each sample, whether it is the first of its stratum
    events: np.ndarray  # the positions of the samples that had the event; the rest is for each of those
    first: np.ndarray  # of the events at the same time
    last: np.ndarray  # of those events, and so of the risk set
    gone: np.ndarray  # the share of those events that has left the risk set


@compiled
def risk_sets(moments: np.ndarray, events: np.ndarray, strata: np.ndarray) -> RiskSets:
    n, count = len(events), 0
    for i in range(n):
        count += events[i]
    opens, gone = np.empty(n, np.bool_), np.empty(count)
    at, first, last = np.empty(count, np.uint32), np.empty(count, np.uint32), np.empty(count, np.uint32)
    done = tied = 0
    for i in range(n):
        opens[i] = i == 0 or strata[i] != strata[i - 1]
        tied += events[i]
        if i == n - 1 or moments[i + 1] != moments[i]:
            for j in range(tied):
                at[done], first[done], last[done], gone[done] = i - j, i - tied + 1, i, j / tied
                done += 1
            tied = 0
    return RiskSets(opens, at, first, last, gone)


@compiled
def risk_sums(values: np.ndarray, sets: RiskSets, out: np.ndarray) -> None:
    """Each event's sum of `values` over its risk set. `values` become their running sums."""
    total = 0.0
    for i in range(len(values)):
        total = values[i] + (0.0 if sets.opens[i] else total)
        values[i] = total
    for e in range(len(out)):
        before = 0.0 if sets.opens[sets.first[e]] else values[sets.first[e] - 1]
        out[e] = values[sets.last[e]] - sets.gone[e] * (values[sets.last[e]] - before)


@compiled
def partial_likelihood(
    margins: np.ndarray, sets: RiskSets, risks: np.ndarray, sizes: np.ndarray, expected: np.ndarray
) -> float:
    """Its log. Fills in each sample's relative risk and expected events, and the size of each risk set."""
    n, top, total = len(margins), margins[0], 0.0
    for i in range(n):
        top = max(top, margins[i])
    for i in range(n):
        risks[i] = expected[i] = np.exp(margins[i] - top)
    risk_sums(expected, sets, sizes)
    for i in range(n):
        expected[i] = 0.0
    for e in range(len(sizes)):
        total += margins[sets.events[e]] - top - np.log(sizes[e])
        expected[sets.last[e]] += (1 - sets.gone[e]) / sizes[e]
        if not sets.opens[sets.first[e]]:
            expected[sets.first[e] - 1] += sets.gone[e] / sizes[e]
    hazard = 0.0
    for i in range(n - 1, -1, -1):
        hazard += expected[i]
        expected[i] = hazard * risks[i]
        hazard = 0.0 if sets.opens[i] else hazard
    return total


class Likelihood:
    """The partial likelihood of some samples, as a function of their margins."""

    def __init__(self, times: np.ndarray, events: np.ndarray, strata: np.ndarray) -> None:
        distinct, codes = np.unique(times, return_inverse=True)
        steps = np.cumsum(np.diff(distinct, prepend=distinct[0]) > _SAME_TIME * np.abs(distinct).mean())
        moments = strata.astype(np.int64) * len(distinct) - steps[codes]  # a number for each stratum's times
        self.order = np.lexsort((events, moments))
        self.follow_up = [each[self.order].astype(np.int64) for each in (moments, events, strata)]
        self.sets = risk_sets(*self.follow_up)

    def __call__(self, margins: np.ndarray) -> tuple[float, np.ndarray]:
        """Its log, and each sample's expected events."""
        risks, ordered, expected = np.empty((3, len(margins)))
        sizes = np.empty(len(self.sets.events))
        value = partial_likelihood(margins[self.order].astype(np.float64), self.sets, risks, sizes, ordered)
        expected[self.order] = ordered
        return (value if np.isfinite(value) else -np.inf), expected
