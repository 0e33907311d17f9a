"""Non-negative ridge: minimise mean loss(y, C d + b) + gamma |d - d0|^2 over d >= 0.

At the optimum d is the positive part of d0 + C' a, with one a per sample. Each quadratic model of the
loss is solved by Newton's method on a, whose dual objective is smooth and convex, so no kink can stall it.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import brentq

from ..._support.parallel import row_spans, thread_map
from ..gram import gram
from .losses import Loss, backtrack

_MAX_MODELS = 100
_MAX_ACTIVE_SETS = 100
_MANY_SAMPLES = 500
_POOLED = 16  # neighbouring columns

Solve = Callable[[np.ndarray], np.ndarray]


def nonnegative_ridge(
    design: np.ndarray, y: np.ndarray, loss: Loss, gamma: float, anchor: np.ndarray
) -> tuple[np.ndarray, bool]:
    n = len(y)
    system = _System(design, gamma, anchor)
    solution, margins, dual = anchor, system.times(anchor), np.zeros(n)

    def objective(solution: np.ndarray, margins: np.ndarray) -> float:
        return float(loss.value(y, margins).mean() + gamma * np.sum((solution - anchor) ** 2))

    for _ in range(_MAX_MODELS):
        first, second = loss.derivatives(y, margins)
        dual, goal, goal_margins, exact = system.solve(2 * gamma * n / second, margins - first / second, dual)
        step, change = goal - solution, goal_margins - margins
        slope = first @ change / n + 2 * gamma * (solution - anchor) @ step
        (solution, margins), value = backtrack(objective, [solution, margins], [step, change], slope)
        if exact and -slope <= 1e-12 * value:
            return goal, True
    return solution, False


class _System:
    """Products with C, and solves with D + C_A C_A' for the active columns A, on the smaller side."""

    def __init__(self, design: np.ndarray, gamma: float, anchor: np.ndarray) -> None:
        self.design, self.tasks = design, row_spans(design.shape)
        self.wide = design.shape[0] <= design.shape[1]
        self.active = np.zeros(design.shape[1], bool)
        self.gram = np.zeros((min(design.shape),) * 2)
        # The Gram matrix only steers Newton's steps. Each gains four digits from a float32 one, so long as
        # D, which is at least gamma n, is not lost in its rounding.
        large = self.wide and len(design) >= _MANY_SAMPLES
        rough = large and np.vdot(design, design) < 1e3 * gamma * len(design)
        self.gram_type: type = np.float32 if rough else np.float64
        self._anchor, self._negligible = anchor, rough * gamma * len(design)

    def times(self, vector: np.ndarray) -> np.ndarray:
        return np.concatenate(list(thread_map(lambda rows: self.design[rows] @ vector, self.tasks)))

    def adjoint(self, vector: np.ndarray) -> np.ndarray:
        return np.asarray(sum(thread_map(lambda rows: vector[rows] @ self.design[rows], self.tasks)))

    def solve(
        self, diagonal: np.ndarray, response: np.ndarray, dual: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
        """Minimise a'Da / 2 - a'z + |(d0 + C'a)+|^2 / 2 over a that sum to 0. Return a, d, margins and success."""
        if not self.wide:
            root = np.sqrt(diagonal)[:, None]
            self.gram = gram(lambda rows: (self.design[rows] / root[rows]).T, *self.design.shape[::-1])
        unclipped = self._anchor + self.adjoint(dual)
        for _ in range(_MAX_ACTIVE_SETS):
            active = unclipped > 0
            inverse = self._inverse(diagonal, active)
            fitted = self.times(np.maximum(unclipped, 0))
            step, level = inverse(response - diagonal * dual - fitted), inverse(np.ones(len(dual)))
            intercept = step.sum() / level.sum()
            step -= intercept * level
            change = self.adjoint(step)
            moved = unclipped + change
            rounding = 1e-10 * max(np.abs(moved).max(), np.abs(unclipped).max())
            if exact := bool(np.all(((moved > 0) == active) | (np.abs(moved) <= rounding))):
                dual, unclipped = dual + step, moved
                break
            length = _line_minimum(
                unclipped, change, step @ (diagonal * dual - response), step @ (diagonal * step)
            )
            dual, unclipped = dual + length * step, unclipped + length * change
        solution = np.maximum(unclipped, 0)
        return dual, solution, self.times(solution) + intercept, exact

    def _inverse(self, diagonal: np.ndarray, active: np.ndarray) -> Solve:
        if self.wide:
            for update, changed in ((np.add, active & ~self.active), (np.subtract, self.active & ~active)):
                if changed.any():
                    update(self.gram, self._columns_gram(changed), out=self.gram)
            self.active = active
            matrix: np.ndarray = self.gram.astype(self.gram_type)
            matrix.flat[:: len(matrix) + 1] += diagonal
            factor = cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)
            return lambda v: cho_solve(factor, v.astype(matrix.dtype), check_finite=False).astype(float)
        inner = cho_factor(self.gram[np.ix_(active, active)] + np.eye(active.sum()), check_finite=False)

        def woodbury(vector: np.ndarray) -> np.ndarray:
            weights = np.zeros(len(active))
            weights[active] = cho_solve(inner, self.adjoint(vector / diagonal)[active], check_finite=False)
            return (vector - self.times(weights)) / diagonal

        return woodbury

    def _columns_gram(self, chosen: np.ndarray) -> np.ndarray:
        design, columns = self.design, np.flatnonzero(chosen)
        if self._negligible and _POOLED * len(columns) > len(chosen):
            pooled, lost = self._pooled(chosen)
            if lost < self._negligible:
                design, columns = pooled, np.arange(pooled.shape[1])
        return gram(
            lambda part: design.take(columns[part], axis=1), len(design), len(columns), self.gram_type
        )

    def _pooled(self, chosen: np.ndarray) -> tuple[np.ndarray, float]:
        """The chosen columns projected, a few neighbours at a time, on the anchor; and the squares that this loses.

        The columns are cumulative sums times the anchor, so neighbours are nearly parallel.
        """
        starts, weights = np.arange(0, len(chosen), _POOLED), self._anchor * chosen
        lengths = np.maximum(np.sqrt(np.add.reduceat(weights**2, starts)), 1e-300)

        def part(rows: slice) -> tuple[np.ndarray, float]:
            block = self.design[rows]
            pooled = np.add.reduceat(block * weights, starts, axis=1) / lengths
            return pooled, np.einsum("ij,ij->j", block, block) @ chosen - np.vdot(pooled, pooled)

        pooled, lost = zip(*thread_map(part, self.tasks), strict=True)
        return np.vstack(pooled), sum(lost)


def _line_minimum(unclipped: np.ndarray, change: np.ndarray, linear: float, quadratic: float) -> float:
    def derivative(t: float) -> float:
        return linear + t * quadratic + change @ np.maximum(unclipped + t * change, 0)

    return brentq(derivative, 0, 1, xtol=1e-12) if derivative(0) < 0 < derivative(1) else 1.0
