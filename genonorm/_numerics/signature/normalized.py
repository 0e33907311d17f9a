"""The training samples under one target, centred. A large matrix is made a block of genes at a time."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from ..._support.parallel import spans
from ..gram import gram
from ..ranks.ranking import Ranks, with_half_ranks
from .scoring import centre, floored_sd

_MOST_HELD = 8_000_000  # values
_GENES_PER_BLOCK = 1024


class Normalized:
    """`means` and `scales` are known once the values have been centred, by `gram` or by `measure`."""

    def __init__(self, source: Ranks | np.ndarray, target: np.ndarray, studies: np.ndarray) -> None:
        self._source, self._table = source, with_half_ranks(target) if target.size else target
        n, p = source.shape
        self.is_wide, self.means, self._variances = n <= p, np.zeros(p), np.zeros(p)
        self._held = self._pooled_scales = None
        if studies.any():
            self._held = self._read(slice(0, p))
            self.means, self._pooled_scales = pool(self._held, studies)
        elif n * p <= _MOST_HELD or not self.is_wide:
            self._held = self.whole()

    @property
    def scales(self) -> np.ndarray:
        return floored_sd(self._variances) if self._pooled_scales is None else self._pooled_scales

    def measure(self) -> None:
        if not self._variances.any():
            deque(self._blocks(), maxlen=0)

    def whole(self) -> np.ndarray:
        return self._centred(slice(0, len(self.means))) if self._held is None else self._held

    def gram(self) -> np.ndarray:
        """In the precision of the values."""
        if self._held is not None:
            return np.asarray(self._held @ self._held.T)
        dtype = np.float32 if isinstance(self._source, Ranks) else self._source.dtype.type
        n, p = self._source.shape
        return gram(self._centred, n, p, dtype).astype(dtype, copy=False)

    def weighted_sum(self, weights: np.ndarray) -> np.ndarray:
        """Of the samples. Complete ranks need no centring."""
        if self._held is not None or not (isinstance(self._source, Ranks) and self._source.complete):
            return np.concatenate(
                [weights.astype(each.dtype) @ each for each in self._blocks()], dtype=np.float64
            )
        return self._source.weighted_sum(self._table, weights - weights.mean())

    def _blocks(self) -> Iterator[np.ndarray]:
        if self._held is not None:
            return iter([self._held])
        return map(self._centred, spans(len(self.means), _GENES_PER_BLOCK))

    def _read(self, genes: slice) -> np.ndarray:
        if not isinstance(self._source, Ranks):
            return self._source[:, genes].copy()
        block = np.empty((self._source.shape[0], genes.stop - genes.start), np.float32)
        return self._source.gather_into(block, self._table, genes.start)

    def _centred(self, genes: slice) -> np.ndarray:
        means, self._variances[genes] = centre(block := self._read(genes))
        self.means[genes] = np.nan_to_num(means)
        return block


def by_study(studies: np.ndarray) -> list[np.ndarray]:
    return [np.flatnonzero(studies == study) for study in np.unique(studies)]


def pool(values: np.ndarray, studies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centre in place, and give each gene the same sd in every study. Return the studies' average mean and sd."""
    if not studies.any():
        means, variances = centre(values)
        return np.nan_to_num(means), floored_sd(variances)
    parts, moments = by_study(studies), []
    for rows in parts:
        block = values[rows]
        means, variances = centre(block)
        moments.append((means, floored_sd(variances)))
        values[rows] = block / moments[-1][1]
    means, scales = np.array(moments).transpose(1, 0, 2)
    values *= scales.mean(axis=0)
    return np.nansum(means, axis=0) / np.maximum(np.isfinite(means).sum(axis=0), 1), scales.mean(axis=0)
