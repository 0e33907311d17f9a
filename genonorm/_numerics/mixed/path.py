"""The Newton solver: minimise -log Z + penalty |w|_1 along a path of penalties.

Only a few candidate genes are held in memory. A batch of penalties is solved on them, and one pass over
all genes then checks the whole batch and brings in any gene that was wrongly left out.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._support.parallel import spans
from ..genes import Genes
from .ep import TOLERANCE, Posterior, Problem, Projection, propagate
from .lasso import solve_lasso

_NEAR = 0.95  # a gene whose pull is this close to the penalty joins the working set
_BATCH, _MAX_CHECKS = 10, 50


@dataclass(frozen=True)
class Solution:
    alpha: float  # the penalty, as a share of lambda_max
    genes: np.ndarray  # those with a weight, sorted
    weights: np.ndarray
    cavity: np.ndarray
    dual: np.ndarray
    converged: bool


class PenaltyPath:
    def __init__(self, problem: Problem, genes: Genes, null: Posterior) -> None:
        self.problem, self.genes = problem, genes
        self.pull = np.abs(genes.dot(null.dual))
        self.lambda_max = float(self.pull.max())
        self.null = null
        self.recent = [Solution(1.0, np.empty(0, int), np.empty(0), null.cavity, null.dual, null.converged)]
        self.candidates, self.columns = np.empty(0, int), np.empty((0, len(null.dual)))

    def walk(
        self,
        alphas: Sequence[float] | np.ndarray,
        tolerance: float,
        keep: Callable[[Posterior], Any] = lambda _: None,
    ) -> Iterator[tuple[Solution, Any]]:
        """The solution at each alpha in turn, optimal over all genes, and what `keep` takes from its posterior.

        A posterior can hold an n x n matrix, too much to keep for a whole batch.
        """
        for part in spans(len(alphas), _BATCH):
            yield from self._solve_batch(alphas[part], tolerance, keep)

    def refine(self, solution: Solution, alpha: float | None = None) -> tuple[Solution, Posterior]:
        """A solution at full precision, from a start nearby."""
        if solution is not self.recent[-1]:
            self.pull = np.abs(self.genes.dot(solution.dual))
        self.recent = [solution]
        return self._solve_batch(
            [solution.alpha if alpha is None else alpha], TOLERANCE, lambda whole: whole
        )[0]

    def _solve_batch(
        self, alphas: Sequence[float] | np.ndarray, tolerance: float, keep: Callable[[Posterior], Any]
    ) -> list[tuple[Solution, Any]]:
        def solve(start: Solution) -> tuple[Solution, Any]:
            solution, posterior = self._solve(start, tolerance)
            return solution, keep(posterior)

        strongest = np.argpartition(-self.pull, min(len(self.pull) - 1, self._room))[: self._room]
        self._hold(np.union1d(self.recent[-1].genes, strongest))
        results = []
        for alpha in alphas:
            results.append(solve(self._extrapolated(float(alpha))))
            self.recent = [self.recent[-1], results[-1][0]]

        unchecked = np.arange(len(results))
        for _ in range(_MAX_CHECKS):
            pulls = np.abs(self.genes.dot(np.array([results[k][0].dual for k in unchecked])))
            if unchecked[-1] == len(results) - 1:
                self.pull = pulls[-1].copy()
            pulls /= np.asarray(alphas)[unchecked, None] * (self.lambda_max or 1.0)
            pulls[:, self.candidates] = 0
            failed = pulls.max(axis=1) > 1 + tolerance
            if not failed.any():
                break
            unchecked, worst = unchecked[failed], pulls[failed].max(axis=0)
            wanted = np.flatnonzero(worst > 0.8)
            self._hold(np.union1d(self.candidates, wanted[np.argsort(-worst[wanted])[: self._room]]))
            for k in unchecked:
                results[k] = solve(results[k][0])
        else:
            results = [(replace(solution, converged=False), kept) for solution, kept in results]
        self.recent = [*self.recent[: -len(results)], *(solution for solution, _ in results)][-2:]
        return results

    @property
    def _room(self) -> int:
        return 1000 + 4 * len(self.recent[-1].genes)

    def _hold(self, candidates: np.ndarray) -> None:
        held = np.isin(candidates, self.candidates)
        columns = np.empty((len(candidates), self.columns.shape[1]))
        columns[held] = self.columns[np.searchsorted(self.candidates, candidates[held])]
        columns[~held] = self.genes.columns(candidates[~held]).T
        self.candidates, self.columns = candidates, columns

    def _extrapolated(self, alpha: float) -> Solution:
        last = self.recent[-1]
        if len(self.recent) < 2 or self.recent[0].alpha == last.alpha:
            return replace(last, alpha=alpha)
        before = self.recent[0]
        reach = min(1.5, np.log(alpha / last.alpha) / np.log(last.alpha / before.alpha))
        cavity = last.cavity + reach * (last.cavity - before.cavity)
        cavity[1] = np.maximum(cavity[1], last.cavity[1] / 2)
        return replace(last, alpha=alpha, cavity=cavity, dual=last.dual + reach * (last.dual - before.dual))

    def _solve(self, start: Solution, tolerance: float) -> tuple[Solution, Posterior]:
        if start.alpha >= 1 or self.lambda_max <= 1e-12:
            null = self.null
            return Solution(
                start.alpha, np.empty(0, int), np.empty(0), null.cavity, null.dual, null.converged
            ), null
        weights = np.zeros(len(self.candidates))
        weights[np.searchsorted(self.candidates, start.genes)] = start.weights
        step = _LassoStep(self.columns, start.alpha * self.lambda_max, weights, start.dual, tolerance)
        posterior = propagate(self.problem, step, start.cavity, tolerance)
        chosen = np.flatnonzero(weights)
        solution = Solution(
            start.alpha,
            self.candidates[chosen],
            weights[chosen],
            posterior.cavity,
            posterior.dual,
            posterior.converged,
        )
        return solution, posterior


class _LassoStep:
    """The best weights for the current sites: a lasso on the whitened working set. It updates `weights`."""

    def __init__(
        self, columns: np.ndarray, penalty: float, weights: np.ndarray, dual: np.ndarray, tolerance: float
    ) -> None:
        self.columns, self.penalty, self.weights, self.tolerance = columns, penalty, weights, tolerance
        self.pull = np.abs(columns @ dual) / penalty

    def __call__(self, projection: Projection, response: np.ndarray) -> tuple[np.ndarray, float]:
        active = np.flatnonzero(self.weights)
        near = np.flatnonzero((self.pull > _NEAR) & (self.weights == 0))
        near = near[np.argsort(-self.pull[near], kind="stable")[: 40 + len(active) // 2]]
        working = np.sort(np.concatenate([active, near]))

        genes = self.columns[working]
        whitened = projection.residuals(np.column_stack([genes.T, response]))
        products = whitened.T @ whitened
        gram = np.ascontiguousarray(products[:-1, :-1])
        weights, breach = solve_lasso(
            gram, products[-1, :-1], self.penalty, self.weights[working], self.tolerance / 4
        )
        self.weights[working] = weights

        dual = projection.whitening.adjoint(whitened @ np.append(-weights, 1))
        self.pull = np.abs(self.columns @ dual) / self.penalty
        return weights @ genes, max(breach, np.delete(self.pull, working).max(initial=0) - 1)
