"""The genes and their linear kinship, as a comparison within pairs sees them."""

from dataclasses import replace

import numpy as np

from ...genes import Genes
from ...linear.model import Clusters
from ...replicates import merge_rows
from ..ep.covariance import Dense, LowRank
from .kinds import Kinship, LinearKinship


def filled_within(pairs: np.ndarray, genes: Genes) -> Genes:
    """A missing value at its pair's mean. The gene's mean would count the patient's whole shift as a difference."""
    rows = genes.rows

    def filled(values: np.ndarray) -> np.ndarray:
        if not (gappy := np.flatnonzero(np.isnan(values).any(axis=0))).size:
            return values
        part, values = values[np.ix_(rows, gappy)], values.copy()
        values[np.ix_(rows, gappy)] = np.where(np.isnan(part), merge_rows(part, pairs)[pairs], part)
        return values

    values = genes.values.map_blocks(filled, meta=genes.values._meta) if genes.lazy else filled(genes.values)
    return genes if values is genes.values else replace(genes, values=values)


def kinship_within(pairs: np.ndarray, kinship: Kinship) -> Kinship:
    """G without the pairs' means, so that its leading axes are not spent on what the pairs already explain."""
    if not isinstance(kinship, LinearKinship):
        return kinship
    within = Clusters(pairs).whiten
    if isinstance(whole := kinship.covariance, LowRank):
        return LinearKinship(kinship.genes, LowRank(within(whole.factor)))
    return LinearKinship(kinship.genes, Dense(within(within(whole.matrix).T)))
