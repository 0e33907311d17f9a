"""The score test of each gene at w = 0: z = x'a / sqrt(x' Pz x)."""

import numpy as np

from ..genes import Genes
from .ep import Posterior


def gene_scores(
    genes: Genes, null: Posterior, unadjusted: Posterior, axes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each gene's z with and without K, and its largest correlation with the axes. NaN for a constant gene."""
    z, z_unadjusted, confounding = genes.per_gene(_score_block, (null, unadjusted, axes))
    confounding[genes.scales == 0] = np.nan
    return z, z_unadjusted, confounding


def _score_block(fits: tuple[Posterior, Posterior, np.ndarray], block: np.ndarray) -> np.ndarray:
    null, unadjusted, axes = fits
    overlap = np.abs(axes.T @ block).max(axis=0) / np.sqrt(len(block)) if axes.size else np.nan
    return np.array(np.broadcast_arrays(_z(null, block), _z(unadjusted, block), np.minimum(overlap, 1)))


def _z(posterior: Posterior, block: np.ndarray) -> np.ndarray:
    whitened = posterior.projection.whitening.whiten(block)
    whole = np.einsum("ij,ij->j", whitened, whitened)
    variance = whole - np.sum((posterior.projection.basis.T @ whitened) ** 2, axis=0)
    variance[variance <= 1e-9 * whole] = np.nan  # constant, or explained by the covariates
    return posterior.dual @ block / np.sqrt(posterior.noise * variance)
