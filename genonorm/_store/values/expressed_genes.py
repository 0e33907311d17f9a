"""The genes that `pp.filter_counts` kept, which later steps respect."""

import numpy as np
from anndata import AnnData

from ..._support.matrix import Matrix
from ..._support.messages import note

EXPRESSED = "expressed"


def expressed_genes(adata: AnnData) -> np.ndarray:
    """The mask in var, or else every gene."""
    if EXPRESSED in adata.var and adata.var[EXPRESSED].dtype == bool:
        if EXPRESSED not in adata.uns and not adata.var[EXPRESSED].all():
            cause = f"Only the {adata.var[EXPRESSED].sum():,} genes marked in var[{EXPRESSED!r}] are used."
            note(cause, "To use them all, rename that column.")
        return adata.var[EXPRESSED].to_numpy()
    return np.ones(adata.n_vars, bool)


def only_expressed(adata: AnnData, matrix: Matrix) -> tuple[Matrix, np.ndarray]:
    """Those columns of a layer, and each gene's position among them or -1, for `take_genes`."""
    kept = expressed_genes(adata)
    if not kept.all():
        matrix = Matrix(matrix.values[:, kept], matrix.samples, adata.var_names[kept])
    return matrix, np.where(kept, np.cumsum(kept) - 1, -1)
