"""Fitting a signature on some of a cohort's samples, from ranks that are computed once for every fold."""

import numpy as np

from ..._support.compilation import compiled
from ..._support.parallel import row_spans
from ..ranks.ranking import Ranks, quantile_ranks
from ..ranks.targets import DATA_TARGETS, fixed_target, is_flat, standardized
from ..scales import looks_linear
from ..suquan.losses import LOSSES
from ..suquan.nonnegative import nonnegative_ridge
from .labels import Classes
from .normalized import Normalized, by_study
from .ridge import Ridge
from .scoring import Rule

_RUNS = 64
_GAMMA = 0.03  # as in SUQUAN's anchored step
_MANY_SAMPLES = 500  # from here, no fold's median quantiles differ noticeably from those of all samples


class Training:
    """A cohort, and what its folds share. In a large one, that is the starting target and its Gram matrix."""

    def __init__(
        self,
        values: np.ndarray,
        ranks: Ranks | None,
        quantiles: np.ndarray,
        labels: Classes,
        normalization: str,
    ) -> None:
        """`quantiles` has each sample's values at the `quantile_ranks`."""
        self.values, self.ranks, self.labels, self.normalization = values, ranks, labels, normalization
        self.quantiles, (n, p) = quantiles.astype(np.float64, copy=False), values.shape
        self.typical = np.array(
            [np.median(self.quantiles[rows], axis=0) for rows in by_study(labels.studies)]
        )
        self._shared = None
        if _MANY_SAMPLES <= n <= p and not labels.studies.any() and ranks is not None and ranks.complete:
            start = self._start(np.arange(n), labels.studies)
            self._shared = start, Normalized(ranks, start, labels.studies).gram()

    @property
    def looks_linear(self) -> bool:
        return any(map(looks_linear, self.typical))

    def fit(self, rows: np.ndarray, alpha: float | None, seed: int) -> tuple[Rule, float, bool]:
        """The rule, its penalty, and whether it converged.

        All that depends on a label comes from these rows, as do the studies' means and sds.
        """
        labels, everyone = self.labels.take(rows), len(rows) == len(self.values)
        source = (self.values if self.ranks is None else self.ranks)[slice(None) if everyone else rows]
        if self._shared is None:
            target, gram = self._start(rows, labels.studies), None
        else:
            target, gram = self._shared[0], self._shared[1][np.ix_(rows, rows)]
            gram -= gram.mean(axis=0, dtype=np.float64).astype(gram.dtype)
            gram -= gram.mean(axis=1, keepdims=True)
        ridge = Ridge(Normalized(source, target, labels.studies), labels, gram)
        alpha = ridge.best_alpha(seed) if alpha is None else alpha
        coef, intercept, spread, converged = ridge.solve(alpha)
        if self.normalization == "suquan" and isinstance(source, Ranks) and coef.any():
            means = ridge.values.means
            del ridge, gram
            target, learned = _learned_target(source, coef, means, labels, target)
            ridge = Ridge(Normalized(source, target, labels.studies), labels)
            coef, intercept, spread, refitted = ridge.solve(alpha)
            converged = converged and learned and refitted
        return Rule(target, coef, intercept, *ridge.values.moments(), spread), alpha, converged

    def held_out_margins(self, rule: Rule, rows: np.ndarray) -> np.ndarray:
        """A study that is left out is aligned, as a new one would be."""
        if self.labels.studies.any():
            return rule.aligned_margins(self._normalized(rule, rows))
        parts = row_spans((len(rows), len(rule.coef)))
        return np.concatenate([rule.margins(self._normalized(rule, rows[part])) for part in parts])

    def _normalized(self, rule: Rule, rows: np.ndarray) -> np.ndarray:
        if self.ranks is not None and (ranks := self.ranks[rows]).complete:
            return ranks.gather(rule.target)
        return rule.normalized(self.values[rows])

    def _start(self, rows: np.ndarray, studies: np.ndarray) -> np.ndarray:
        p = self.values.shape[1]
        if self.ranks is None:
            return np.zeros(0)
        if self.normalization not in ("suquan", *DATA_TARGETS):
            return standardized(fixed_target(self.normalization, p))
        statistic = np.mean if self.normalization == "mean" else np.median
        targets = [statistic(self.quantiles[rows[part]], axis=0) for part in by_study(studies)]
        shapes = [standardized(target) for target in targets if not is_flat(target)]
        if not shapes:
            return standardized(fixed_target("gaussian", p))
        return standardized(np.interp(np.arange(p), quantile_ranks(p), np.mean(shapes, axis=0)))


def _learned_target(
    ranks: Ranks, coef: np.ndarray, means: np.ndarray, labels: Classes, start: np.ndarray
) -> tuple[np.ndarray, bool]:
    """SUQUAN's anchored step with one stretch for each of `_RUNS` equal parts of the start's range.

    Each study and batch is centred by itself, so that the target cannot earn anything by telling them apart.
    """
    position, gaps = ((each - start[0]) / (start[-1] - start[0]) * _RUNS for each in (start, means))
    at_knots = np.zeros((len(labels.y), _RUNS + 2))
    for part in row_spans(ranks.shape):
        _add_at_knots(ranks[part].gather(position, np.float32), gaps, coef, at_knots[part])
    design = np.cumsum(at_knots[:, _RUNS:0:-1], axis=1)[:, ::-1].copy()  # the margin is design @ stretches
    for rows in by_study(labels.studies) + ([] if labels.batches is None else by_study(labels.batches)):
        design[rows] -= design[rows].mean(axis=0)
    if (spread := design.sum(axis=1).std()) == 0:
        return start, True
    anchor = np.full(_RUNS, _RUNS**-0.5)
    solution, converged = nonnegative_ridge(
        design / (spread * anchor), labels.y, LOSSES["logistic"], _GAMMA, anchor
    )
    target = np.interp(position, np.arange(_RUNS + 1), np.r_[0.0, np.cumsum(solution)])
    return (start if is_flat(target) else standardized(target)), converged


@compiled
def _add_at_knots(positions: np.ndarray, gaps: np.ndarray, coef: np.ndarray, out: np.ndarray) -> None:
    """Share each gene's coefficient between the knots on either side of it. A missing one stands at `gaps`."""
    for i in range(len(out)):
        for j in range(len(coef)):
            position = gaps[j] if np.isnan(positions[i, j]) else positions[i, j]
            below = np.uint32(min(max(position, 0.0), _RUNS))
            above = (position - below) * coef[j]
            out[i, below] += coef[j] - above
            out[i, below + np.uint32(1)] += above
