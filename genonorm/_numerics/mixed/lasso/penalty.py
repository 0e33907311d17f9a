"""Choosing the penalty of the sparse fit: given, by cross-validation, or by the number of genes wanted."""

from dataclasses import dataclass, field, replace
from functools import partial
from operator import call
from typing import Any

import numpy as np

from ...._support.messages import progress
from ...._support.parallel import thread_map
from ...folds import Fold
from ..null_model import NullModel
from .admm import solve_admm
from .path import PenaltyPath
from .path_point import Point, stacked_weights
from .refits import CV_ALPHAS, PATH_TOLERANCE, held_out_losses

_SMALLEST_ALPHA = 1e-3


@dataclass(frozen=True)
class Choice:
    point: Point  # it has converged only if all that chose it did too
    visited: list[Point]
    cv_loss: np.ndarray = field(default_factory=lambda: np.empty(0))  # the mean at each visited alpha

    def table(self, noise_sd: float) -> dict[str, np.ndarray]:
        """The visited "alphas", the "genes" that ever had a weight, their "coefs" at each, and "cv_loss"."""
        genes, coefs = stacked_weights(self.visited)
        alphas = np.array([point.alpha for point in self.visited])
        return {"alphas": alphas, "genes": genes, "coefs": noise_sd * coefs, "cv_loss": self.cv_loss}


def by_alpha(path: PenaltyPath, alpha: float) -> Choice:
    steps = np.geomspace(1, alpha, 2 + int(np.log(alpha) / np.log(0.7)))
    *visited, last = path.walk(steps, 30 * PATH_TOLERANCE)
    return Choice(last := path.refine(last), [*visited, last])


def by_count(path: PenaltyPath, n_genes: int) -> Choice:
    """Bisect for a fit with `n_genes`. Where none is found, take the fullest one with fewer."""
    visited = []
    for point in path.walk(np.geomspace(1, _SMALLEST_ALPHA, 60), PATH_TOLERANCE):
        visited.append(point)
        if len(point.genes) > n_genes:
            break
    low, best = visited[-1].alpha, path.refine(visited[-2 if len(visited[-1].genes) > n_genes else -1])
    if len(best.genes) > n_genes:
        best = path.refine(visited[0])
    while len(best.genes) != n_genes and best.alpha / low > 1 + 1e-6:
        trial = path.refine(path.recent[-1], float(np.sqrt(low * best.alpha)))
        if len(trial.genes) > n_genes:
            low = trial.alpha
        else:
            best = trial
    return Choice(best, [*(point for point in visited if point.alpha > best.alpha), best])


def by_cross_validation(path: PenaltyPath, null: NullModel, folds: list[Fold]) -> Choice:
    tasks: list[Any] = [lambda: list(path.walk(CV_ALPHAS, PATH_TOLERANCE))]
    tasks += [partial(held_out_losses, null, fold) for fold in folds]
    visited, *held_out = progress(thread_map(call, tasks), "Cross-validation", total=len(tasks))
    losses = np.sum([losses for losses, _ in held_out], axis=0) / sum(len(rows) for _, rows in folds)
    best = path.refine(visited[np.argmin(losses)])
    return Choice(replace(best, converged=best.converged and all(ok for _, ok in held_out)), visited, losses)


def by_admm(path: PenaltyPath, alpha: float, earlier: Choice | None = None) -> Choice:
    """Fit by ADMM from w = 0. A search for the penalty, which takes a hundred fits, is left to Newton."""
    point = solve_admm(path, alpha)
    if earlier is None:
        return Choice(point, [path.origin, point])
    return replace(earlier, point=replace(point, converged=point.converged and earlier.point.converged))
