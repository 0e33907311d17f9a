"""Class-weighted ridge logistic regression, solved on the samples' principal component scores."""

import numpy as np

from ..folds import smallest_class, stratified_folds
from ..suquan.losses import LOSSES
from ..suquan.ridge import Scores

FEWEST_TO_HOLD_OUT = 5  # samples, or groups, of each class

# Penalties are in units of the centred samples' mean squared norm.
_POWERS = 6  # 1, 0.1, ... 1e-5
_UNTUNED_ALPHA = 0.03  # firm enough that a handful of samples never gives a probability near 0 or 1


def balanced_weights(y: np.ndarray, studies: np.ndarray) -> np.ndarray:
    """Each class of each study counts the same."""
    cells = 2 * studies + (y > 0)
    return 1 / np.bincount(cells)[cells]


class Classifier:
    """The problem for one centred matrix, whose decomposition serves every penalty and fold."""

    def __init__(self, centred: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
        self.centred, self.y, self.weights = centred, y, weights
        self.wide = centred.shape[0] <= centred.shape[1]
        gram = centred @ centred.T if self.wide else centred.T @ centred
        variances, axes = np.linalg.eigh(gram.astype(np.float64))
        kept = variances > np.finfo(centred.dtype).eps * variances[-1]
        self.variances, self.axes = variances[kept], axes[:, kept]
        scores = self.axes * np.sqrt(self.variances) if self.wide else centred @ self.axes
        self.problem = Scores(scores, self.variances, y, LOSSES["logistic"])

    def best_alpha(self, seed: int, groups: np.ndarray | None) -> float:
        """The penalty of least held-out loss, going down by powers of ten until one does worse."""
        unit = self.variances.sum() / len(self.y) or 1.0
        if smallest_class(self.y, groups) < FEWEST_TO_HOLD_OUT - 1:  # an outer fold has taken one
            return float(_UNTUNED_ALPHA * unit)
        training = np.zeros((len(self.y), 0))
        for rows, _ in stratified_folds(self.y, 5, seed, groups):
            training = np.c_[training, np.isin(np.arange(len(self.y)), rows)]
        fitted, held_out = self.weights[:, None] * training, self.weights[:, None] * (1 - training)
        solution, losses = None, []
        for power in range(_POWERS):
            solution, _ = self.problem.solve(fitted, unit / 10**power, solution, tolerance=1e-2)
            losses.append(
                np.sum(held_out * np.logaddexp(0, -self.y[:, None] * self.problem.margins(solution)))
            )
            if power and losses[-1] >= losses[-2]:
                return float(unit / 10 ** (power - 1 + (_vertex(*losses[-3:]) if power > 1 else 0)))
        return float(unit / 10 ** (_POWERS - 1))

    def solve(self, alpha: float) -> tuple[np.ndarray, float, bool]:
        """The genes' weights, the intercept, and whether they converged."""
        solution, converged = self.problem.solve(self.weights[:, None], alpha, None, tolerance=1e-6)
        intercept, theta = solution[0, 0], solution[1:, 0]
        if not self.wide:
            return self.axes @ theta, float(intercept), converged
        dual = self.axes @ (theta / np.sqrt(self.variances))
        return (
            (dual.astype(self.centred.dtype) @ self.centred).astype(np.float64),
            float(intercept),
            converged,
        )


def _vertex(before: float, least: float, after: float) -> float:
    """Where the parabola through three values, one step apart, is lowest, counted from the middle one."""
    return (before - after) / (2 * (before - 2 * least + after))
