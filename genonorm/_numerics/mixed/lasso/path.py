"""The Newton solver: minimise -log Z + penalty |w|_1 along a path of penalties.

Only a few candidate genes are held in memory. A batch of penalties is solved on them, and one pass over
all genes then checks the whole batch and brings in any gene that was wrongly left out.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...._support.parallel import spans
from ...genes import Genes
from ..ep.propagation import TOLERANCE, Problem
from .path_point import Point, PointSolver
from .working_set import Candidates

_BATCH, _MAX_CHECKS = 10, 50


class PenaltyPath:
    def __init__(self, problem: Problem, genes: Genes, origin: Point) -> None:
        """`origin` is the fit at w = 0."""
        self.problem, self.genes, self.origin, self.recent = problem, genes, origin, [origin]
        self.pull = np.abs(genes.dot(origin.dual))
        self.lambda_max = float(self.pull.max())
        # Anchored updates in float32 read the candidates at every penalty.
        dtype = genes.dtype if problem.is_large else np.float64
        self.candidates = Candidates(np.empty(0, int), np.empty((0, len(problem.y)), dtype))

    def walk(self, alphas: np.ndarray, solver: PointSolver | float) -> Iterator[Point]:
        """The optimum over all genes at each alpha in turn. A number is the solver's tolerance."""
        solver = solver if isinstance(solver, PointSolver) else PointSolver(self.problem, solver)
        for part in spans(len(alphas), _BATCH):
            yield from self._solve_batch(alphas[part], solver)

    def refine(self, start: Point, alpha: float | None = None) -> Point:
        """A point at full precision, from one nearby."""
        if start is not self.recent[-1]:
            self.pull = np.abs(self.genes.dot(start.dual))
        self.recent = [start]
        return self._solve_batch([alpha or start.alpha], PointSolver(self.problem, TOLERANCE))[0]

    def _solve_batch(self, alphas: Sequence[float] | np.ndarray, solver: PointSolver) -> list[Point]:
        strongest = np.argpartition(-self.pull, min(len(self.pull) - 1, self._room))[: self._room]
        self._hold(np.unique(np.concatenate([self.recent[-1].genes, solver.working_set, strongest])))
        points = []
        for alpha in alphas:
            points.append(self._solve(self._extrapolated(float(alpha)), solver))
            self.recent = [self.recent[-1], points[-1]]
        if len(self.candidates.genes) < len(self.pull):
            self._check(points, solver)
        self.recent = [*self.recent[: -len(points)], *points][-2:]
        return points

    def _check(self, points: list[Point], solver: PointSolver) -> None:
        """Solve again any of the points at which a gene that is no candidate pulls harder than the penalty."""
        unchecked = np.arange(len(points))
        penalties = np.array([point.alpha for point in points]) * (self.lambda_max or 1.0)
        for _ in range(_MAX_CHECKS):
            pulls = np.abs(self.genes.dot(np.array([points[k].dual for k in unchecked])))
            if unchecked[-1] == len(points) - 1:
                self.pull = pulls[-1].copy()
            pulls /= penalties[unchecked, None]
            pulls[:, self.candidates.genes] = 0
            failed = pulls.max(axis=1) > 1 + solver.tolerance
            if not failed.any():
                return
            unchecked, worst = unchecked[failed], pulls[failed].max(axis=0)
            wanted = np.flatnonzero(worst > 0.8)
            self._hold(np.union1d(self.candidates.genes, wanted[np.argsort(-worst[wanted])[: self._room]]))
            for k in unchecked:
                points[k] = self._solve(points[k], solver)
        points[:] = [replace(point, converged=False) for point in points]

    @property
    def _room(self) -> int:
        return 1000 + 4 * len(self.recent[-1].genes)

    def _hold(self, genes: np.ndarray) -> None:
        before = self.candidates
        if not np.array_equal(genes, before.genes):
            held = np.isin(genes, before.genes)
            columns = np.empty((len(genes), before.columns.shape[1]), before.columns.dtype)
            columns[held] = before.columns[np.searchsorted(before.genes, genes[held])]
            columns[~held] = self.genes.columns(genes[~held]).T
            self.candidates = Candidates(genes, columns)

    def _extrapolated(self, alpha: float) -> Point:
        last = self.recent[-1]
        if len(self.recent) < 2 or self.recent[0].alpha == last.alpha:
            return replace(last, alpha=alpha)
        before = self.recent[0]
        reach = min(1.5, np.log(alpha / last.alpha) / np.log(last.alpha / before.alpha))
        cavity = last.cavity + reach * (last.cavity - before.cavity)
        cavity[1] = np.maximum(cavity[1], last.cavity[1] / 2)
        return replace(last, alpha=alpha, cavity=cavity, dual=last.dual + reach * (last.dual - before.dual))

    def _solve(self, start: Point, solver: PointSolver) -> Point:
        if start.alpha >= 1 or self.lambda_max <= 1e-12:
            return replace(self.origin, alpha=start.alpha)
        return solver.solve(start, start.alpha * self.lambda_max, self.candidates)
