"""Which genes carry a set, and which sets say the same thing."""

from itertools import pairwise

import numpy as np
from scipy import sparse

_HEAVY = 0.5  # of the smaller set's genes


def leading_genes(members: sparse.csr_array, z: np.ndarray, means: np.ndarray, most: int) -> list[np.ndarray]:
    """For each set, the genes with the largest z in the direction of its row of `means`."""
    sets = np.repeat(np.arange(members.shape[0]), np.diff(members.indptr))
    along = np.einsum("ij,ji->i", means[sets], z[:, members.indices])
    leading = []
    for start, end in pairwise(members.indptr.tolist()):
        best = start + np.argsort(-along[start:end], kind="stable")[:most]
        leading.append(members.indices[best[along[best] > 0]])
    return leading


def leaders(members: sparse.csr_array, signs: np.ndarray) -> np.ndarray:
    """For sets in order of strength, the first that has each one's sign and overlaps it heavily, or itself."""
    sizes, leader = members.sum(axis=1), np.full(members.shape[0], -1)
    by_gene = members.T.tocsr()
    for at, (start, end) in enumerate(pairwise(members.indptr)):
        if leader[at] < 0:
            shared = np.bincount(by_gene[members.indices[start:end]].indices, minlength=len(sizes))
            leader[
                (leader < 0) & (signs == signs[at]) & (shared >= _HEAVY * np.minimum(sizes, sizes[at]))
            ] = at
    return leader
