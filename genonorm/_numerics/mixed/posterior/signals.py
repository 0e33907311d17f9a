"""From an effect's probabilities to what a reader is told: its genes, its size, and a list at a chosen FDR."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincinv

LEAST_CORRELATION = 0.5
COVERAGE = 0.95
_LEAST_SHARE = 0.02  # of the lead's probability, for a gene to be worth naming
_TIE = 1e-7


@dataclass(frozen=True)
class Signal:
    genes: np.ndarray  # the lead, and then by falling probability
    shares: np.ndarray  # each one's probability of carrying the effect
    credible: bool
    means: np.ndarray  # of the effect's size, if that gene is the carrier
    variances: np.ndarray

    @property
    def probability(self) -> float:
        return min(float(self.shares.sum()), 1.0)


def describe(
    genes: np.ndarray, directions: np.ndarray, shares: np.ndarray, means: np.ndarray, variances: np.ndarray
) -> Signal:
    """One effect, from its `shares` among these genes, given as unit columns, and the moments of its size on each."""
    lead = int(np.argmax(shares))
    alike = np.flatnonzero(np.abs(directions[:, lead] @ directions) >= LEAST_CORRELATION)
    alike = alike[np.argsort(-shares[alike], kind="stable")]
    covering = np.flatnonzero(np.cumsum(shares[alike]) >= COVERAGE)
    least = shares[alike[covering[0]]] if covering.size else _LEAST_SHARE * shares[lead]
    members = alike[shares[alike] >= least * (1 - _TIE)]
    pure = (
        covering.size and np.abs(directions[:, members].T @ directions[:, members]).min() >= LEAST_CORRELATION
    )
    return Signal(genes[members], shares[members], bool(pure), means[members], variances[members])


def interval(mean: float, variance: float) -> np.ndarray:
    """That of a gamma distribution with these moments: labels bound an effect from below better than from above."""
    tails = np.array([1 - COVERAGE, 1 + COVERAGE]) / 2
    return np.sort(gammaincinv(mean**2 / variance, tails) * variance / mean)


def pip_qvalues(pip: np.ndarray) -> np.ndarray:
    """For each gene, the expected share of false genes in the list that ends with it. Ties stay together."""
    qvalues, tested = np.full(len(pip), np.nan), ~np.isnan(pip)
    false = np.sort(1 - pip[tested])
    ends = np.searchsorted(false, 1 - pip[tested] + _TIE * pip[tested], side="right")
    qvalues[tested] = np.cumsum(false)[ends - 1] / ends
    return qvalues
