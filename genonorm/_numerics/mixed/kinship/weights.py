"""The noise covariance K as a weighted sum of kinships."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..ep.covariance import Covariance, LowRank
from ..ep.propagation import Problem, propagate
from .cross_covariance import Cross, Factored, weighted_between
from .kinds import Kinship, LinearKinship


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

    def axes(self, kinship: Kinship) -> np.ndarray:
        """Centred unit vectors in columns: those of Kr, or else the kinship's first eigenvector."""
        return self.vectors if self.values.size else _first_axes(kinship)


def noise_cross(terms: Sequence[Term], crosses: Sequence[Cross | None]) -> Cross | None:
    """K between new and training samples, and the new samples' own. A term with no weight needs no cross."""
    parts, diagonals = [], []
    for term, cross in zip(terms, crosses, strict=True):
        if cross and (weight := term.weight * term.scale):
            parts.append((weight, cross[0]))
            diagonals.append(weight * cross[1])
        if cross and term.structure:  # Kr is extended to them by projection on its axes
            along, strength = cross[0] @ term.vectors, (1 + term.weight) * term.structure
            parts.append((strength, Factored(along, term.vectors)))
            diagonals.append(strength * np.sum(along**2 / term.values, axis=1))
    return (weighted_between(parts), np.sum(diagonals, axis=0)) if parts else None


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
    if isinstance(problem.covariance, LowRank):  # labels of a precision near 0.4 each pin the rest down
        noise = min(noise, 1 + problem.covariance.factor.shape[1] / (0.4 * n))
    simpler = replace(problem, covariance=LowRank(leading.factor / np.sqrt(noise)))
    means, variances = propagate(simpler, tolerance=0.02).cavity
    return np.array([means * np.sqrt(noise), (1 + variances) * noise - 1])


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
