"""A cohort as the selector sees it, and the work that refits it on some of its samples."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import log_ndtr

from ...folds import Fold
from ...genes import Genes
from ..ep.covariance import LowRank, Whitening
from ..ep.propagation import Problem
from ..kinship.cross_covariance import Cross, unexplained, weighted_between
from ..kinship.folds import split_kinship
from ..kinship.kinds import Kinship, rebuilt_on
from ..kinship.weights import Term, make_term, starting_cavity, total
from .path import PenaltyPath
from .path_point import Point, PointSolver, Solution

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

    def for_refit(self, rows: np.ndarray, weights: np.ndarray) -> "Cohort":
        # float32 is ample for PATH_TOLERANCE, unless a huge weight magnifies its rounding.
        return self.subset(rows, np.float32 if weights.max(initial=0) <= 1e3 else np.float64)

    def terms(self, weights: np.ndarray) -> list[Term]:
        """Each kinship keeps its row of `weights`, s and u."""
        return [make_term(k, s, u or None) for k, (s, u) in zip(self.kinships, weights, strict=True)]

    def walk(
        self,
        terms: Sequence[Term],
        alphas: np.ndarray,
        cross: Cross | None = None,
        start: np.ndarray | None = None,
    ) -> Iterator[Point]:
        """A rough path. A large cohort's is quicker from a `start`, a cavity near its own at w = 0."""
        problem = self.problem(terms)
        solver = PointSolver(problem, PATH_TOLERANCE, cross)
        null = solver.null(starting_cavity(problem, terms) if problem.is_large and start is None else start)
        return (point for _, point in PenaltyPath(problem, self.genes, null).walk(alphas, solver))


def noise_cross(terms: Sequence[Term], crosses: Sequence[Cross | None]) -> Cross | None:
    """K between new and training samples, and the new samples' own. A term with no weight needs no cross."""
    parts = [
        term.cross(cross) for term, cross in zip(terms, crosses, strict=True) if cross and not term.unused
    ]
    if not parts:
        return None
    if len(parts) == 1:
        return parts[0]
    betweens, diagonals = zip(*parts, strict=True)
    return weighted_between([(1.0, between) for between in betweens]), np.sum(diagonals, axis=0)


def predicted_noise(cross: Cross | None, dual: np.ndarray, whitening: Whitening) -> tuple[Any, Any]:
    """The mean and sd of new samples' noise, given the training labels. P(positive) = Phi((m + mean) / sd)."""
    if cross is None:
        return 0.0, 1.0
    return cross[0] @ dual, np.sqrt(1 + unexplained(cross, whitening))


def held_out_losses(
    cohort: Cohort, weights: np.ndarray, cavity: np.ndarray, fold: Fold
) -> tuple[np.ndarray, bool]:
    """The held-out samples' summed loss at each of `CV_ALPHAS`, and whether every fit converged.

    `cavity` is the whole cohort's at w = 0. The fold's solver only starts from it.
    """
    genes, walk, cross = _fold_path(cohort, weights, cavity, fold)
    held_out, points = fold[1], list(walk)
    solutions = [point.solution for point in points]

    # The held-out samples' genes are read once, for the whole path.
    used, coefs = stacked_weights(solutions)
    means = coefs @ replace(genes, rows=cohort.genes.rows[held_out]).columns(used).T
    means += np.array([point.fixed for point in points]) @ cohort.design[held_out].T
    if cross is not None:
        means += (cross[0] @ np.array([solution.dual for solution in solutions]).T).T
    y = cohort.y[held_out]
    spreads = np.sqrt(1 + np.array([point.new_variances for point in points]).reshape(len(points), -1))
    losses = (y - means) ** 2 if cohort.gaussian else -log_ndtr(y * means / spreads)
    return losses.sum(axis=1), all(solution.converged for solution in solutions)


def _fold_path(
    cohort: Cohort, weights: np.ndarray, cavity: np.ndarray, fold: Fold
) -> tuple[Genes, Iterable[Point], Cross | None]:
    """A function of its own, so that the kinships are freed once K is built from them."""
    part = cohort.for_refit(fold[0], weights)
    splits = [
        split_kinship(whole, rebuilt, fold) if row.any() else (rebuilt, None)
        for whole, rebuilt, row in zip(cohort.kinships, part.kinships, weights, strict=True)
    ]
    part = replace(part, kinships=[kinship for kinship, _ in splits])
    terms = part.terms(weights)
    cross = noise_cross(terms, [cross for _, cross in splits])
    return part.genes, part.walk(terms, CV_ALPHAS, cross, cavity[:, fold[0]]), cross


def stacked_weights(solutions: Sequence[Solution]) -> tuple[np.ndarray, np.ndarray]:
    """The genes that ever have a weight, and a row of their weights for each solution."""
    genes = np.unique(np.concatenate([solution.genes for solution in solutions]))
    weights = np.zeros((len(solutions), len(genes)))
    for row, solution in zip(weights, solutions, strict=True):
        row[np.searchsorted(genes, solution.genes)] = solution.weights
    return genes, weights


def first_to_enter(
    cohort: Cohort, weights: np.ndarray, rows: np.ndarray, count: int
) -> tuple[np.ndarray, bool]:
    """The first `count` genes to get a weight on these samples, and whether every fit converged."""
    part, entered, converged = cohort.for_refit(rows, weights), np.empty(0, int), True
    for point in part.walk(part.terms(weights), _STABILITY_ALPHAS):
        solution = point.solution
        by_size = solution.genes[np.argsort(-np.abs(solution.weights), kind="stable")]
        entered = np.concatenate([entered, by_size[~np.isin(by_size, entered)]])
        converged = converged and solution.converged
        if len(entered) >= count:
            break
    return entered[:count], converged
