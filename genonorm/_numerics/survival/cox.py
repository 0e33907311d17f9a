"""A Cox model for each gene, beside covariates and within strata, by Newton's method."""

from dataclasses import dataclass

import numpy as np

from ..._support.compilation import compiled, compiled_sums
from .risk_sets import Likelihood, RiskSets, partial_likelihood, risk_sets, risk_sums

_MOST_STEPS = 60
_CONVERGED = 1e-13  # the squared length of a step, in standard errors
_STILL_MOVING = 1e-3  # per sd: a step so long that gains so little is on its way to infinity
_NO_INFORMATION = 1e-11  # for each event, about a column of sd 1
_FEWEST_EVENTS = 2


@dataclass(frozen=True)
class CoxFits:
    """For each gene. One that has no finite coefficient still has a likelihood ratio, and a sign."""

    coefficient: np.ndarray  # the natural log of the hazard ratio
    se: np.ndarray
    z: np.ndarray  # the signed root of the likelihood ratio statistic
    mean: np.ndarray
    sd: np.ndarray


class Cox(Likelihood):
    """The model without genes, from which each gene's starts. `covariates` have an sd of about 1."""

    def __init__(
        self,
        times: np.ndarray,
        events: np.ndarray,
        covariates: np.ndarray | None = None,
        strata: np.ndarray | None = None,
    ) -> None:
        super().__init__(times, events, np.zeros(len(times)) if strata is None else strata)
        covariates = np.zeros((len(times), 0)) if covariates is None else covariates
        self._covariates = np.ascontiguousarray(covariates[self.order].T, np.float64)
        self._start, expected = np.zeros(covariates.shape[1]), np.empty(len(times))
        self._likelihood = _maximize(self._covariates, self.sets, self._start, expected)[0]
        self.residuals = events - expected[np.argsort(self.order)]  # martingale: events less those expected

    def fit(self, block: np.ndarray) -> np.ndarray:
        """The fields of `CoxFits`, in rows, for the genes in the columns of `block`. NaN leaves a sample out."""
        genes = np.ascontiguousarray(block[self.order].T, np.float64)
        out, gaps = np.full((len(genes), 5), np.nan), np.isnan(genes).any(axis=1)
        _fit_genes(genes, self._covariates, self.sets, self._start, self._likelihood, out)
        for gene in np.flatnonzero(gaps):
            present = ~np.isnan(genes[gene])
            sets = risk_sets(*(each[present] for each in self.follow_up))
            if len(sets.events) >= _FEWEST_EVENTS:
                covariates, start = self._covariates.compress(present, axis=1), np.zeros(len(self._start))
                likelihood = _maximize(covariates, sets, start, np.empty(present.sum()))[0]
                _fit_genes(
                    genes[gene, present][None], covariates, sets, start, likelihood, out[gene : gene + 1]
                )
        return out.T


@compiled_sums
def _fit_genes(
    genes: np.ndarray, covariates: np.ndarray, sets: RiskSets, start: np.ndarray, null: float, out: np.ndarray
) -> None:
    k, n = covariates.shape
    columns, coefficients, expected = np.empty((k + 1, n)), np.empty(k + 1), np.empty(n)
    for j in range(k):
        for i in range(n):
            columns[j, i] = covariates[j, i]
    for gene in range(len(genes)):
        values, mean, squares = genes[gene], 0.0, 0.0
        for i in range(n):
            mean += values[i] / n
        for i in range(n):
            squares += (values[i] - mean) ** 2
        sd = np.sqrt(squares / (n - 1))
        if not sd > 1e-12 * abs(mean):
            continue
        for i in range(n):
            columns[k, i] = (values[i] - mean) / sd
        for j in range(k + 1):
            coefficients[j] = start[j] if j < k else 0.0
        likelihood, information = _maximize(columns, sets, coefficients, expected)
        if coefficients[k] == 0 and information == 0:  # the covariates or strata say all that it says
            continue
        if information > 0:
            out[gene, 0], out[gene, 1] = coefficients[k] / sd, 1 / (np.sqrt(information) * sd)
        out[gene, 2] = np.copysign(np.sqrt(2 * max(likelihood - null, 0.0)), coefficients[k])
        out[gene, 3], out[gene, 4] = mean, sd


@compiled_sums
def _maximize(
    columns: np.ndarray, sets: RiskSets, coefficients: np.ndarray, expected: np.ndarray
) -> tuple[float, float]:
    """The greatest log likelihood, and the information on the last coefficient, which is 0 if that is not finite."""
    (k, n), m = columns.shape, len(sets.events)
    margins, risks, sizes, means = np.empty(n), np.empty(n), np.empty(m), np.empty((k, m))
    information, step, best = np.empty((k, k)), np.zeros(k), -np.inf
    for _ in range(_MOST_STEPS):
        for i in range(n):
            margins[i] = 0.0
        for j in range(k):
            for i in range(n):
                margins[i] += coefficients[j] * columns[j, i]
        likelihood = partial_likelihood(margins, sets, risks, sizes, expected)
        if k == 0:
            return likelihood, 0.0
        if not best - 1e-9 <= likelihood < np.inf:
            for j in range(k):
                step[j] /= 2
                coefficients[j] -= step[j]
            continue
        best = likelihood
        for j in range(k):
            slope = 0.0
            for i in range(n):
                margins[i] = risks[i] * columns[j, i]
                slope -= expected[i] * columns[j, i]
            risk_sums(margins, sets, means[j])
            for e in range(m):
                means[j, e] /= sizes[e]
                slope += columns[j, sets.events[e]]
            step[j] = slope
            for other in range(j + 1):
                curvature = 0.0
                for i in range(n):
                    curvature += expected[i] * columns[j, i] * columns[other, i]
                for e in range(m):
                    curvature -= means[j, e] * means[other, e]
                information[j, other] = curvature
        gain = _solve(information, step, _NO_INFORMATION * m)
        if not np.isfinite(gain):  # the relative risks have left the range of a float
            break
        for j in range(k):
            coefficients[j] += step[j]
        if gain < _CONVERGED:
            return best, information[k - 1, k - 1] if abs(step[k - 1]) < _STILL_MOVING else 0.0
    return best, 0.0


@compiled
def _solve(matrix: np.ndarray, vector: np.ndarray, least: float) -> float:
    """Solve in place by L D L', leaving D on the diagonal, and return the quadratic form of the inverse.

    A direction with a pivot under `least` gets no step: a level without events, or a redundant column.
    """
    k, form = len(vector), 0.0
    for j in range(k):
        pivot = matrix[j, j] = matrix[j, j] if matrix[j, j] > least else 0.0
        inverse = 1 / pivot if pivot else 0.0
        for row in range(k - 1, j, -1):
            factor = matrix[row, j] * inverse
            for other in range(j + 1, row + 1):
                matrix[row, other] -= factor * matrix[other, j]
            matrix[row, j] = factor
            vector[row] -= factor * vector[j]
        form += vector[j] ** 2 * inverse
        vector[j] *= inverse
    for j in range(k - 1, -1, -1):
        for row in range(j + 1, k):
            vector[j] -= matrix[row, j] * vector[row]
    return form
