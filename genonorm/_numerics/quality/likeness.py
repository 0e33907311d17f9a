"""How like the others each sample is. Correlations ignore a sample's level and spread, as normalisation does."""

import numpy as np

from ..._support.parallel import serial_blas, spans, thread_map
from ..gram import gram_type
from .robust import column_medians, row_quantiles, stands_out, typical

_NEIGHBOURS = 8  # kept for each sample, so that some remain once its copies are set aside
EXACT = 3e-3  # a distance that rounding alone explains
_COPY = 1 / 3  # of the usual distance to the nearest sample
_FEW, _COPY_AMONG_FEW = 10, 0.1  # a few samples tell little of how close true replicates come
_FAR = 1.5  # times the usual distance
_UNRELATED = 0.25  # of the usual correlation
_LOW_COUNT, _FEWEST_COUNTED = 10, 200
FEWEST_FOR_EXACT = 10
FEWEST_GENES = 100  # with fewer, chance makes samples look too alike or too unlike


class Likeness:
    """For each sample. A distance is sqrt(1 - correlation), which is proportional to the size of the differences."""

    def __init__(self, values: np.ndarray) -> None:
        """Of samples whose values vary. A missing value is taken to be as usual for its gene and its sample."""
        medians, self.genes = np.nan_to_num(column_medians(values)), values.shape[1]
        self.judged = len(values) >= 3 and self.genes >= FEWEST_GENES  # whether any can be called unusual
        self.rle = row_quantiles(values, [0.25, 0.5, 0.75], medians)  # of its values less each gene's median
        unit = values.astype(np.float64)
        if (missing := np.isnan(unit)).any():
            np.copyto(unit, medians + self.rle[:, 1:2], where=missing)
        self.spread = to_unit_length(unit) / np.sqrt(self.genes)  # its standard deviation
        to_unit_length(profile := medians[None].astype(np.float64))
        with serial_blas():
            self.correlation = unit @ profile[0]  # with the genes' medians
            self.neighbours, self.distances = _nearest(unit)  # nearest first

    def copies(self) -> np.ndarray:
        """A mask over `neighbours`. Where most samples are technical replicates, that closeness is the usual one."""
        exact = (self.distances < EXACT) & (self.genes >= FEWEST_FOR_EXACT)
        if not self.judged:
            return exact
        usual = typical(np.where(exact, np.nan, self.distances)[np.arange(len(exact)), exact.argmin(axis=1)])
        return exact | (self.distances < (_COPY if len(exact) >= _FEW else _COPY_AMONG_FEW) * usual)

    def scrambled(self) -> np.ndarray:
        """Unrelated to the usual profile or, as log ratios have hardly any, to every other sample."""
        found = np.zeros(len(self.correlation), bool)
        if self.judged:
            best = 1 - self.distances[:, 0] ** 2
            for correlation, least in ((self.correlation, 0.7), (best, 0.3)):
                if (usual := typical(correlation)) > least:
                    found |= correlation < _UNRELATED * usual
        return found

    def isolation(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean distance to the few nearest samples that are not its copies, and the same of those samples.

        So few count that a real subgroup supplies its own.
        """
        others = ~self.copies()
        chosen = others & (np.cumsum(others, axis=1) <= np.clip(len(others) // 10, 1, 3))
        counts = np.where(chosen.any(axis=1), chosen.sum(axis=1), np.nan)
        own = np.sum(self.distances, axis=1, where=chosen) / counts
        return own, np.sum(own[self.neighbours], axis=1, where=chosen) / counts

    def outliers(self, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each sample's isolation over the usual one, and which are far by every standard.

        Tumours vary more than normal tissue, so it must also be far for its neighbours and for its class.
        """
        own, around = self.isolation()
        ratio = own / typical(own)
        far = stands_out(np.log(ratio), np.log(_FAR)) & (own > _FAR * around) & self.judged & (len(own) > 3)
        for sample in np.flatnonzero(far):
            peers = own[classes == classes[sample]]
            far[sample] = len(peers) < 3 or own[sample] > _FAR * typical(peers)
        return ratio, far


def well_counted(counts: np.ndarray) -> np.ndarray:
    """A mask of the genes to compare samples by: low counts are mostly noise, and more so in a smaller library."""
    counted = np.mean(counts >= _LOW_COUNT, axis=0) >= 0.25
    return np.asarray(counted | (counted.sum() < _FEWEST_COUNTED))


def to_unit_length(rows: np.ndarray) -> np.ndarray:
    rows -= rows.mean(axis=1, keepdims=True)
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    rows /= np.where(lengths > 0, lengths, 1)[:, None]
    return lengths


def _nearest(unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    count, unit = min(_NEIGHBOURS, len(unit) - 1), unit.astype(gram_type(len(unit)), copy=False)

    def block(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        gaps = 1 - unit[rows] @ unit.T
        np.fill_diagonal(gaps[:, rows], np.inf)
        near = np.argpartition(gaps, count, axis=1)[:, :count]
        near = np.take_along_axis(near, np.take_along_axis(gaps, near, axis=1).argsort(axis=1), axis=1)
        return near, np.sqrt(np.maximum(np.take_along_axis(gaps, near, axis=1), 0))

    neighbours, distances = zip(*thread_map(block, spans(len(unit), 256)), strict=True)
    return np.concatenate(neighbours), np.concatenate(distances, dtype=float)
