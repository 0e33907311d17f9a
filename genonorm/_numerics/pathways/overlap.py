"""Which genes carry a set, and which sets say the same thing."""

from itertools import pairwise

import numpy as np
from scipy import sparse

_OF_GENES, _OF_LEADING = 0.5, 0.75


def leading_genes(members: sparse.csr_array, z: np.ndarray, means: np.ndarray, most: int) -> list[np.ndarray]:
    """For each set, the genes with the largest z in the direction of its row of `means`."""
    sets = np.repeat(np.arange(members.shape[0]), np.diff(members.indptr))
    along = np.einsum("ij,ji->i", means[sets], z[:, members.indices])
    leading = []
    for start, end in pairwise(members.indptr.tolist()):
        best = start + np.argsort(-along[start:end], kind="stable")[:most]
        leading.append(members.indices[best[along[best] > 0]])
    return leading


def leaders(members: sparse.csr_array, leading: sparse.csr_array, signs: np.ndarray) -> np.ndarray:
    """For sets in order, the first that has each one's sign and most of its genes or leading genes, or itself."""
    leader = np.full(len(signs), -1)
    shares = [
        (part.T.tocsr(), least * part.sum(axis=1).clip(1))
        for part, least in ((members, _OF_GENES), (leading, _OF_LEADING))
    ]
    for at, (start, end) in enumerate(pairwise(members.indptr)):
        if leader[at] < 0:
            for by_gene, needed in shares:
                shared = np.bincount(by_gene[members.indices[start:end]].indices, minlength=len(signs))
                leader[(leader < 0) & (signs == signs[at]) & (shared >= needed)] = at
    return leader
