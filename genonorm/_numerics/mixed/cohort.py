"""A cohort as the selector sees it, and the work that refits it on some of its samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import log_ndtr

from ..folds import Fold
from ..genes import Genes
from .covariance import LowRank, Whitening
from .ep import Posterior, Problem, propagate
from .kinships import Cross, Kinship, rebuilt_on
from .noise import Term, make_term, total
from .path import PenaltyPath

PATH_TOLERANCE = 1e-3  # for fits that only choose a penalty or order the genes
CV_ALPHAS = np.geomspace(1, 0.1, 30)
_STABILITY_ALPHAS = np.geomspace(1, 0.05, 40)


@dataclass(frozen=True)
class Cohort:
    genes: Genes
    y: np.ndarray
    design: np.ndarray
    kinships: Sequence[Kinship]
    gaussian: bool = False

    def subset(self, rows: np.ndarray, dtype: type) -> "Cohort":
        genes = self.genes.subset(rows, dtype)
        kinships = rebuilt_on(self.kinships, rows, self.genes, genes)
        return Cohort(genes, self.y[rows], self.design[rows], kinships, self.gaussian)

    def problem(self, terms: Sequence[Term] | None) -> Problem:
        """With `terms=None`, K is 0."""
        n = len(self.y)
        covariance = LowRank(np.empty((n, 0))) if terms is None else total(terms, self.kinships, n)
        return Problem(self.y, self.design, covariance, self.gaussian)

    def refit(self, rows: np.ndarray, weights: np.ndarray) -> tuple["Cohort", list[Term], PenaltyPath]:
        """Start a path on these samples. Each kinship is rebuilt; its row of `weights`, s and u, is kept."""
        # float32 is ample for PATH_TOLERANCE, unless a huge weight magnifies its rounding.
        part = self.subset(rows, np.float32 if weights.max(initial=0) <= 1e3 else np.float64)
        terms = [
            make_term(kinship, s, u or None) for kinship, (s, u) in zip(part.kinships, weights, strict=True)
        ]
        problem = part.problem(terms)
        return (
            part,
            terms,
            PenaltyPath(problem, part.genes, propagate(problem, tolerance=PATH_TOLERANCE / 10)),
        )


def noise_cross(terms: Sequence[Term], crosses: Sequence[Cross | None]) -> Cross | None:
    """K between new and training samples, and the new samples' own. A term with no weight needs no cross."""
    parts = [
        term.cross(cross) for term, cross in zip(terms, crosses, strict=True) if cross and not term.unused
    ]
    if not parts:
        return None
    return np.sum([between for between, _ in parts], axis=0), np.sum([own for _, own in parts], axis=0)


def predicted_noise(cross: Cross | None, dual: np.ndarray, whitening: Whitening) -> tuple[Any, Any]:
    """The mean and sd of new samples' noise, given the training labels. P(positive) = Phi((m + mean) / sd)."""
    if cross is None:
        return 0.0, 1.0
    between, own = cross
    return between @ dual, np.sqrt(1 + np.maximum(own - np.sum(whitening.whiten(between.T) ** 2, axis=0), 0))


def held_out_losses(cohort: Cohort, weights: np.ndarray, fold: Fold) -> tuple[np.ndarray, bool]:
    """The held-out samples' summed loss at each of `CV_ALPHAS`, and whether every fit converged."""
    training, held_out = fold
    part, terms, path = cohort.refit(training, weights)
    crosses = [
        None if term.unused else rebuilt.cross(whole.data(held_out))
        for term, rebuilt, whole in zip(terms, part.kinships, cohort.kinships, strict=True)
    ]
    cross = noise_cross(terms, crosses)

    def without_genes(posterior: Posterior) -> tuple[Any, Any]:
        shift, spread = predicted_noise(cross, posterior.dual, posterior.projection.whitening)
        return cohort.design[held_out] @ posterior.fixed + shift, spread

    solutions, scores = zip(*path.walk(CV_ALPHAS, PATH_TOLERANCE, without_genes), strict=True)

    # The held-out samples' genes are read once, for the whole path.
    used = np.unique(np.concatenate([solution.genes for solution in solutions]))
    columns = replace(part.genes, rows=cohort.genes.rows[held_out]).columns(used)
    y, losses = cohort.y[held_out], []
    for solution, (base, spread) in zip(solutions, scores, strict=True):
        means = base + columns[:, np.searchsorted(used, solution.genes)] @ solution.weights
        losses.append(np.sum((y - means) ** 2) if cohort.gaussian else -np.sum(log_ndtr(y * means / spread)))
    return np.array(losses), all(solution.converged for solution in solutions)


def first_to_enter(
    cohort: Cohort, weights: np.ndarray, rows: np.ndarray, count: int
) -> tuple[np.ndarray, bool]:
    """The first `count` genes to get a weight on these samples, and whether every fit converged."""
    path, entered, converged = cohort.refit(rows, weights)[2], np.empty(0, int), True
    for solution, _ in path.walk(_STABILITY_ALPHAS, PATH_TOLERANCE):
        by_size = solution.genes[np.argsort(-np.abs(solution.weights), kind="stable")]
        entered = np.concatenate([entered, by_size[~np.isin(by_size, entered)]])
        converged = converged and solution.converged
        if len(entered) >= count:
            break
    return entered[:count], converged
