"""The best weights for the current sites: a lasso on the whitened working set, a few of the candidate genes."""

from typing import NamedTuple

import numpy as np

from ..ep.propagation import Projection
from .coordinate_descent import solve_lasso

_NEAR = 0.95  # a gene whose pull is this close to the penalty joins the working set
_AHEAD = 0.75  # the same for a working set that is kept, and so looks some penalties ahead


class Candidates(NamedTuple):
    genes: np.ndarray  # sorted
    columns: np.ndarray  # a row for each


def _strongest(pull: np.ndarray, outside: np.ndarray, least: float, n_active: int) -> np.ndarray:
    near = np.flatnonzero((pull > least) & outside)
    return near[np.argsort(-pull[near], kind="stable")[: 40 + n_active // 2]]


class LassoStep:
    """For `propagate`, whose every sweep has a whitening of its own. It updates `weights`."""

    def __init__(
        self, columns: np.ndarray, penalty: float, weights: np.ndarray, dual: np.ndarray, tolerance: float
    ) -> None:
        self.columns, self.penalty, self.weights, self.tolerance = columns, penalty, weights, tolerance
        self.pull = np.abs(columns @ dual) / penalty

    def __call__(self, projection: Projection, response: np.ndarray) -> tuple[np.ndarray, float]:
        active = np.flatnonzero(self.weights)
        working = np.union1d(active, _strongest(self.pull, self.weights == 0, _NEAR, len(active)))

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


class KeptLassoStep:
    """For `AnchoredSolver`: the whitened genes and their Gram matrix last as long as the anchor does."""

    def __init__(self, tolerance: float) -> None:
        self.tolerance = tolerance
        self._basis: np.ndarray | None = None  # of the projection that whitened `genes`
        self.genes = np.empty(0, int)

    def begin(self, candidates: Candidates, penalty: float, weights: np.ndarray, dual: np.ndarray) -> None:
        """Set the problem that the next calls solve, by updating `weights`."""
        (self._candidates, self._columns), self._penalty, self._weights = candidates, penalty, weights
        self._working = np.searchsorted(candidates.genes, self.genes)
        if not np.array_equal(candidates.genes.take(self._working, mode="clip"), self.genes):
            self._basis, self._working = None, np.empty(0, int)
        self._wanted = np.flatnonzero(weights)
        self.admit(dual, 0.98)

    def admit(self, dual: np.ndarray, above: float) -> bool:
        """If a gene outside the working set pulls `above` this share of the penalty, bring in the strongest."""
        self._pull = np.abs(self._columns @ dual.astype(self._columns.dtype)) / self._penalty
        outside = self._weights == 0
        outside[self._working] = False
        if found := bool(self._pull[outside].max(initial=0) > above):
            strongest = _strongest(self._pull, outside, _AHEAD, int(np.count_nonzero(self._weights)))
            self._wanted = np.union1d(self._wanted, strongest)
        return found

    def __call__(self, projection: Projection, residual: np.ndarray) -> tuple[np.ndarray, float]:
        if projection.basis is not self._basis:
            useful = (self._weights[self._working] != 0) | (self._pull[self._working] > _AHEAD)
            self._wanted = np.union1d(self._wanted, self._working[useful])
            self._basis, self._working = projection.basis, np.empty(0, int)
            self._whitened, self._gram = np.empty((0, len(residual)), residual.dtype), np.empty((0, 0))
        if self._wanted.size:
            self._extend(projection, np.setdiff1d(self._wanted, self._working))
        linear = (self._whitened @ residual).astype(float)
        weights, breach = solve_lasso(
            self._gram, linear, self._penalty, self._weights[self._working], self.tolerance / 4
        )
        self._weights[self._working] = weights
        return residual - weights.astype(residual.dtype) @ self._whitened, breach

    def _extend(self, projection: Projection, new: np.ndarray) -> None:
        self._wanted, known = np.empty(0, int), len(self._working)
        if not new.size:
            return
        self._working = np.concatenate([self._working, new])
        self.genes = self._candidates[self._working]
        self._whitened = np.concatenate([self._whitened, projection.residuals(self._columns[new].T).T])
        # In float64, so that the Gram matrix of duplicate genes stays positive semi-definite.
        whitened = self._whitened.astype(float, copy=False)
        products = whitened[known:] @ whitened.T
        self._gram = np.block([[self._gram, products[:, :known].T], [products]])
