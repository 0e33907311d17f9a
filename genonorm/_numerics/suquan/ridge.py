"""Ridge classification: minimise mean loss(y, X w + b) + alpha |w|^2.

Everything happens on the samples' principal component scores, min(n, p) numbers each. One Gram matrix
gives them, and they serve every alpha and every inner fold.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from ..._support.compilation import compiled
from ..._support.parallel import serial_blas, spans, thread_each, thread_map
from ..folds import stratified_folds
from .losses import Loss, backtrack

Columns = Callable[[slice], np.ndarray]  # a new float64 array of some genes, NaN where missing

_RELATIVE_ALPHAS = np.geomspace(1, 1e-5, 11)
_MAX_STEPS = 100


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
    blocks = spans(len(matrix), max(1, 400_000 // len(coef)))
    return np.concatenate([np.where(np.isnan(matrix[rows]), means, matrix[rows]) @ coef for rows in blocks])


def fit_ridge(
    columns: Columns,
    n_genes: int,
    y: np.ndarray,
    loss: Loss,
    alpha: float | None,
    seed: int,
    groups: np.ndarray | None = None,
) -> Ridge:
    """With `alpha=None`, take the least five-fold held-out loss."""
    n = len(y)
    blocks = spans(n_genes, max(256, 150_000 // n))
    means = np.zeros(n_genes)

    def centred(genes: slice) -> np.ndarray:
        block = np.ascontiguousarray(columns(genes))
        means[genes] = _centre(block)
        return block

    def block_gram(genes: slice) -> np.ndarray:
        block = centred(genes)
        return block @ block.T

    with serial_blas():
        if n > n_genes:
            scores = np.empty((n, n_genes))
            thread_each(lambda genes: np.copyto(scores[:, genes], centred(genes)), blocks)
            variances, axes = np.linalg.eigh(scores.T @ scores)
            thread_each(lambda rows: np.copyto(scores[rows], scores[rows] @ axes), spans(n, 256))
        else:
            variances, axes = np.linalg.eigh(sum(thread_map(block_gram, blocks)))
            kept = variances > 1e-13 * variances[-1]
            variances, axes = variances[kept], axes[:, kept]
            scores = axes * np.sqrt(variances)

        problem = _Scores(scores, np.maximum(variances, 0), y, loss)
        if alpha is None:
            alpha = problem.best_alpha(seed, groups)
        solution, converged = problem.solve(np.ones((n, 1)), alpha, None, tolerance=1e-16)
        theta, offset = solution[1:, 0], solution[0, 0]

        if n > n_genes:
            coef = axes @ theta
        else:
            dual = axes @ (theta / np.sqrt(variances))
            coef = np.concatenate(list(thread_map(lambda genes: dual @ centred(genes), blocks)))
        return Ridge(coef, float(offset - means @ coef), means, float(alpha), converged)


@compiled
def _centre(block: np.ndarray) -> np.ndarray:
    """Centre the columns in place, with missing values at the mean. Return the means."""
    width = block.shape[1]
    origin, means, counts = np.zeros(width), np.zeros(width), np.zeros(width)
    for j in range(width):  # measured from here, a constant gene is exactly 0
        origin[j] = block[0, j] if block[0, j] == block[0, j] else 0.0
    for i in range(len(block)):
        row = block[i]
        for j in range(width):
            means[j] += row[j] - origin[j] if row[j] == row[j] else 0.0
            counts[j] += 1.0 if row[j] == row[j] else 0.0
    for j in range(width):
        means[j] = origin[j] + means[j] / max(counts[j], 1.0)
    for i in range(len(block)):
        row = block[i]
        for j in range(width):
            row[j] = row[j] - means[j] if row[j] == row[j] else 0.0
    return means


@dataclass(frozen=True)
class _Scores:
    """The problem in orthogonal coordinates. A solution has the intercept in row 0 and a column per fit."""

    scores: np.ndarray
    variances: np.ndarray  # each column's sum of squares
    y: np.ndarray
    loss: Loss

    def margins(self, solution: np.ndarray) -> np.ndarray:
        return self.scores @ solution[1:] + solution[0]

    def adjoint(self, values: np.ndarray) -> np.ndarray:
        return np.vstack([values.sum(axis=0), (values.T @ self.scores).T])

    def best_alpha(self, seed: int, groups: np.ndarray | None) -> float:
        n = len(self.y)
        # Dealt in an order that the data fix, so that the order of the samples changes nothing.
        order = np.argsort(np.einsum("ij,ij->i", self.scores, self.scores), kind="stable")
        folds = stratified_folds(self.y[order], 5, seed, None if groups is None else groups[order])
        training = np.zeros((n, len(folds)))
        for column, (rows, _) in enumerate(folds):
            training[order[rows], column] = 1

        alphas = _RELATIVE_ALPHAS * (self.variances.sum() / n or 1.0)
        solution, losses = None, []
        for alpha in alphas:
            solution, _ = self.solve(training, alpha, solution, tolerance=1e-8)
            losses.append(np.sum(self.loss.value(self.y[:, None], self.margins(solution)) * (1 - training)))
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
            gradient = self.adjoint(shares * first) + penalty * solution
            curvature = shares * second
            step = _conjugate_gradient(
                lambda v, w=curvature: self.adjoint(w * self.margins(v)) + penalty * v,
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
    scale = 1 / np.sqrt(diagonal)
    operator = LinearOperator(
        (target.size, target.size),
        matvec=lambda v: (scale * hessian(scale * v.reshape(target.shape))).ravel(),
        dtype=np.float64,
    )
    return scale * cg(operator, (scale * target).ravel(), rtol=0.02, maxiter=500)[0].reshape(target.shape)
