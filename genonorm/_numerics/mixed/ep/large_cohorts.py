"""Expectation propagation for large cohorts, with one factorisation for many updates.

Given the cavity variances v, the fixed point a = g(c), c = m + K a - v a does not involve the site precisions.
So the anchor's precisions serve in place of the current ones, and only set how fast the updates converge.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr

from ..kinship.cross_covariance import Cross
from .propagation import Problem, Projection, relative_change
from .variance_updates import Anchor, DenseAnchor, anchor_at

_MAX_UPDATES = 60
_PATIENCE = 12  # updates after which a new anchor is the quicker way
_MEMORY, _RIDGE = 8, 1e-3
_DOUBT = 5  # times the tolerance: a fit moves by about a tenth of the doubt in its variances

# Given the projection and the whitened response, return what the best w leaves of it, and how far w is from optimal.
WhitenedStep = Callable[[Projection, np.ndarray], tuple[np.ndarray, float]]


@dataclass(frozen=True)
class Estimate:
    cavity: np.ndarray
    dual: np.ndarray
    precision: np.ndarray
    response: np.ndarray
    converged: bool


class AnchoredSolver:
    """Solves a run of nearby problems. One that it leaves unconverged is for `propagate` to finish."""

    def __init__(self, problem: Problem, tolerance: float, cross: Cross | None = None) -> None:
        self.problem, self.tolerance, self._cross = problem, tolerance, cross
        # float32 is ample for a rough fit, unless a large K magnifies its rounding.
        rough = tolerance >= 1e-4 and problem.covariance.mean_variance <= 100
        self._dtype: type = np.float32 if rough else np.float64
        self._floor = 0.02 if rough else 1e-6
        self._anchor: Anchor | None = None
        self._secants = _Secants(len(problem.y))

    def solve(self, cavity: np.ndarray, step: WhitenedStep | None = None, share: float = 1.0) -> Estimate:
        """Update until the error is within this `share` of the tolerance. Without a `step`, w is 0."""
        error, age = 0.0, 0
        self._secants.begin()
        for _ in range(_MAX_UPDATES):
            sites = self.problem.sites(cavity)
            anchor = self._anchor or self._move_anchor(sites.precision)
            variances, doubt = anchor.variances(sites.precision)
            doubtful = doubt > max(_DOUBT * self.tolerance, 1e-7)
            if age >= _PATIENCE or (doubtful and (error < 0.03 or doubt > 0.3)):
                del anchor
                anchor, age, doubtful = self._move_anchor(sites.precision), 0, False
                variances, _ = anchor.variances(sites.precision)

            response = cavity[0] + sites.slope * (cavity[1] + 1 / anchor.precision)
            residual, breach = self.projection.residuals(response[:, None])[:, 0], 0.0
            if step is not None:
                residual, breach = step(self.projection, residual)
            dual = anchor.whitening.adjoint(residual).astype(float, copy=False)
            updated = np.array([response - dual * (variances + 1 / anchor.precision), variances])

            moved = self.problem.sites(updated)
            change = np.abs((variances - cavity[1]) / (1 + variances)).max()
            error, age = max(breach, change, relative_change(moved.slope, dual)), age + 1
            cavity = np.array([self._secants.next_means(cavity[0], updated[0]), variances])
            if converged := bool(error <= share * self.tolerance and not doubtful):
                break
        return Estimate(updated, dual, moved.precision, response, converged)

    def _move_anchor(self, precision: np.ndarray) -> Anchor:
        self._anchor = None
        vars(self).pop("projection", None)  # frees the last factorisation before the next is made
        floored = np.maximum(precision, self._floor * precision.mean())  # 1 / tau magnifies rounding
        self._anchor = anchor_at(self.problem.covariance, floored, self._dtype, self._cross)
        self.projection = Projection.of(self._anchor.whitening, self.problem.design)
        self._fixed_of = self._anchor.whitening.adjoint(self.projection.basis.T)
        self._secants = _Secants(len(precision))
        return self._anchor

    def forecast(self, estimate: Estimate, margins: np.ndarray) -> tuple[np.ndarray, np.ndarray | float]:
        """For the latest estimate and its X w: b, and what `unexplained` gives for the cross."""
        assert self._anchor is not None
        fixed = self._fixed_of @ (estimate.response - margins) @ self.projection.coefficients
        return fixed, 0.0 if self._cross is None else self._anchor.new_variances(estimate.precision)

    def log_evidence(self, estimate: Estimate) -> float:
        """Of the latest estimate, for a probit model with a dense K at w = 0."""
        assert isinstance(self._anchor, DenseAnchor)
        (means, variances), precision = estimate.cavity, estimate.precision
        by_site = (
            log_ndtr(self.problem.y * means / np.sqrt(1 + variances)) + np.log1p(precision * variances) / 2
        )
        return float(by_site.sum() - estimate.dual @ means / 2 - self._anchor.half_log_det(precision))


class _Secants:
    """Anderson acceleration that remembers earlier problems, whose updates have nearly the same slope."""

    def __init__(self, n: int) -> None:
        self._moves, self._results = np.zeros((2, _MEMORY, n))  # differences between successive updates
        self._count = 0
        self._last: tuple[np.ndarray, np.ndarray] | None = None

    def begin(self) -> None:
        self._last = None

    def next_means(self, means: np.ndarray, updated: np.ndarray) -> np.ndarray:
        move = updated - means
        if self._last is not None and (size := np.linalg.norm(change := move - self._last[0])) > 0:
            slot, self._count = self._count % _MEMORY, self._count + 1
            self._moves[slot], self._results[slot] = change / size, (updated - self._last[1]) / size
        self._last = move, updated
        system = self._moves @ self._moves.T + _RIDGE * np.eye(_MEMORY)
        return updated - np.linalg.solve(system, self._moves @ move) @ self._results
