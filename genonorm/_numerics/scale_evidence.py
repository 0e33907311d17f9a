"""What a table shows of its scale: some genes in all samples, and a few figures from all genes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from .._support.matrix import Matrix
from .scales import Scale

_JUDGED_VALUES, _JUDGED_GENES, _LAZY_SAMPLES = 100_000, 400, 64
ENOUGH = 30  # genes or values, for a median to mean something


@dataclass(frozen=True)
class Evidence:
    """Every sample's values of some genes, and a few figures from all of them."""

    values: np.ndarray  # without the genes that never vary, unless none does
    lows: np.ndarray  # each sample's least value
    highs: np.ndarray
    totals: np.ndarray
    n_genes: int
    samples: pd.Index

    @classmethod
    def of(cls, matrix: Matrix, missing: float | None = None) -> "Evidence":
        values = np.asarray(matrix.values[:_LAZY_SAMPLES]) if matrix.lazy else matrix.values
        values = Scale("log", missing=missing).masked(values)
        n, p = values.shape
        some = values[:, :: max(1, p // max(_JUDGED_GENES, _JUDGED_VALUES // n))].astype(float)
        some[np.isinf(some)] = np.nan
        varies = np.fmax.reduce(some) > np.fmin.reduce(some)
        lows, highs, totals = _row_summaries(values)
        return cls(
            some[:, varies if varies.sum() >= ENOUGH else ~np.isnan(some).all(axis=0)],
            lows,
            highs,
            totals,
            p,
            pd.Index(matrix.sample_names(range(n))),
        )

    @cached_property
    def pooled(self) -> np.ndarray:
        return np.sort((some := self.values[:: max(1, self.values.size // _JUDGED_VALUES)])[~np.isnan(some)])

    @cached_property
    def means(self) -> np.ndarray:
        return np.asarray(np.nanmean(self.values, axis=0))

    @cached_property
    def sds(self) -> np.ndarray:
        return np.asarray(np.nanstd(self.values, axis=0))

    @cached_property
    def is_whole(self) -> bool:
        return bool(np.array_equal(self.pooled, self.pooled.round()))

    @property
    def depth_variation(self) -> float:
        return float(self.totals.std() / max(abs(self.totals.mean()), 1e-300))

    def at(self, share: float) -> float:
        return float(self.pooled[round(share * (len(self.pooled) - 1))])

    def count(self, low: float, high: float) -> int:
        return int(self.pooled.searchsorted(high, "right") - self.pooled.searchsorted(low))


def _row_summaries(values: np.ndarray) -> np.ndarray:
    """Each sample's least and greatest value, and its total."""
    summaries = np.array([values.min(axis=1), values.max(axis=1), values.sum(axis=1)], float)
    for row in np.flatnonzero(np.isnan(summaries[0])):
        known = values[row][~np.isnan(values[row])]
        summaries[:, row] = (known.min(), known.max(), known.sum()) if known.size else (np.nan, np.nan, 0)
    return summaries
