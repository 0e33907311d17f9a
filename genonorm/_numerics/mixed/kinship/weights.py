"""The noise covariance as a weighted sum of kinships, and the weights that maximise the evidence at w = 0."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize_scalar

from ...._support.parallel import thread_map
from ..ep.covariance import Covariance, Dense, LowRank, weighted_sum
from ..ep.large_cohorts import AnchoredSolver
from ..ep.propagation import TOLERANCE, Problem, propagate
from .cross_covariance import Cross, Factored, weighted_between
from .kinds import Kinship, LinearKinship

WEIGHTS = (0.0, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
LINEAR_WEIGHTS = (0.0, 1.0, 10.0)
_SEARCH_TOLERANCE = 1e-3  # the evidence is stationary in the sites, so its error is about the square of this
_CLOSE = 0.5  # an anchored estimate of the log evidence is off by far less than this


@dataclass(frozen=True)
class Term:
    """One kinship's share of K: weight * scale * G + (1 + weight) * structure * Kr."""

    weight: float
    structure: float
    scale: float  # brings the mean diagonal to 1
    values: np.ndarray  # the eigencomponents that make up Kr
    vectors: np.ndarray

    @property
    def unused(self) -> bool:
        return self.weight == 0 and self.structure == 0

    def parts(self, kinship: Kinship) -> list[tuple[float, Covariance]]:
        if self.unused:
            return []
        leading = LowRank(self.vectors * np.sqrt(self.values))
        return [(self.weight * self.scale, kinship.covariance), ((1 + self.weight) * self.structure, leading)]

    def cross(self, kinship: Cross) -> Cross:
        """New samples' share of K, with Kr extended to them by projection on its axes."""
        (between, diagonal), weight = kinship, self.weight * self.scale
        parts = [(weight, between)] if weight or not self.structure else []
        diagonal = weight * diagonal
        if self.structure:
            along, strength = between @ self.vectors, (1 + self.weight) * self.structure
            parts.append((strength, Factored(along, self.vectors)))
            diagonal += strength * np.sum(along**2 / self.values, axis=1)
        return weighted_between(parts), diagonal


def make_term(kinship: Kinship, weight: float, structure: float | None) -> Term:
    """With `structure=None` there is no Kr."""
    if structure is None or not isinstance(kinship, LinearKinship):
        scale = 1.0 if isinstance(kinship, LinearKinship) else 1 / (kinship.covariance.mean_variance or 1.0)
        return Term(weight, 0.0, scale, np.empty(0), np.empty((0, 0)))
    values, vectors = kinship.covariance.spectrum()
    count = _count_leading(values, kinship.covariance.size, kinship.n_genes)
    return Term(weight, structure, 1.0, values[:count].copy(), vectors(count))


def _count_leading(values: np.ndarray, n: int, p: int) -> int:
    """How many eigenvalues stand above the noise, by the threshold of Gavish and Donoho."""
    rank = int(np.sum(values > 1e-5))  # G has a mean diagonal of 1, and may have been summed in float32
    if rank == 0:
        return 0
    beta = min(n, p) / max(n, p)
    omega = 0.56 * beta**3 - 0.95 * beta**2 + 1.82 * beta + 1.43
    # Centring costs one rank. Further zeros come from duplicates, and say nothing about the noise.
    return int(np.sum(values[:rank] > omega**2 * np.median(values[: min(n, p, rank + 1)])))


def total(terms: Sequence[Term], kinships: Sequence[Kinship], n: int) -> Covariance:
    return weighted_sum(
        [part for term, kinship in zip(terms, kinships, strict=True) for part in term.parts(kinship)], n
    )


@dataclass(frozen=True)
class RoughFit:
    """A fit at w = 0 that is good for comparing weights, and as a start for `propagate`."""

    cavity: np.ndarray
    log_evidence: float
    anchored: bool = False


def estimate_terms(
    problem: Problem,
    kinships: Sequence[Kinship],
    given: Sequence[float | None],
    structure: bool,
    linear_weights: Sequence[float],
) -> tuple[list[Term], RoughFit]:
    """Search one weight at a time: the other kinships first, then each linear one's Kr and G.

    Return the terms, and a rough fit at w = 0 under them.
    """
    linear = [isinstance(kinship, LinearKinship) for kinship in kinships]
    terms = [
        make_term(kinship, weight or 0.0, 0.0 if structure else None)
        for kinship, weight in zip(kinships, given, strict=True)
    ]

    def under(trial: list[Term]) -> Problem:
        return replace(problem, covariance=total(trial, kinships, len(problem.y)))

    def fit(trial: list[Term]) -> RoughFit:
        return _rough_fit(under(trial), trial)

    def search(index: int, options: list[Term]) -> RoughFit:
        trials = [list(terms), *([*terms[:index], option, *terms[index + 1 :]] for option in options)]
        _ = options and kinships[index].covariance  # built once, before the threads need it
        fits = [best, *thread_map(fit, trials[1:])]
        swept = thread_map(lambda k: (k, _swept(under(trials[k]), fits[k].cavity)), _too_close_to_call(fits))
        for k, rough in list(swept):
            fits[k] = rough
        winner = fits[0]
        for option, rough in zip(options, fits[1:], strict=True):
            if rough.log_evidence > winner.log_evidence + 1e-4:
                terms[index], winner = option, rough
        return winner

    best = fit(terms)
    for index in np.argsort(linear, kind="stable"):
        if terms[index].values.size:
            best = search(index, [replace(terms[index], structure=u) for u in WEIGHTS[1:]])
        if given[index] is None:
            grid = linear_weights if linear[index] else WEIGHTS
            best = search(index, [replace(terms[index], weight=s) for s in grid[1:]])
    if problem.is_large and _is_costly(chosen := under(terms)):  # one anchor saves `propagate` several sweeps
        estimate = AnchoredSolver(chosen, TOLERANCE / 10).solve(best.cavity)
        best = replace(best, cavity=estimate.cavity) if estimate.converged else best
    return terms, best


def refined_terms(
    problem: Problem, kinships: Sequence[Kinship], given: Sequence[float | None], terms: Sequence[Term]
) -> list[Term]:
    """Move each estimated weight to the best value between its neighbours in `WEIGHTS`. For Gaussian labels."""
    terms = list(terms)

    def loss(log_weight: float, index: int) -> float:
        trial = [*terms[:index], replace(terms[index], weight=np.expm1(log_weight)), *terms[index + 1 :]]
        return -_swept(replace(problem, covariance=total(trial, kinships, len(problem.y))), None).log_evidence

    for index in [index for index, weight in enumerate(given) if weight is None]:
        place = WEIGHTS.index(terms[index].weight)
        bounds = np.log1p(np.take(WEIGHTS, [place - 1, place + 1], mode="clip"))
        best = minimize_scalar(loss, bounds=bounds, args=(index,), options={"xatol": 2e-3})
        if best.fun < loss(np.log1p(terms[index].weight), index) - 1e-6:
            terms[index] = replace(terms[index], weight=float(np.expm1(best.x)))
    return terms


def _too_close_to_call(fits: Sequence[RoughFit]) -> list[int]:
    top = max(fit.log_evidence for fit in fits)
    close = [k for k, fit in enumerate(fits) if fit.log_evidence > top - _CLOSE]
    return [k for k in close if fits[k].anchored and len(close) > 1]


def _is_costly(problem: Problem) -> bool:
    """Whether it takes several sweeps, each of which costs as much as many anchored updates."""
    narrow = isinstance(problem.covariance, LowRank) and problem.covariance.factor.shape[1] < 50
    return problem.is_large and not narrow and not problem.gaussian


def _rough_fit(problem: Problem, terms: Sequence[Term]) -> RoughFit:
    if not _is_costly(problem):
        return _swept(problem, None)
    solver = AnchoredSolver(problem, _SEARCH_TOLERANCE)
    estimate = solver.solve(starting_cavity(problem, terms))
    if estimate.converged and isinstance(problem.covariance, Dense):
        return RoughFit(estimate.cavity, solver.log_evidence(estimate), anchored=True)
    return _swept(problem, estimate.cavity if estimate.converged else None)


def _swept(problem: Problem, cavity: np.ndarray | None) -> RoughFit:
    posterior = propagate(problem, cavity=cavity, tolerance=_SEARCH_TOLERANCE)
    return RoughFit(posterior.cavity, posterior.log_evidence)


def starting_cavity(problem: Problem, terms: Sequence[Term]) -> np.ndarray:
    """The cavity if each kinship were its leading components and independent noise, which is quick to fit."""
    if not all(term.values.size or term.unused for term in terms):
        return problem.first_cavity()
    n, used = len(problem.y), [term for term in terms if not term.unused]
    factors = [
        term.vectors * np.sqrt((term.weight + (1 + term.weight) * term.structure) * term.values)
        for term in used
    ]
    leading = LowRank(np.hstack([np.empty((n, 0)), *factors]))
    noise = 1 + max(problem.covariance.mean_variance - leading.mean_variance, 0)
    if isinstance(
        problem.covariance, LowRank
    ):  # the labels, with a precision near 0.4 each, pin the rest down
        noise = min(noise, 1 + problem.covariance.factor.shape[1] / (0.4 * n))
    simpler = replace(problem, covariance=LowRank(leading.factor / np.sqrt(noise)))
    means, variances = propagate(simpler, tolerance=0.02).cavity
    return np.array([means * np.sqrt(noise), (1 + variances) * noise - 1])


def leading_axes(terms: Sequence[Term], kinships: Sequence[Kinship], n: int) -> np.ndarray:
    """Centred unit vectors in columns: those of each kinship's Kr, or else its first eigenvector."""
    axes = [
        term.vectors if term.values.size else _first_axes(k) for term, k in zip(terms, kinships, strict=True)
    ]
    return np.hstack([np.empty((n, 0)), *axes])


def _first_axes(kinship: Kinship) -> np.ndarray:
    covariance = kinship.covariance
    centred = covariance if isinstance(kinship, LinearKinship) else covariance.centred()
    values, vectors = centred.spectrum()
    least = max((1 - 1e-8) * values.max(initial=0), 1e-10 * covariance.mean_variance)
    tied = vectors(int(np.sum(values > least)))
    if tied.shape[1] < 2:
        return tied
    # Equal batches tie, and any mixture of them would be a first eigenvector. The direction of each sample
    # within that space, which for batches is its batch's contrast, does not depend on the solver.
    _, distinct = np.unique(tied.round(8) + 0.0, axis=0, return_index=True)
    axes = tied @ tied[distinct].T
    lengths = np.linalg.norm(axes, axis=0)
    return axes[:, lengths > 1e-6] / lengths[lengths > 1e-6]
