"""The phenotype as the design and the kinships explain it at w = 0, with the weights of greatest evidence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from ..._support.cached_property import once
from ..._support.parallel import serial_blas, thread_map
from ..genes import Genes
from .ep.covariance import Dense, LowRank, weighted_sum
from .ep.large_cohorts import AnchoredSolver
from .ep.propagation import TOLERANCE, Posterior, Problem, propagate
from .kinship.kinds import Kinship, LinearKinship
from .kinship.weights import Term, make_term, starting_cavity

WEIGHTS = (0.0, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
LINEAR_WEIGHTS = (0.0, 1.0, 10.0)
_SEARCH_TOLERANCE = 1e-3  # the evidence is stationary in the sites, so its error is about the square of this
_CLOSE = 0.5  # an anchored estimate of the log evidence is off by far less than this


@dataclass(frozen=True)
class Cohort:
    genes: Genes
    y: np.ndarray
    design: np.ndarray
    kinships: Sequence[Kinship]
    gaussian: bool = False

    def problem(self, terms: Sequence[Term] = ()) -> Problem:
        """With a term for each kinship. Without any, K is 0."""
        parts = [part for term, k in zip(terms, self.kinships, strict=False) for part in term.parts(k)]
        return Problem(self.y, self.design, weighted_sum(parts, len(self.y)), self.gaussian)

    def terms(self, weights: np.ndarray) -> list[Term]:
        """Each kinship keeps its row of `weights`, s and u."""
        return [make_term(k, s, u or None) for k, (s, u) in zip(self.kinships, weights, strict=True)]


@dataclass(frozen=True)
class NullModel:
    cohort: Cohort
    terms: list[Term]
    problem: Problem
    posterior: Posterior

    @property
    def weights(self) -> np.ndarray:
        """A row for each kinship: its weight, and that of its leading axes."""
        return np.array([(term.weight, term.structure) for term in self.terms]).reshape(-1, 2)

    @property
    def corrects(self) -> bool:
        return not all(term.unused for term in self.terms)

    @once
    def axes(self) -> list[np.ndarray]:
        """The leading ones of each kinship."""
        return list(map(Term.axes, self.terms, self.cohort.kinships))


class _RoughFit(NamedTuple):
    """Good for comparing weights, and as a start for `propagate`."""

    terms: list[Term]
    cavity: np.ndarray
    log_evidence: float
    anchored: bool = False


@serial_blas()
def fit_null(
    cohort: Cohort, given: Sequence[float | None], structure: bool, linear_weights: Sequence[float] | None
) -> NullModel:
    """Search one weight at a time, if it is not `given`: the other kinships first, then each linear one's Kr and G.

    `linear_weights` are those to try for G. With None, for Gaussian labels, every weight is then tuned freely.
    """
    linear = [isinstance(kinship, LinearKinship) for kinship in cohort.kinships]
    terms = [
        make_term(k, s or 0.0, 0.0 if structure else None)
        for k, s in zip(cohort.kinships, given, strict=True)
    ]
    best = _rough_fit(cohort, terms)
    for index in np.argsort(linear, kind="stable"):
        if terms[index].values.size:
            best = _best_of(cohort, best, index, "structure", WEIGHTS)
        if given[index] is None:
            best = _best_of(
                cohort, best, index, "weight", linear_weights if linear[index] and linear_weights else WEIGHTS
            )
    terms, cavity = best.terms, best.cavity
    for index, weight in enumerate(given):
        if weight is None and linear_weights is None:
            terms = _tuned(cohort, terms, index)
    if _is_costly(problem := cohort.problem(terms)):  # one anchor saves `propagate` several sweeps
        estimate = AnchoredSolver(problem, TOLERANCE / 10).solve(cavity)
        cavity = estimate.cavity if estimate.converged else cavity
    return NullModel(cohort, terms, problem, propagate(problem, cavity=cavity))


def _with(terms: list[Term], index: int, **weights: Any) -> list[Term]:
    return [*terms[:index], replace(terms[index], **weights), *terms[index + 1 :]]


def _best_of(cohort: Cohort, best: _RoughFit, index: int, field: str, grid: Sequence[float]) -> _RoughFit:
    """Over the grid's values for this field of one term. `best` has the first of them."""
    _ = cohort.kinships[index].covariance  # built once, before the threads need it
    trials = [_with(best.terms, index, **{field: value}) for value in grid[1:]]
    fits = [best, *thread_map(partial(_rough_fit, cohort), trials)]
    top = max(fit.log_evidence for fit in fits)
    close = [fit for fit in fits if fit.log_evidence > top - _CLOSE]

    def exact(fit: _RoughFit) -> _RoughFit:
        return _swept(cohort.problem(fit.terms), fit.terms, fit.cavity) if fit.anchored else fit

    close = list(thread_map(exact, close)) if len(close) > 1 else close
    return reduce(lambda winner, fit: fit if fit.log_evidence > winner.log_evidence + 1e-4 else winner, close)


def _tuned(cohort: Cohort, terms: list[Term], index: int) -> list[Term]:
    """With one weight moved to the best value between its neighbours in `WEIGHTS`."""

    def loss(log_weight: float) -> float:
        trial = _with(terms, index, weight=np.expm1(log_weight))
        return -_swept(cohort.problem(trial), trial).log_evidence

    place = WEIGHTS.index(terms[index].weight)
    bounds = np.log1p(np.take(WEIGHTS, [place - 1, place + 1], mode="clip"))
    best = minimize_scalar(loss, bounds=bounds, options={"xatol": 2e-3})
    is_better = best.fun < loss(np.log1p(terms[index].weight)) - 1e-6
    return _with(terms, index, weight=float(np.expm1(best.x))) if is_better else terms


def _is_costly(problem: Problem) -> bool:
    """Whether it takes several sweeps, each of which costs as much as many anchored updates."""
    narrow = isinstance(problem.covariance, LowRank) and problem.covariance.factor.shape[1] < 50
    return problem.is_large and not narrow and not problem.gaussian


def _rough_fit(cohort: Cohort, terms: list[Term]) -> _RoughFit:
    if not _is_costly(problem := cohort.problem(terms)):
        return _swept(problem, terms)
    solver = AnchoredSolver(problem, _SEARCH_TOLERANCE)
    estimate = solver.solve(starting_cavity(problem, terms))
    if estimate.converged and isinstance(problem.covariance, Dense):
        return _RoughFit(terms, estimate.cavity, solver.log_evidence(estimate), anchored=True)
    return _swept(problem, terms, estimate.cavity if estimate.converged else None)


def _swept(problem: Problem, terms: list[Term], cavity: np.ndarray | None = None) -> _RoughFit:
    posterior = propagate(problem, cavity=cavity, tolerance=_SEARCH_TOLERANCE)
    return _RoughFit(terms, posterior.cavity, posterior.log_evidence)
