"""The genes and their linear kinship, as a comparison within pairs sees them."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from ...genes import Genes
from ..ep.covariance import Dense, LowRank
from .kinds import Kinship, KnownKinship, LinearKinship


def within(pairs: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each row less the mean of its pair's rows."""
    return np.asarray(values - _pair_means(pairs, values))


def filled_within(pairs: np.ndarray, genes: Genes) -> Genes:
    """A missing value at its pair's mean. The gene's mean would count the patient's whole shift as a difference."""
    if genes.lazy:
        values = genes.values.map_blocks(
            _filled, genes.rows, pairs, meta=np.empty((0, 0), genes.values.dtype)
        )
    else:
        values = _filled(genes.values, genes.rows, pairs)
    return genes if values is genes.values else replace(genes, values=values)


def _filled(values: np.ndarray, rows: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    gappy = np.flatnonzero(np.isnan(values).any(axis=0))
    if not gappy.size:
        return values
    part, filled = values[np.ix_(rows, gappy)], values.copy()
    with np.errstate(invalid="ignore"):  # a pair without any value stays missing
        means = _pair_means(pairs, np.nan_to_num(part)) / _pair_means(pairs, ~np.isnan(part))
    filled[np.ix_(rows, gappy)] = np.where(np.isnan(part), means, part)
    return filled


def _pair_means(pairs: np.ndarray, values: np.ndarray) -> np.ndarray:
    averaging = sparse.csr_array((1 / np.bincount(pairs)[pairs], (pairs, np.arange(len(pairs)))))
    return np.asarray((averaging @ values)[pairs])


def kinship_within(pairs: np.ndarray, kinship: Kinship) -> Kinship:
    """G without the pairs' means, so that its leading axes are not spent on what the pairs already explain."""
    if not isinstance(kinship, LinearKinship):
        return kinship
    if isinstance(whole := kinship.covariance, LowRank):
        return KnownKinship(kinship.genes, LowRank(within(pairs, whole.factor)))
    return KnownKinship(kinship.genes, Dense(within(pairs, within(pairs, whole.matrix).T)))
