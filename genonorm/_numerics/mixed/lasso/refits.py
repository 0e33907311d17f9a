"""Rough paths on some of a cohort's samples, with each kinship rebuilt on them and its weights kept."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import log_ndtr

from ...folds import Fold
from ...genes import Genes
from ..kinship.cross_covariance import Cross
from ..kinship.folds import split_kinship
from ..kinship.kinds import rebuilt_on
from ..kinship.weights import noise_cross, starting_cavity
from ..null_model import Cohort, NullModel
from .path import PenaltyPath
from .path_point import Point, PointSolver, stacked_weights

PATH_TOLERANCE = 1e-3  # for fits that only choose a penalty or order the genes
CV_ALPHAS = np.geomspace(1, 0.1, 30)
_STABILITY_ALPHAS = np.geomspace(1, 0.05, 40)


def held_out_losses(null: NullModel, fold: Fold) -> tuple[np.ndarray, bool]:
    """The held-out samples' summed loss at each of `CV_ALPHAS`, and whether every fit converged."""
    cohort, held_out = null.cohort, fold[1]
    genes, walk, cross = _fold_path(null, fold)
    used, coefs = stacked_weights(points := list(walk))  # so the held-out samples' genes are read only once
    means = coefs @ replace(genes, rows=cohort.genes.rows[held_out]).columns(used).T
    means += np.array([point.fixed for point in points]) @ cohort.design[held_out].T
    if cross is not None:
        means += (cross[0] @ np.array([point.dual for point in points]).T).T
    y = cohort.y[held_out]
    spreads = np.sqrt(1 + np.array([point.new_variances for point in points]).reshape(len(points), -1))
    losses = (y - means) ** 2 if cohort.gaussian else -log_ndtr(y * means / spreads)
    return losses.sum(axis=1), all(point.converged for point in points)


def _fold_path(null: NullModel, fold: Fold) -> tuple[Genes, Iterator[Point], Cross | None]:
    """A function of its own, so that the kinships are freed once K is built from them."""
    part = _subset(null.cohort, fold[0], null.weights)
    splits = [
        (rebuilt, None) if term.unused else split_kinship(whole, rebuilt, fold)
        for whole, rebuilt, term in zip(null.cohort.kinships, part.kinships, null.terms, strict=True)
    ]
    part = replace(part, kinships=[kinship for kinship, _ in splits])
    terms = part.terms(null.weights)
    problem, cross = part.problem(terms), noise_cross(terms, [cross for _, cross in splits])
    solver = PointSolver(problem, PATH_TOLERANCE, cross)
    path = PenaltyPath(problem, part.genes, solver.null(null.posterior.cavity[:, fold[0]]))
    return part.genes, path.walk(CV_ALPHAS, solver), cross


def first_to_enter(task: tuple[Cohort, np.ndarray, int], rows: np.ndarray) -> tuple[np.ndarray, bool]:
    """For a cohort, its weights and a count: the first genes to enter on these rows, and whether all converged."""
    cohort, weights, count = task
    part, entered, converged = _subset(cohort, rows, weights), np.empty(0, int), True
    problem = part.problem(terms := part.terms(weights))
    solver = PointSolver(problem, PATH_TOLERANCE)
    origin = solver.null(starting_cavity(problem, terms) if problem.is_large else None)
    for point in PenaltyPath(problem, part.genes, origin).walk(_STABILITY_ALPHAS, solver):
        by_size = point.genes[np.argsort(-np.abs(point.weights), kind="stable")]
        entered = np.concatenate([entered, by_size[~np.isin(by_size, entered)]])
        converged = converged and point.converged
        if len(entered) >= count:
            break
    return entered[:count], converged


def _subset(cohort: Cohort, rows: np.ndarray, weights: np.ndarray) -> Cohort:
    # float32 is ample for PATH_TOLERANCE, unless a huge weight magnifies its rounding.
    genes = cohort.genes.subset(rows, np.float32 if weights.max(initial=0) <= 1e3 else np.float64)
    kinships = rebuilt_on(cohort.kinships, rows, cohort.genes, genes)
    return Cohort(genes, cohort.y[rows], cohort.design[rows], kinships, cohort.gaussian)
