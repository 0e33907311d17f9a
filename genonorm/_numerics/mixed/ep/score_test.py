"""The score test of each gene at w = 0: z = x'a / sqrt(d x' Pz x), with d the design's dispersion."""

import numpy as np

from ...genes import Genes
from .propagation import Posterior, Problem

Fit = tuple[Posterior, float]  # with its dispersion


def gene_scores(
    genes: Genes, null: Fit, unadjusted: Fit, axes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each gene's z with and without K, and its largest correlation with the axes. NaN for a constant gene."""
    z, z_unadjusted, confounding = genes.per_gene(_score_block, (null, unadjusted, axes))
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


def _score_block(fits: tuple[Fit, Fit, np.ndarray], block: np.ndarray) -> np.ndarray:
    null, unadjusted, axes = fits
    overlap = np.abs(axes.T @ block).max(axis=0) / np.sqrt(len(block)) if axes.size else np.nan
    return np.array(np.broadcast_arrays(_z(*null, block), _z(*unadjusted, block), np.minimum(overlap, 1)))


def _z(posterior: Posterior, dispersion: float, block: np.ndarray) -> np.ndarray:
    return posterior.dual @ block / np.sqrt(dispersion * posterior.projection.variances(block))
