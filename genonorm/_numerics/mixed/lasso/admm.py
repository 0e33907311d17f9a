"""The ADMM solver of Mandt et al. (2017): EP moments, a Newton step by Woodbury's identity, soft thresholding.

The gradient of -log Z is -X'a and its Hessian X'PX. Those are the corrected forms: see the methods page.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from ...._support.messages import progress
from ..ep.propagation import Projection, fixed_margins, propagate, sweep
from .path import PenaltyPath
from .path_point import Point

TOLERANCE = 1e-4
MAX_ITERATIONS = 20_000
_CHECK_EVERY = 20
_RELAXATION = 1.6


def solve_admm(path: PenaltyPath, alpha: float, rho: float | None = None) -> Point:
    """Stop on the optimality conditions of the thresholded iterate. Without a `rho`, balance the residuals."""
    problem, genes = path.problem, path.genes
    matrix = np.ascontiguousarray(genes.columns(genes.varying).T)
    penalty, gram = alpha * path.lambda_max, matrix.T @ matrix
    step = _NewtonStep(gram, rho or float(len(gram)))
    sparse, gap = np.zeros(len(matrix)), np.zeros(len(matrix))  # z, and the scaled multiplier
    sparse_margins, gap_margins = np.zeros(len(gram)), np.zeros(len(gram))
    cavity, converged = path.origin.cavity, alpha >= 1 or path.lambda_max <= 1e-12

    for iteration in progress(range(0 if converged else MAX_ITERATIONS), "ADMM"):
        step.centre_margins = sparse_margins - gap_margins
        state, _ = sweep(problem, step, cavity, 0.0)
        cavity = state.cavity
        dense = sparse - gap + matrix @ state.dual / step.rho

        previous, gap = sparse, gap + _RELAXATION * dense + (1 - _RELAXATION) * sparse
        gap_margins += _RELAXATION * step.margins + (1 - _RELAXATION) * sparse_margins
        sparse = np.sign(gap) * np.maximum(np.abs(gap) - penalty / step.rho, 0)
        chosen = np.flatnonzero(sparse)
        sparse_margins = sparse[chosen] @ matrix[chosen]
        gap -= sparse
        gap_margins -= sparse_margins

        if iteration % _CHECK_EVERY == _CHECK_EVERY - 1:
            posterior = propagate(problem, fixed_margins(sparse_margins), cavity, TOLERANCE / 10)
            pull = matrix @ posterior.dual / penalty
            breaches = np.where(sparse, np.abs(pull - np.sign(sparse)), np.abs(pull) - 1)
            if converged := breaches.max() <= TOLERANCE:
                break
            if rho is None:
                factor = _balance(dense - sparse, sparse - previous)
                step.rho, gap, gap_margins = step.rho * factor, gap / factor, gap_margins / factor

    point = Point.of(propagate(problem, fixed_margins(sparse_margins), cavity)).at(
        alpha, genes.varying, sparse
    )
    return replace(point, converged=bool(converged and point.converged))


def _balance(primal: np.ndarray, change: np.ndarray) -> float:
    """The factor on rho that brings the primal and dual residuals within a factor of 3 of each other."""
    ratio = np.linalg.norm(primal) / (np.linalg.norm(change) + 1e-300)
    return 2.0 if ratio > 3 else 0.5 if ratio < 1 / 3 else 1.0


class _NewtonStep:
    """X w for the w that minimises the sites' quadratic + rho |w - centre|^2 / 2, by one n x n solve."""

    def __init__(self, gram: np.ndarray, rho: float) -> None:
        self.gram, self.rho = gram, rho
        self.centre_margins = self.margins = np.zeros(len(gram))

    def __call__(self, projection: Projection, response: np.ndarray) -> tuple[np.ndarray, float]:
        system = projection.residuals(projection.residuals(self.gram).T) / self.rho
        system.flat[:: len(system) + 1] += 1
        residual = projection.residuals((response - self.centre_margins)[:, None])[:, 0]
        dual = projection.whitening.adjoint(cho_solve(cho_factor(system, check_finite=False), residual))
        self.margins = self.centre_margins + self.gram @ dual / self.rho
        return self.margins, 0.0
