"""The score test of every gene against the null model, and what the correction made of the list."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtr

from ..._numerics.mixed.ep.propagation import propagate
from ..._numerics.mixed.ep.score_test import dispersion, gene_scores
from ..._numerics.mixed.null_model import NullModel
from ..._numerics.pvalues import qvalues, two_sided
from ..._support.messages import warn
from ..._support.parallel import serial_blas
from .confounding import FDR, Counts, is_spared, warn_if_confounded
from .settings import Settings
from .training import Training

_SHORT_PANEL = 100  # genes
_MOST_PERFECT = 0.02  # the share of genes that may be hoped to fit the label perfectly


@dataclass(frozen=True)
class GeneTest:
    null: NullModel
    z: np.ndarray
    z_unadjusted: np.ndarray
    confounding: np.ndarray
    counts: Counts
    confounded: bool


def score_genes(training: Training, settings: Settings) -> GeneTest:
    null = settings.fit_null(cohort := training.for_testing())
    with serial_blas():
        plain = propagate(independent := cohort.problem())
        z, z_unadjusted, confounding = gene_scores(
            cohort.genes,
            (null.posterior, dispersion(null.problem, null.posterior)),
            (plain, dispersion(independent, plain)),
            np.hstack([np.empty((len(cohort.y), 0)), *null.axes]),
        )
        if training.design.is_number:
            z, z_unadjusted = (_from_t(score, *cohort.design.shape) for score in (z, z_unadjusted))
        counts = Counts(int(listed(z, FDR).sum()), int(listed(z_unadjusted, FDR).sum()))
        harmless = not settings.warns_of_confounding or (settings.structure and is_spared(null, counts))
        confounded = not harmless and warn_if_confounded(null, training.design, counts)
    if not null.posterior.converged:
        warn("The null model has not converged, so the gene tests may be off.")
    return GeneTest(null, z, z_unadjusted, confounding, counts, confounded)


def can_list_genes(n_samples: int, n_genes: int, n_terms: int = 1, *, number: bool = False) -> bool:
    """Whether the score test and the posterior have the samples to list a gene, however large its difference.

    `n_terms` counts the intercept, the covariates' columns, and the pairs but one. A gene that equals the label
    has the same score whatever the classes' sizes. In a short panel, a few such genes are a large share.
    """
    return n_genes < _SHORT_PANEL or least_pvalue(n_samples, n_terms, number) < FDR * _MOST_PERFECT


def least_pvalue(n: int, q: int, number: bool) -> float:
    """A score is at most about the root of the degrees of freedom."""
    freedom = max(n - q, 2)
    return float(two_sided(_from_t(np.sqrt(freedom), n, q) if number else np.sqrt(freedom + (q == 1))))


def _from_t(score: np.ndarray, n: int, q: int) -> np.ndarray:
    """The z with the p-value that the score has as Student's t, to which GEMMA refers it."""
    tail = stdtr(max(n - q - 1, 1), -np.abs(score))
    return np.asarray(-np.sign(score) * ndtri(np.maximum(tail, 1e-307)))


def listed(z: np.ndarray, fdr: float) -> np.ndarray:
    """The mask of the genes that Benjamini and Hochberg's rule lists."""
    return qvalues(two_sided(z)) <= fdr
