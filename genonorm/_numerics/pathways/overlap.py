"""Which genes carry a set, and which sets say the same thing."""

from collections.abc import Iterable
from itertools import islice, pairwise
from typing import Any

import numpy as np
from scipy import sparse

_OF_GENES, _OF_LEADING = 0.5, 0.75
_LEADING = 10
_FOLDED = 50  # sets at the least, so that leading ones can be shown where few are listed


def leading_genes(members: sparse.csr_array, z: np.ndarray, means: np.ndarray) -> list[np.ndarray]:
    """For each set, the genes with the largest z in the direction of its row of `means`."""
    sets = np.repeat(np.arange(members.shape[0]), np.diff(members.indptr))
    along = np.einsum("ij,ji->i", means[sets], z[:, members.indices])
    leading = []
    for start, end in pairwise(members.indptr.tolist()):
        best = start + np.argsort(-along[start:end], kind="stable")[:_LEADING]
        leading.append(members.indices[best[along[best] > 0]])
    return leading


def folded_under(
    names: np.ndarray, members: sparse.csr_array, leading: Iterable[Any], signs: np.ndarray, n_listed: int
) -> np.ndarray:
    """For sets in order, each with its `leading` genes, the name of its leader. Only the first sets get one."""
    top = max(n_listed, min(_FOLDED, len(names)))
    leading = list(islice(leading, top))
    places, starts = np.concatenate(leading).astype(int), np.cumsum([0, *map(len, leading)])
    marked = sparse.csr_array((np.ones(len(places)), places, starts), (top, members.shape[1]))
    under, leader = leaders(members[:top], marked, signs[:top]), np.full(len(names), "", object)
    leader[:top] = np.where(under == np.arange(top), "", names[under])
    return leader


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
