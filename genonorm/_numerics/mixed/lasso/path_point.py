"""One point of the path: the optimum at a given penalty, among the candidate genes."""

from dataclasses import dataclass, replace

import numpy as np

from ..ep.large_cohorts import AnchoredSolver
from ..ep.propagation import TOLERANCE, Posterior, Problem, propagate
from ..kinship.cross_covariance import Cross, unexplained
from .working_set import KeptLassoStep, LassoStep


@dataclass(frozen=True)
class Solution:
    alpha: float  # the penalty, as a share of lambda_max
    genes: np.ndarray  # those with a weight, sorted
    weights: np.ndarray
    cavity: np.ndarray
    dual: np.ndarray
    converged: bool


@dataclass(frozen=True)
class Point:
    solution: Solution
    fixed: np.ndarray  # b
    new_variances: np.ndarray | float  # of the correlated noise of the cross's samples
    posterior: Posterior | None = None  # only at full precision: it can hold an n x n matrix


@dataclass(frozen=True)
class Candidates:
    genes: np.ndarray  # sorted
    columns: np.ndarray  # a row for each


def without_genes(posterior: Posterior) -> Solution:
    return Solution(1.0, np.empty(0, int), np.empty(0), posterior.cavity, posterior.dual, posterior.converged)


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
                solution = Solution(1.0, np.empty(0, int), np.empty(0), estimate.cavity, estimate.dual, True)
                return Point(solution, *self._anchored.forecast(estimate, np.zeros(len(estimate.dual))))
        posterior = propagate(self.problem, tolerance=self.tolerance / 10)
        return self._point(without_genes(posterior), posterior)

    def solve(self, start: Solution, penalty: float, candidates: Candidates) -> Point:
        if self.problem.is_large:
            point = self._solve_anchored(start, penalty, candidates)
            if point.solution.converged and not self._precise:
                return point
            start = point.solution if point.solution.converged else start
            self._forget()
        weights = _spread(start, candidates)
        step = LassoStep(candidates.columns, penalty, weights, start.dual, self.tolerance)
        posterior = propagate(self.problem, step, start.cavity, self.tolerance)
        return self._point(
            _gathered(replace(without_genes(posterior), alpha=start.alpha), weights, candidates), posterior
        )

    def _solve_anchored(self, start: Solution, penalty: float, candidates: Candidates) -> Point:
        weights, step = _spread(start, candidates), self._step
        step.begin(candidates.genes, candidates.columns, penalty, weights, start.dual)
        estimate = self._anchored.solve(start.cavity, step)
        while estimate.converged and step.admit(estimate.dual, 1 + step.tolerance):
            estimate = self._anchored.solve(estimate.cavity, step)
        found = replace(start, cavity=estimate.cavity, dual=estimate.dual, converged=estimate.converged)
        chosen = np.flatnonzero(weights)
        margins = weights[chosen].astype(candidates.columns.dtype) @ candidates.columns[chosen]
        return Point(_gathered(found, weights, candidates), *self._anchored.forecast(estimate, margins))

    def _point(self, solution: Solution, posterior: Posterior) -> Point:
        variances = 0.0 if self._cross is None else unexplained(self._cross, posterior.projection.whitening)
        return Point(solution, posterior.fixed, variances, posterior if self._precise else None)


def _spread(solution: Solution, candidates: Candidates) -> np.ndarray:
    weights = np.zeros(len(candidates.genes))
    weights[np.searchsorted(candidates.genes, solution.genes)] = solution.weights
    return weights


def _gathered(solution: Solution, weights: np.ndarray, candidates: Candidates) -> Solution:
    chosen = np.flatnonzero(weights)
    return replace(solution, genes=candidates.genes[chosen], weights=weights[chosen])
