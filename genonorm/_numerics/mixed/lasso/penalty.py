"""Choosing the penalty of the sparse fit: given, by cross-validation, or by the number of genes wanted."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ...._support.messages import progress
from ...._support.parallel import thread_map
from ...folds import Fold
from ..ep.propagation import Posterior
from .admm import solve_admm
from .cohort import CV_ALPHAS, PATH_TOLERANCE, Cohort, held_out_losses, stacked_weights
from .path import PenaltyPath, Solution

_SMALLEST_ALPHA = 1e-3


@dataclass(frozen=True)
class Choice:
    solution: Solution
    posterior: Posterior
    visited: list[Solution]
    cv_loss: np.ndarray  # the mean held-out loss at each visited alpha, or empty
    converged: bool


def by_alpha(path: PenaltyPath, alpha: float) -> Choice:
    steps = np.geomspace(1, alpha, 2 + int(np.log(alpha) / np.log(0.7)))
    visited = [solution for solution, _ in path.walk(steps, 30 * PATH_TOLERANCE)]
    solution, posterior = path.refine(visited[-1])
    return Choice(solution, posterior, [*visited[:-1], solution], np.empty(0), solution.converged)


def by_count(path: PenaltyPath, n_genes: int) -> Choice:
    """Bisect for a fit with `n_genes`. Where none is found, take the fullest one with fewer."""
    visited = []
    for solution, _ in path.walk(np.geomspace(1, _SMALLEST_ALPHA, 60), PATH_TOLERANCE):
        visited.append(solution)
        if len(solution.genes) > n_genes:
            break
    low, best = visited[-1].alpha, path.refine(visited[-2 if len(visited[-1].genes) > n_genes else -1])
    high = best[0].alpha if len(best[0].genes) <= n_genes else 1.0
    if high == 1.0:
        best = path.refine(visited[0])
    while len(best[0].genes) != n_genes and high / low > 1 + 1e-6:
        trial = path.refine(path.recent[-1], float(np.sqrt(low * high)))
        if len(trial[0].genes) > n_genes:
            low = trial[0].alpha
        else:
            high, best = trial[0].alpha, trial
    visited = [*(solution for solution in visited if solution.alpha > best[0].alpha), best[0]]
    return Choice(*best, visited, np.empty(0), best[0].converged)


def by_cross_validation(path: PenaltyPath, cohort: Cohort, weights: np.ndarray, folds: list[Fold]) -> Choice:
    def whole_path() -> list[Solution]:
        return [solution for solution, _ in path.walk(CV_ALPHAS, PATH_TOLERANCE)]

    losses_of = partial(held_out_losses, cohort, weights, path.null.cavity)
    tasks: list[Any] = [whole_path, *(partial(losses_of, fold) for fold in folds)]
    visited, *held_out = progress(
        thread_map(lambda task: task(), tasks), "Cross-validation", total=len(tasks)
    )
    losses = np.sum([losses for losses, _ in held_out], axis=0) / sum(len(rows) for _, rows in folds)
    solution, posterior = path.refine(visited[np.argmin(losses)])
    return Choice(solution, posterior, visited, losses, solution.converged and all(ok for _, ok in held_out))


def by_admm(path: PenaltyPath, alpha: float, earlier: Choice | None) -> Choice:
    """Fit by ADMM from w = 0. A search for the penalty, which takes a hundred fits, is left to Newton."""
    solution, posterior = solve_admm(path.problem, path.genes, path.null, alpha, path.lambda_max)
    if earlier is None:
        return Choice(solution, posterior, [path.recent[0], solution], np.empty(0), solution.converged)
    return Choice(
        solution, posterior, earlier.visited, earlier.cv_loss, solution.converged and earlier.converged
    )


def path_table(choice: Choice, noise_sd: float) -> dict[str, np.ndarray]:
    """The visited "alphas", the "genes" that ever had a weight, their "coefs" at each, and "cv_loss"."""
    genes, coefs = stacked_weights(choice.visited)
    alphas = np.array([solution.alpha for solution in choice.visited])
    return {"alphas": alphas, "genes": genes, "coefs": noise_sd * coefs, "cv_loss": choice.cv_loss}
