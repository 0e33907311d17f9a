"""The noise covariance as a weighted sum of kinships, and the weights that maximise the evidence at w = 0."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..._support.parallel import thread_map
from .covariance import Covariance, LowRank, weighted_sum
from .ep import Posterior, Problem, propagate
from .kinships import Cross, Kinship, LinearKinship

WEIGHTS = (0.0, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
LINEAR_WEIGHTS = (0.0, 1.0, 10.0)
_SEARCH_TOLERANCE = 1e-3  # the evidence is stationary in the sites, so its error is about the square of this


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
        between, own = kinship
        if self.structure == 0:
            return self.weight * self.scale * between, self.weight * self.scale * own
        along, strength = between @ self.vectors, (1 + self.weight) * self.structure
        return (
            self.weight * self.scale * between + strength * along @ self.vectors.T,
            self.weight * self.scale * own + strength * np.sum(along**2 / self.values, axis=1),
        )


def make_term(kinship: Kinship, weight: float, structure: float | None) -> Term:
    """With `structure=None` there is no Kr."""
    if structure is None or not isinstance(kinship, LinearKinship):
        scale = 1.0 if isinstance(kinship, LinearKinship) else 1 / (kinship.covariance.mean_variance or 1.0)
        return Term(weight, 0.0, scale, np.empty(0), np.empty((0, 0)))
    values, vectors = kinship.covariance.eigen
    count = _count_leading(values, len(vectors), kinship.n_genes)
    return Term(weight, structure, 1.0, values[:count].copy(), vectors[:, :count].copy())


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


def estimate_terms(
    problem: Problem,
    kinships: Sequence[Kinship],
    given: Sequence[float | None],
    structure: bool,
    linear_weights: Sequence[float],
) -> tuple[list[Term], Posterior]:
    """Search one weight at a time: the other kinships first, then each linear one's Kr and G.

    Return the terms, and a rough fit at w = 0 under them.
    """
    linear = [isinstance(kinship, LinearKinship) for kinship in kinships]
    terms = [
        make_term(kinship, weight or 0.0, 0.0 if structure else None)
        for kinship, weight in zip(kinships, given, strict=True)
    ]

    def fit(trial: list[Term]) -> Posterior:
        covariance = total(trial, kinships, len(problem.y))
        return propagate(replace(problem, covariance=covariance), tolerance=_SEARCH_TOLERANCE)

    def search(index: int, options: list[Term]) -> Posterior:
        trials = [[*terms[:index], option, *terms[index + 1 :]] for option in options]
        winner = best
        for option, posterior in zip(options, thread_map(fit, trials), strict=True):
            if posterior.log_evidence > winner.log_evidence + 1e-4:
                terms[index], winner = option, posterior
        return winner

    best = fit(terms)
    for index in np.argsort(linear, kind="stable"):
        if terms[index].values.size:
            best = search(index, [replace(terms[index], structure=u) for u in WEIGHTS[1:]])
        if given[index] is None:
            grid = linear_weights if linear[index] else WEIGHTS
            best = search(index, [replace(terms[index], weight=s) for s in grid[1:]])
    return terms, best


def leading_axes(terms: Sequence[Term], kinships: Sequence[Kinship], n: int) -> np.ndarray:
    """Centred unit vectors in columns: those of each kinship's Kr, or else its first eigenvector."""
    axes = [
        term.vectors if term.values.size else _first_axes(k) for term, k in zip(terms, kinships, strict=True)
    ]
    return np.hstack([np.empty((n, 0)), *axes])


def _first_axes(kinship: Kinship) -> np.ndarray:
    covariance = kinship.covariance
    values, vectors = (covariance if isinstance(kinship, LinearKinship) else covariance.centred()).eigen
    tied = vectors[:, values > max((1 - 1e-8) * values.max(initial=0), 1e-10 * covariance.mean_variance)]
    if tied.shape[1] < 2:
        return tied
    # Equal batches tie, and any mixture of them would be a first eigenvector. The direction of each sample
    # within that space, which for batches is its batch's contrast, does not depend on the solver.
    _, distinct = np.unique(tied.round(8) + 0.0, axis=0, return_index=True)
    axes = tied @ tied[distinct].T
    lengths = np.linalg.norm(axes, axis=0)
    return axes[:, lengths > 1e-6] / lengths[lengths > 1e-6]
