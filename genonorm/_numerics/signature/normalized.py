"""The training samples under one target, centred. A large matrix is made a block of genes at a time."""

from functools import partial

import numpy as np

from ..centring import centre, known_means
from ..gram import column_blocks
from ..ranks.ranking import Ranks, with_half_ranks
from ..suquan.gram_root import Centred
from .scoring import floored_sd

_MOST_HELD = 8_000_000  # values


class Normalized(Centred):
    """In float32 if it is made from ranks. A small one is held whole, as is one that pools studies."""

    def __init__(self, source: Ranks | np.ndarray, target: np.ndarray, studies: np.ndarray) -> None:
        n, p = source.shape
        if isinstance(source, Ranks):
            columns = partial(source.gather_genes, table := with_half_ranks(target), dtype=np.float32)
            weighted_sum = partial(source.weighted_sum, table) if source.complete else None
            super().__init__(columns, n, p, np.float32, weighted_sum)
        else:
            super().__init__(lambda genes: source[:, genes].copy(), n, p, source.dtype.type, None)
        self._held = self._pooled_scales = None
        if studies.any():
            self._held = self._columns(slice(0, p))
            self.means, self._pooled_scales = pool(self._held, studies)
        elif n * p <= _MOST_HELD or n > p:
            self._held = self.block(slice(0, p))

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """Each gene's mean and its `floored_sd`."""
        if not self.variances.any():
            for genes in column_blocks(self.n, self.p):
                self.block(genes)
        return self.means, floored_sd(self.variances) if self._pooled_scales is None else self._pooled_scales

    def block(self, genes: slice) -> np.ndarray:
        return super().block(genes) if self._held is None else self._held[:, genes]

    def gram(self) -> np.ndarray:
        product = super().gram() if self._held is None else self._held @ self._held.T
        return product.astype(self.precision, copy=False)

    def weighted_sum(self, weights: np.ndarray) -> np.ndarray:
        if self._held is None:
            return super().weighted_sum(weights)
        return (weights.astype(self.precision) @ self._held).astype(np.float64)


def by_study(studies: np.ndarray) -> list[np.ndarray]:
    return [np.flatnonzero(studies == study) for study in np.unique(studies)]


def pool(values: np.ndarray, studies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centre in place, and give each gene the same sd in every study. Return the studies' average mean and sd."""
    if not studies.any():
        means, variances, _ = centre(values)
        return np.nan_to_num(means), floored_sd(variances)
    parts, moments = by_study(studies), []
    for rows in parts:
        block = values[rows]
        means, variances, _ = centre(block)
        moments.append((means, floored_sd(variances)))
        values[rows] = block / moments[-1][1]
    means, scales = np.array(moments).transpose(1, 0, 2)
    values *= scales.mean(axis=0)
    return known_means(means), scales.mean(axis=0)
