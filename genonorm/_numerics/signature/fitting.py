"""Fitting a signature on some of a cohort's samples, from ranks that are computed once for every fold."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..ranks.ranking import Ranks, order_statistics
from ..ranks.targets import DATA_TARGETS, fixed_target, is_flat, standardized
from ..scales import looks_linear
from ..suquan.losses import LOSSES
from ..suquan.margins import RankOperator
from ..suquan.nonnegative import nonnegative_ridge
from .classifier import Classifier, balanced_weights
from .scoring import Rule, centre, floored_sd

_QUANTILES = 2049  # a target from the data is taken at this many ranks, and is linear between them
_RUNS = 64
_GAMMA = 0.03  # as in SUQUAN's anchored step


@dataclass(frozen=True)
class Fit:
    rule: Rule
    alpha: float
    converged: bool


class Training:
    """Samples with labels of +1 or -1, numbered studies, and groups that no fold may split."""

    def __init__(
        self,
        values: np.ndarray,
        ranks: Ranks | None,
        y: np.ndarray,
        studies: np.ndarray,
        groups: np.ndarray | None,
    ) -> None:
        self.values, self.ranks, self.y, self.studies, self.groups = values, ranks, y, studies, groups
        p = values.shape[1]
        self.grid = np.linspace(0, p - 1, min(p, _QUANTILES)).round().astype(int)
        self.quantiles = order_statistics(values)[:, self.grid].astype(np.float64)

    @property
    def looks_linear(self) -> bool:
        return any(looks_linear(np.median(self.quantiles[rows], axis=0)) for rows in _by_study(self.studies))

    def fit(self, rows: np.ndarray, normalization: str, alpha: float | None, seed: int) -> Fit:
        """The target, the studies' means and sds, the penalty and the weights all come from these rows."""
        y, studies = self.y[rows], np.unique(self.studies[rows], return_inverse=True)[1]
        weights, ranks = balanced_weights(y, studies), None if self.ranks is None else self.ranks[rows]

        def prepared(target: np.ndarray) -> tuple[Classifier, np.ndarray, np.ndarray]:
            values = self.values[rows] if ranks is None else ranks.gather(target, np.float32)
            means, scales = pool(values, studies)
            return Classifier(values, y, weights), means, scales

        target = np.zeros(0) if ranks is None else self._start(rows, studies, normalization)
        classifier, means, scales = prepared(target)
        if alpha is None:
            alpha = classifier.best_alpha(seed, None if self.groups is None else self.groups[rows])
        coef, intercept, converged = classifier.solve(alpha)
        if normalization == "suquan" and ranks is not None and coef.any():
            target, solved = _learned_target(ranks, coef, y, studies, target)
            classifier, means, scales = prepared(target)
            coef, intercept, again = classifier.solve(alpha)
            converged = converged and solved and again
        spread = float(np.std(classifier.centred @ coef.astype(classifier.centred.dtype)))
        return Fit(Rule(target, coef, intercept, means, scales, spread), alpha, converged)

    def held_out_margins(self, rule: Rule, rows: np.ndarray, *, align: bool) -> np.ndarray:
        values = self.values[rows]
        if self.ranks is not None:
            ranks = self.ranks[rows]
            values = ranks.gather(rule.target) if ranks.complete else rule.normalized(values)
        return rule.aligned_margins(values) if align else rule.margins(values)

    def _start(self, rows: np.ndarray, studies: np.ndarray, normalization: str) -> np.ndarray:
        p = self.values.shape[1]
        if normalization not in ("suquan", *DATA_TARGETS):
            return standardized(fixed_target(normalization, p))
        statistic = np.mean if normalization == "mean" else np.median
        targets = [statistic(self.quantiles[rows[part]], axis=0) for part in _by_study(studies)]
        shapes = [standardized(target) for target in targets if not is_flat(target)]
        if not shapes:
            return standardized(fixed_target("gaussian", p))
        return standardized(np.interp(np.arange(p), self.grid, np.mean(shapes, axis=0)))


def _by_study(studies: np.ndarray) -> list[np.ndarray]:
    return [np.flatnonzero(studies == study) for study in np.unique(studies)]


def pool(values: np.ndarray, studies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centre in place, and give each gene the same sd in every study. Return the studies' average mean and sd."""
    if not studies.any():
        means, variances = centre(values)
        return np.nan_to_num(means), floored_sd(variances)
    parts, moments = _by_study(studies), []
    for rows in parts:
        block = values[rows]
        means, variances = centre(block)
        moments.append((means, floored_sd(variances)))
        values[rows] = block / moments[-1][1]
    means, scales = np.array(moments).transpose(1, 0, 2)
    values *= scales.mean(axis=0)
    return np.nansum(means, axis=0) / np.maximum(np.isfinite(means).sum(axis=0), 1), scales.mean(axis=0)


def _learned_target(
    ranks: Ranks, coef: np.ndarray, y: np.ndarray, studies: np.ndarray, start: np.ndarray
) -> tuple[np.ndarray, bool]:
    """SUQUAN's anchored step with one stretch for each of `_RUNS` equal parts of the start's range.

    Each study is centred by itself, so that the target cannot earn anything by telling the studies apart.
    """
    p, position = len(start), (start - start[0]) / (start[-1] - start[0]) * _RUNS
    below = np.minimum(position.astype(int), _RUNS - 1)
    shares = np.c_[1 - (position - below), position - below].ravel()
    knots = sparse.csr_array(
        (shares, np.c_[below, below + 1].ravel(), 2 * np.arange(p + 1)), shape=(p, _RUNS + 1)
    )
    operator, to_knots = RankOperator(ranks), knots.T.tocsr()
    at_knots = np.array([to_knots @ operator.row(sample, coef) for sample in range(len(y))])
    design = np.cumsum(at_knots[:, :0:-1], axis=1)[:, ::-1].copy()  # the margin is design @ stretches
    for rows in _by_study(studies):
        design[rows] -= design[rows].mean(axis=0)
    if (spread := design.sum(axis=1).std()) == 0:
        return start, True
    anchor = np.full(_RUNS, _RUNS**-0.5)
    solution, converged = nonnegative_ridge(design / (spread * anchor), y, LOSSES["logistic"], _GAMMA, anchor)
    target = knots @ np.r_[0.0, np.cumsum(solution)]
    return (start if is_flat(target) else standardized(target)), converged
