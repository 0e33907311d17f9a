"""What a fingerprint cannot guard: a model that has left its AnnData, a Dask array, a result of the first release.

A kinship's signature tells the matrix that `tl.kinship` wrote from one that the user wrote over it.
"""

from typing import Any

import numpy as np
import pandas as pd

from .._numerics.genes import Genes
from .._numerics.mixed.kinship.kinds import Kinship, LinearKinship
from .._support.errors import StaleResultError

_OFFSETS = np.array([0, 1, 2, 3, 4, 5, 7, 11, 17, 29, 47, 79, 131, 223, 379, 641])


def mixed(values: np.ndarray) -> np.ndarray:
    """One number for each row."""
    return np.nan_to_num(values) @ np.sqrt(np.arange(2.0, values.shape[1] + 2))


def of_genes(genes: Genes) -> np.ndarray:
    """A number for each gene, and one for each sample from a few genes, which shows their order."""
    some = np.unique(np.linspace(0, len(genes.means) - 1, 64).astype(int))
    return np.r_[genes.means + genes.scales, mixed(genes.columns(some))]


def of_kinship(kinship: Kinship) -> np.ndarray:
    if isinstance(kinship, LinearKinship):
        return of_genes(kinship.genes)
    return kinship.covariance.times(np.cos(np.arange(kinship.covariance.size)))


def require_unchanged(now: np.ndarray, then: np.ndarray, what: str) -> None:
    if now.shape != then.shape or not np.allclose(now, then, rtol=1e-5, atol=1e-5):
        raise StaleResultError(f"{what} has changed since the selector was fitted on it.", "Fit it again.")


def signature(matrix: np.ndarray, samples: pd.Index) -> dict[str, Any]:
    """A few entries of each row of a kinship: enough to recognise it, also once subset or reordered."""
    return {"samples": samples, "entries": np.take_along_axis(matrix, _partners(len(matrix)), axis=1)}


def has_signature(matrix: np.ndarray, samples: pd.Index, signature: dict[str, Any]) -> bool:
    entries, places = signature["entries"], samples.get_indexer(signature["samples"])
    if np.count_nonzero(places >= 0) < len(matrix):  # samples were renamed or added
        if len(matrix) != len(entries):
            return bool(np.isin(np.diag(matrix), entries[:, 0]).all())
        places = np.arange(len(matrix))
    rows, columns = np.broadcast_arrays(places[:, None], places[_partners(len(entries))])
    kept = (rows >= 0) & (columns >= 0)
    return np.allclose(matrix[rows[kept], columns[kept]], entries[kept], rtol=1e-6, atol=1e-12)


def _partners(n: int) -> np.ndarray:
    return (np.arange(n)[:, None] + _OFFSETS) % n
