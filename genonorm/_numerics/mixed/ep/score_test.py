"""The score test of each gene at w = 0: z = x'a / sqrt(d x' Pz x), with d the design's dispersion."""

import numpy as np

from ...genes import Genes
from .propagation import Posterior, Problem

Fit = tuple[Posterior, float]  # with its dispersion


def gene_scores(
    genes: Genes, null: Fit, unadjusted: Fit, axes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each gene's z with and without K, and its largest correlation with the axes. NaN for a constant gene."""

    def of_block(block: np.ndarray) -> np.ndarray:
        scores = [
            fit.dual @ block / np.sqrt(d * fit.projection.variances(block)) for fit, d in (null, unadjusted)
        ]
        overlap = np.abs(axes.T @ block).max(axis=0) / np.sqrt(len(block)) if axes.size else np.nan
        return np.array(np.broadcast_arrays(*scores, np.minimum(overlap, 1)))

    z, z_unadjusted, confounding = genes.per_gene(of_block)
    confounding[genes.scales == 0] = np.nan
    return z, z_unadjusted, confounding


def dispersion(problem: Problem, null: Posterior) -> float:
    """The variance that x'a / sqrt(x' Pz x) has for a gene of pure noise.

    Fitting covariates shrinks x' Pz x, whose mean is tr Pz, by more than it shrinks x'a, whose variance is a'a.
    For Gaussian labels the restricted likelihood has allowed for that already.
    """
    if problem.gaussian or problem.design.shape[1] == 1:
        return null.noise
    return max(1.0, float(null.dual @ null.dual / _diagonal(problem, null).sum()))


def left_out_margins(problem: Problem, null: Posterior) -> np.ndarray:
    """What the other samples' labels predict for each sample, beyond its covariates.

    A cavity mean will not do: its intercept has seen the sample, and a centred kinship hands that back.
    """
    diagonal, fitted = _diagonal(problem, null), problem.design @ null.fixed
    informed = diagonal > 1e-8 * diagonal.max()
    margins = problem.sites(null.cavity).response - null.dual / np.where(informed, diagonal, 1)
    return np.where(informed, margins - fitted + fitted.mean(), 0.0)


def _diagonal(problem: Problem, null: Posterior) -> np.ndarray:
    """Of Pz. That of P follows from the cavity variances."""
    precision, projection = problem.sites(null.cavity).precision, null.projection
    explained = np.sum(projection.whitening.adjoint(projection.basis.T) ** 2, axis=0)
    return np.maximum(precision / (1 + precision * null.cavity[1]) - explained, 0)
