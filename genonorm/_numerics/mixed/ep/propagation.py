"""Expectation propagation for y = sign(Z b + X w + e), e ~ N(0, I + K), in site form.

A sweep factors B, takes the best b and w for the current sites, and then updates every site at once.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...._support.cached_property import once
from .covariance import Covariance, DenseWhitening, UpdatedWhitening, Whitening
from .sites import Sites, probit_sites, site_terms

TOLERANCE = 1e-8
MAX_SWEEPS = 500
LARGE = 250  # from this many samples, factorisations are worth sparing
_FLOAT32_FROM = 500  # samples
_PATIENCE, _MEMORY, _DAMPING = 4, 5, 0.5


@dataclass(frozen=True)
class Problem:
    y: np.ndarray  # +1 or -1
    design: np.ndarray  # Z
    covariance: Covariance  # K
    gaussian: bool = False

    def sites(self, cavity: np.ndarray) -> Sites:
        if self.gaussian:  # the sites are exact, and never move
            return Sites(np.ones(len(self.y)), self.y, (self.y - cavity[0]) / (1 + cavity[1]))
        return probit_sites(self.y, cavity[0], cavity[1])

    @property
    def is_large(self) -> bool:
        return len(self.y) >= LARGE

    def first_cavity(self) -> np.ndarray:
        return np.array([[0.0], [self.covariance.mean_variance / 10]]).repeat(len(self.y), axis=1)


@dataclass(frozen=True)
class Projection:
    """A whitening R, and an orthonormal basis Q of R Z, so that Pz = R'(I - Q Q')R."""

    whitening: Whitening
    basis: np.ndarray
    coefficients: np.ndarray  # each row is the b that gives one column of Q

    @classmethod
    def of(cls, whitening: Whitening, design: np.ndarray) -> "Projection":
        whitened = whitening.whiten(design)
        if design.shape[1] == 1:
            size = np.linalg.norm(whitened)
            return cls(whitening, whitened / size, np.array([[1 / size]], float))
        basis, sizes, rotation = np.linalg.svd(whitened, full_matrices=False)
        least = max(1e-10, 10 * np.finfo(whitened.dtype).eps)  # a fold can lose a covariate's level
        kept = sizes > least * sizes[0]
        return cls(whitening, basis[:, kept], rotation[kept] / sizes[kept, None])

    def residuals(self, matrix: np.ndarray) -> np.ndarray:
        whitened = self.whitening.whiten(matrix)
        whitened -= self.basis @ (self.basis.T @ whitened)
        return whitened

    def variances(self, genes: np.ndarray) -> np.ndarray:
        """x' Pz x for each column. NaN for one that is constant, or that the covariates explain."""
        whitened = self._for_variances.whiten(genes).astype(float, copy=False)
        whole = np.einsum("ij,ij->j", whitened, whitened)
        left = whole - np.sum((self.basis.T @ whitened) ** 2, axis=0)
        return np.where(left > 1e-9 * whole, left, np.nan)

    @once
    def _for_variances(self) -> Whitening:
        """In a sum of many squares the rounding of float32 averages out, to under 1e-7, at half the cost."""
        return _in_float32(self.whitening) if len(self.basis) >= _FLOAT32_FROM else self.whitening


def _in_float32(whitening: Whitening) -> Whitening:
    if isinstance(whitening, UpdatedWhitening):
        return UpdatedWhitening(_in_float32(whitening.before), whitening.basis)
    if isinstance(whitening, DenseWhitening):
        return DenseWhitening(whitening.root.astype(np.float32, copy=False))
    return whitening


@dataclass(frozen=True)
class Posterior:
    cavity: np.ndarray  # the means in row 0, the variances in row 1
    dual: np.ndarray  # a = P (t - m); the gradient of -log Z in w is -X'a
    fixed: np.ndarray  # b
    projection: Projection
    log_evidence: float
    noise: float  # the variance of the independent noise: 1 in a probit model
    converged: bool


# Given the projection and the sites' responses t, return X w and how far that w is from optimal.
GeneStep = Callable[[Projection, np.ndarray], tuple[np.ndarray, float]]


def fixed_margins(margins: np.ndarray | float) -> GeneStep:
    return lambda _, response: (np.zeros_like(response) + margins, 0.0)


def propagate(
    problem: Problem,
    step: GeneStep | None = None,
    cavity: np.ndarray | None = None,
    tolerance: float = TOLERANCE,
) -> Posterior:
    """Sweep until the sites stop moving. Without a `step`, w is 0."""
    step = step or fixed_margins(0.0)
    if cavity is None:
        cavity = problem.first_cavity()
    least, stalled, mixer = np.inf, 0, None
    for _ in range(MAX_SWEEPS):
        posterior, error = sweep(problem, step, cavity, tolerance)
        if posterior.converged:
            break
        least, stalled = (error, 0) if error < least / 2 else (least, stalled + 1)
        # Parallel updates cycle on duplicates, or when batch is outcome.
        if mixer is None and stalled >= _PATIENCE:
            mixer = _Anderson()
        cavity = posterior.cavity if mixer is None else mixer.next_cavity(cavity, posterior.cavity)
    return posterior


def sweep(problem: Problem, step: GeneStep, cavity: np.ndarray, tolerance: float) -> tuple[Posterior, float]:
    sites = problem.sites(cavity)
    whitening, variances, half_log_det = problem.covariance.factorize(sites.precision)
    projection = Projection.of(whitening, problem.design)

    margins, breach = step(projection, sites.response)
    residual = whitening.whiten((sites.response - margins)[:, None])[:, 0]
    explained = residual @ projection.basis
    residual -= projection.basis @ explained
    fixed, dual = explained @ projection.coefficients, whitening.adjoint(residual)
    means = margins + problem.design @ fixed + problem.covariance.times(dual) - variances * dual

    updated = np.array([means, variances])
    moved = problem.sites(updated)
    error = max(breach, relative_change(moved.slope, dual), relative_change(moved.precision, sites.precision))
    if problem.gaussian:  # the restricted likelihood, with the noise variance profiled out
        freedom = max(1, len(dual) - len(explained))
        noise = max(residual @ residual / freedom, 1e-12)
        log_volume = np.log(np.linalg.norm(projection.coefficients, axis=1)).sum()
        evidence = -freedom * (np.log(2 * np.pi * noise) + 1) / 2 - half_log_det + log_volume
    else:
        noise, own = 1.0, site_terms(problem.y, cavity, sites.precision, sites.slope)
        evidence = own - half_log_det - residual @ residual / 2
    posterior = Posterior(updated, dual, fixed, projection, float(evidence), float(noise), error <= tolerance)
    return posterior, error


def relative_change(new: np.ndarray, old: np.ndarray) -> float:
    return float(np.abs(new - old).max() / max(np.abs(old).max(), 1e-4))


class _Anderson:
    """Damped Anderson acceleration of the map from one cavity to the next."""

    def __init__(self) -> None:
        self.points: list[np.ndarray] = []
        self.moves: list[np.ndarray] = []

    def next_cavity(self, cavity: np.ndarray, updated: np.ndarray) -> np.ndarray:
        point, move = cavity.ravel(), (updated - cavity).ravel()
        self.points, self.moves = [*self.points[-_MEMORY:], point], [*self.moves[-_MEMORY:], move]
        points, moves = np.diff(self.points, axis=0), np.diff(self.moves, axis=0)
        mix = np.linalg.lstsq(moves.T, move, rcond=1e-10)[0]
        mixed = (point + _DAMPING * move - mix @ (points + _DAMPING * moves)).reshape(2, -1)
        mixed[1] = np.maximum(mixed[1], updated[1] / 10)
        return mixed
