"""Ridge logistic or Cox regression, solved on a square root of the samples' Gram matrix."""

import numpy as np

from ..suquan.ridge import Scores
from .labels import Classes, Events
from .normalized import Normalized

FEWEST_TO_HOLD_OUT = 5  # samples, or groups: of each class, or with an event

# Penalties are in units of the centred samples' mean squared norm.
_POWERS = 6  # 1, 0.1, ... 1e-5
_UNTUNED_ALPHA = 0.03  # firm enough that a handful of samples never gives a probability near 0 or 1
_BATCH_SIZE = 30.0  # in the same unit: a batch's level costs so little that no gene stands in for it


class Ridge:
    """The problem for one matrix, whose decomposition serves every penalty and inner fold."""

    def __init__(self, values: Normalized, labels: Classes, gram: np.ndarray | None = None) -> None:
        self.values, self.labels = values, labels
        scores, self._to_coef = values.scores(gram)
        self._width = scores.shape[1]
        self._unit = float(np.einsum("ij,ij->i", scores, scores).mean(dtype=np.float64)) or 1.0
        if labels.batches is not None:
            marks = 1.0 * (labels.batches[:, None] == np.unique(labels.batches))
            marks = np.sqrt(_BATCH_SIZE * self._unit) * (marks - marks.mean(axis=0))
            scores = np.hstack([scores, marks], dtype=scores.dtype)
        self._scores, self._variances = scores, np.einsum("ij,ij->j", scores, scores)

    def _problem(self, fitted: np.ndarray) -> Scores:
        return Scores(self._scores, self._variances, self.labels.y, self.labels.loss(fitted))

    def best_alpha(self, seed: int) -> float:
        """The penalty of least held-out loss, going down by powers of ten until one does worse."""
        labels, is_cox = self.labels, isinstance(self.labels, Events)
        if labels.fewest < FEWEST_TO_HOLD_OUT - 1:  # an outer fold has taken one
            return _UNTUNED_ALPHA * self._unit
        fitted = np.column_stack([np.isin(np.arange(len(labels.y)), rows) for rows, _ in labels.folds(seed)])
        problem, weights, solution, losses = self._problem(fitted), labels.weights[:, None] * fitted, None, []
        for power in range(_POWERS):
            solution, _ = problem.solve(weights, self._unit / 10**power, solution, 1e-4 if is_cox else 1e-2)
            margins = problem.margins(solution) - is_cox * solution[0]
            losses.append(labels.held_out_loss(margins[~fitted]))
            if power and losses[-1] >= losses[-2]:
                return float(self._unit / 10 ** (power - 1 + (_vertex(*losses[-3:]) if power > 1 else 0)))
        return self._unit / 10 ** (_POWERS - 1)

    def solve(self, alpha: float) -> tuple[np.ndarray, float, float, bool]:
        """The genes' weights, the intercept, the sd of the genes' part of the margins, and whether it converged."""
        weights, is_cox = self.labels.weights[:, None], isinstance(self.labels, Events)
        solution, converged = self._problem(weights > 0).solve(weights, alpha, None, 1e-8 if is_cox else 1e-6)
        theta = solution[1 : 1 + self._width, 0]
        spread = float(np.std(self._scores[:, : self._width] @ theta))
        return self._to_coef(theta), 0.0 if is_cox else float(solution[0, 0]), spread, converged


def _vertex(before: float, least: float, after: float) -> float:
    """Where the parabola through three values, one step apart, is lowest, counted from the middle one."""
    return (before - after) / (2 * (before - 2 * least + after))
