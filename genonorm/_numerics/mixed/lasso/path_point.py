"""One point of the path: the optimum at a given penalty, among the candidate genes."""

from dataclasses import dataclass, field, replace

import numpy as np

from ..ep.large_cohorts import AnchoredSolver, Estimate
from ..ep.propagation import TOLERANCE, Posterior, Problem, propagate
from ..kinship.cross_covariance import Cross, unexplained
from .working_set import Candidates, KeptLassoStep, LassoStep


@dataclass(frozen=True)
class Point:
    """By default, the one at w = 0."""

    cavity: np.ndarray
    dual: np.ndarray
    converged: bool
    fixed: np.ndarray  # b
    new_variances: np.ndarray | float = 0.0  # of the correlated noise of the cross's samples
    exact: Posterior | None = None  # only at full precision: it can hold an n x n matrix
    alpha: float = 1.0  # the penalty, as a share of lambda_max
    genes: np.ndarray = field(default_factory=lambda: np.empty(0, int))  # those with a weight, sorted
    weights: np.ndarray = field(default_factory=lambda: np.empty(0))

    @classmethod
    def of(cls, posterior: Posterior) -> "Point":
        return cls(posterior.cavity, posterior.dual, posterior.converged, posterior.fixed, exact=posterior)

    @property
    def posterior(self) -> Posterior:
        assert self.exact is not None, "Only a point at full precision keeps its posterior."
        return self.exact

    def at(self, alpha: float, genes: np.ndarray, weights: np.ndarray) -> "Point":
        return replace(self, alpha=alpha, genes=genes[weights != 0], weights=weights[weights != 0])

    def weights_of(self, genes: np.ndarray) -> np.ndarray:
        """For sorted genes, which include its own."""
        weights = np.zeros(len(genes))
        weights[np.searchsorted(genes, self.genes)] = self.weights
        return weights


def stacked_weights(points: list[Point]) -> tuple[np.ndarray, np.ndarray]:
    """The genes that ever have a weight, and a row of their weights for each point."""
    genes = np.unique(np.concatenate([point.genes for point in points]))
    return genes, np.array([point.weights_of(genes) for point in points])


class PointSolver:
    """Small cohorts take exact sweeps. Large ones take anchored updates, and sweeps only to finish."""

    def __init__(self, problem: Problem, tolerance: float, cross: Cross | None = None) -> None:
        self.problem, self.tolerance, self._cross = problem, tolerance, cross
        self._precise = tolerance <= TOLERANCE
        self._forget()

    def _forget(self) -> None:
        tolerance = self.tolerance / 10 if self._precise else self.tolerance
        self._anchored = AnchoredSolver(self.problem, tolerance, self._cross)
        self._step = KeptLassoStep(tolerance)

    @property
    def working_set(self) -> np.ndarray:
        return self._step.genes

    def null(self, cavity: np.ndarray | None) -> Point:
        """At w = 0. It sets lambda_max, and so the whole path, and is solved ten times as closely."""
        if self.problem.is_large and cavity is not None:
            estimate = self._anchored.solve(cavity, share=0.1)
            if estimate.converged:
                return self._estimated(estimate, np.zeros(len(estimate.dual)))
        return self._swept(propagate(self.problem, tolerance=self.tolerance / 10))

    def solve(self, start: Point, penalty: float, candidates: Candidates) -> Point:
        if self.problem.is_large:
            point = self._solve_anchored(start, penalty, candidates)
            if point.converged and not self._precise:
                return point
            start = point if point.converged else start
            self._forget()
        weights = start.weights_of(candidates.genes)
        step = LassoStep(candidates.columns, penalty, weights, start.dual, self.tolerance)
        point = self._swept(propagate(self.problem, step, start.cavity, self.tolerance))
        return point.at(start.alpha, candidates.genes, weights)

    def _solve_anchored(self, start: Point, penalty: float, candidates: Candidates) -> Point:
        weights, step = start.weights_of(candidates.genes), self._step
        step.begin(candidates, penalty, weights, start.dual)
        estimate = self._anchored.solve(start.cavity, step)
        while estimate.converged and step.admit(estimate.dual, 1 + step.tolerance):
            estimate = self._anchored.solve(estimate.cavity, step)
        chosen = np.flatnonzero(weights)
        margins = weights[chosen].astype(candidates.columns.dtype) @ candidates.columns[chosen]
        return self._estimated(estimate, margins).at(start.alpha, candidates.genes, weights)

    def _estimated(self, estimate: Estimate, margins: np.ndarray) -> Point:
        fixed, variances = self._anchored.forecast(estimate, margins)
        return Point(estimate.cavity, estimate.dual, estimate.converged, fixed, variances)

    def _swept(self, posterior: Posterior) -> Point:
        variances = 0.0 if self._cross is None else unexplained(self._cross, posterior.projection.whitening)
        return replace(
            Point.of(posterior), new_variances=variances, exact=posterior if self._precise else None
        )
