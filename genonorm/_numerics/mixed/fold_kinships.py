"""A large fold's linear kinship from the whole cohort's, without another Gram product.

Centring on the fold is exact. A gene's variance in a large fold is close to that in the cohort: where the two
are within 5% the gene keeps the cohort's, and any other gene is taken out and put back on the fold's scale.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..._support.parallel import spans
from ..folds import Fold
from ..genes import Genes
from ..lapack import add_gram, mirrored
from .covariance import LARGE, Covariance, Dense, is_low_rank
from .cross import Cross
from .kinships import Kinship, LinearKinship

_MOST_CHANGE = 0.05


@dataclass(frozen=True)
class _Derived(LinearKinship):
    known: Dense

    @property
    def covariance(self) -> Covariance:  # type: ignore[override]
        return self.known


def split_kinship(whole: Kinship, rebuilt: Kinship, fold: Fold) -> tuple[Kinship, Cross]:
    """The training samples' kinship, which `rebuilt` would compute afresh, and the held-out samples' cross."""
    if type(whole) is LinearKinship and isinstance(rebuilt, LinearKinship):
        genes, n = rebuilt.genes, len(fold[0])
        changed = np.flatnonzero(
            np.abs(genes.scales**2 - whole.genes.scales**2) > _MOST_CHANGE * whole.genes.scales**2
        )
        costly = n >= LARGE and not is_low_rank(whole.n_genes, len(whole.genes.rows))
        if costly and genes.dtype is np.float32 and 4 * len(changed) < whole.n_genes:
            matrix = _rescaled(whole, genes, fold, changed)
            matrix /= rebuilt.n_genes
            cross = matrix[n:, :n].copy(), np.diag(matrix)[n:].astype(float)
            return _Derived(genes, Dense(matrix[:n, :n].copy())), cross
    return rebuilt, rebuilt.cross(whole.data(fold[1]))


def _rescaled(whole: LinearKinship, genes: Genes, fold: Fold, changed: np.ndarray) -> np.ndarray:
    """The Gram matrix of the training samples, and then the held-out ones."""
    order, n = np.concatenate(fold), len(fold[0])
    matrix = whole.covariance.matrix.astype(np.float32).take(order, axis=0).take(order, axis=1)
    matrix *= whole.n_genes
    means = matrix[:, :n].mean(axis=1, dtype=float)
    matrix -= means.astype(np.float32)
    matrix -= (means - means[:n].mean()).astype(np.float32)[:, None]
    before, after = (replace(scale, rows=whole.genes.rows[order]) for scale in (whole.genes, genes))
    for part in spans(len(changed), 1024):
        columns = before.columns(changed[part])
        add_gram(matrix, columns - columns[:n].mean(axis=0), -1.0)
        add_gram(matrix, after.columns(changed[part]))
    return mirrored(matrix) if changed.size else matrix
