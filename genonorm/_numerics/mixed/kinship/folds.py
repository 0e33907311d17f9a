"""A fold's dense linear kinship and its cross, from one Gram product or, in a large cohort, from none.

A large fold starts from the whole cohort's kinship. Centring on the fold is exact. A gene whose variance in the
fold is within 5% of that in the cohort keeps the cohort's, and any other is put back on the fold's scale.
"""

from dataclasses import replace

import numpy as np

from ...._support.parallel import spans
from ...folds import Fold
from ...genes import Genes
from ...lapack import add_gram, mirrored
from ..ep.covariance import Dense, require_dense_fits
from .cross_covariance import Cross
from .kinds import Kinship, LinearKinship

LARGE = 500  # training samples
_MOST_CHANGE = 0.05


def split_kinship(whole: Kinship, rebuilt: Kinship, fold: Fold) -> tuple[Kinship, Cross]:
    """The training samples' kinship, which `rebuilt` would compute afresh, and the held-out samples' cross."""
    if not (isinstance(whole, LinearKinship) and isinstance(rebuilt, LinearKinship) and rebuilt.is_dense):
        return rebuilt, rebuilt.cross(whole.data(fold[1]))
    require_dense_fits(n := len(fold[0]))
    genes, precisions = rebuilt.genes, whole.genes.scales**2
    changed = np.flatnonzero(np.abs(genes.scales**2 - precisions) > _MOST_CHANGE * precisions)
    if n >= LARGE and genes.dtype is np.float32 and 4 * len(changed) < whole.n_genes:
        matrix = _rescaled(whole, genes, fold, changed)
    else:
        matrix = replace(genes, rows=whole.genes.rows[np.concatenate(fold)]).gram()
    matrix /= rebuilt.n_genes
    cross = matrix[n:, :n].copy(), np.diag(matrix)[n:].astype(float)
    return LinearKinship(genes, Dense(matrix[:n, :n].copy())), cross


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
