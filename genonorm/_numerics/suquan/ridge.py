"""Ridge classification: minimise mean loss(y, X w + b) + alpha |w|^2, on the samples' scores."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..._support.parallel import row_spans, serial_blas, thread_map
from ..folds import CV, folds_in_order
from ..gram import gram_type
from .gram_root import Centred, Columns, Linear
from .losses import Loss, backtrack

_RELATIVE_ALPHAS = np.geomspace(1, 1e-5, 11)
_MAX_STEPS, _MAX_PRODUCTS = 100, 500
_VALUES_PER_TASK = 1_000_000


@dataclass(frozen=True)
class Ridge:
    coef: np.ndarray
    intercept: float
    means: np.ndarray  # what a missing value counts as
    alpha: float
    converged: bool

    def margins(self, matrix: np.ndarray) -> np.ndarray:
        return linear_margins(matrix, self.coef, self.means) + self.intercept


def linear_margins(matrix: np.ndarray, coef: np.ndarray, means: np.ndarray) -> np.ndarray:
    blocks = row_spans(matrix.shape)
    return np.concatenate([np.where(np.isnan(matrix[rows]), means, matrix[rows]) @ coef for rows in blocks])


def fit_ridge(
    columns: Columns,
    n_genes: int,
    y: np.ndarray,
    loss: Loss,
    alpha: float | None,
    seed: int,
    groups: np.ndarray | None = None,
    cv: CV = 5,
    weighted_sum: Linear | None = None,
) -> Ridge:
    """With `alpha=None`, take the least held-out loss over the folds of `cv`."""
    values = Centred(columns, len(y), n_genes, gram_type(len(y)), weighted_sum)
    with serial_blas():
        scores, to_coef = values.scores()
        problem = Scores(scores, np.einsum("ij,ij->j", scores, scores), y, loss)
        if alpha is None:
            alpha = problem.best_alpha(seed, groups, cv)
        solution, converged = problem.solve(np.ones((len(y), 1)), alpha, None, tolerance=1e-16)
        coef = to_coef(solution[1:, 0]) * values.varies
        return Ridge(coef, float(solution[0, 0] - values.means @ coef), values.means, float(alpha), converged)


@dataclass(frozen=True)
class Scores:
    """The problem in nearly orthogonal coordinates. A solution has the intercept in row 0 and a column per fit."""

    scores: np.ndarray
    variances: np.ndarray  # each column's sum of squares
    y: np.ndarray
    loss: Loss

    def _by_rows(self, function: Callable[[slice], np.ndarray]) -> Iterator[np.ndarray]:
        return thread_map(function, row_spans(self.scores.shape, _VALUES_PER_TASK))

    def margins(self, solution: np.ndarray) -> np.ndarray:
        theta = solution[1:].astype(self.scores.dtype, copy=False)
        return np.vstack(list(self._by_rows(lambda rows: self.scores[rows] @ theta))) + solution[0]

    def adjoint(self, values_of: Callable[[slice], np.ndarray]) -> np.ndarray:
        """Of `margins`, for values that are made a run of rows at a time, while those are in the cache."""

        def part(rows: slice) -> np.ndarray:
            values = values_of(rows)
            products = values.T.astype(self.scores.dtype, copy=False) @ self.scores[rows]
            return np.vstack([values.sum(axis=0), products.T])

        return np.asarray(sum(self._by_rows(part)))

    def curved(self, curvature: np.ndarray, direction: np.ndarray) -> np.ndarray:
        """The loss's Hessian times `direction`."""
        theta = direction[1:].astype(self.scores.dtype, copy=False)
        return self.adjoint(lambda rows: curvature[rows] * (self.scores[rows] @ theta + direction[0]))

    @cached_property
    def _rough(self) -> "Scores":
        """For products that only steer a step or choose a penalty: float32 halves a large one's cost."""
        is_large = self.scores.size > _VALUES_PER_TASK and self.scores.shape[1] > len(self.y) / 2
        return replace(self, scores=self.scores.astype(np.float32, copy=False) if is_large else self.scores)

    def best_alpha(self, seed: int, groups: np.ndarray | None, cv: CV = 5) -> float:
        n = len(self.y)
        folds = folds_in_order(cv, self.y, seed, groups, np.einsum("ij,ij->i", self.scores, self.scores))
        training, held_out = (
            np.column_stack([np.bincount(rows, minlength=n) for rows in side])
            for side in zip(*folds, strict=True)
        )

        alphas = _RELATIVE_ALPHAS * (self.variances.sum() / n or 1.0)
        solution, losses = None, []
        for alpha in alphas:
            solution, _ = self._rough.solve(training, alpha, solution, tolerance=1e-8)
            losses.append(np.sum(self.loss.value(self.y[:, None], self._rough.margins(solution)) * held_out))
        return float(alphas[np.argmin(losses)])

    def solve(
        self, training: np.ndarray, alpha: float, start: np.ndarray | None, tolerance: float
    ) -> tuple[np.ndarray, bool]:
        """Newton's method for one fit per column of `training`, all at once so that they share each pass."""
        shares, y = training / training.sum(axis=0), self.y[:, None]
        penalty = np.r_[0.0, np.full(len(self.variances), 2 * alpha)][:, None]
        sizes = np.r_[len(y), self.variances][:, None]
        solution = np.zeros((len(penalty), training.shape[1])) if start is None else start
        margins = self.margins(solution)

        def objective(solution: np.ndarray, margins: np.ndarray) -> float:
            return float(np.sum(shares * self.loss.value(y, margins)) + np.sum(penalty * solution**2) / 2)

        for _ in range(_MAX_STEPS):
            first, second = self.loss.derivatives(y, margins)
            gradient = self.adjoint((shares * first).__getitem__) + penalty * solution
            curvature = shares * second
            step = _conjugate_gradient(
                lambda v, w=curvature: self._rough.curved(w, v) + penalty * v,
                -gradient,
                curvature.mean(axis=0) * sizes + penalty,
            )
            slope = np.sum(gradient * step)
            (solution, margins), value = backtrack(
                objective, [solution, margins], [step, self.margins(step)], slope
            )
            if -slope <= tolerance * value + 1e-30:
                return solution, True
        return solution, False


def _conjugate_gradient(
    hessian: Callable[..., np.ndarray], target: np.ndarray, diagonal: np.ndarray
) -> np.ndarray:
    """Solve for each column of `target`, to 2%. Unlike SciPy's, it gives each column its own step lengths."""
    solution, residual = np.zeros_like(target), target.copy()
    direction = residual / diagonal
    size = np.einsum("ij,ij->j", residual, direction)
    enough = 0.02**2 * size.sum()
    for _ in range(_MAX_PRODUCTS):
        if size.sum() <= enough:
            break
        product = hessian(direction)
        length = size / np.maximum(np.einsum("ij,ij->j", direction, product), 1e-300)
        solution += length * direction
        residual -= length * product
        scaled, before = residual / diagonal, size
        size = np.einsum("ij,ij->j", residual, scaled)
        direction = scaled + size / np.maximum(before, 1e-300) * direction
    return solution
