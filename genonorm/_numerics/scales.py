"""The scales that expression values come on, and the signs of them that a sample or a table shows."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._support.errors import InputError
from .._support.matrix import Matrix

ABOVE_ANY_LOG = 64  # no measurement reaches 2 to this power
BASES = {"log": 2.0, "ln": float(np.e), "log10": 10.0}
KINDS = (*BASES, "linear", "counts", "log_counts", "zscores", "plain")
_JUDGED_VALUES, _JUDGED_GENES, _LAZY_SAMPLES = 100_000, 400, 64
ENOUGH = 30  # genes or values, for a median to mean something


@dataclass(frozen=True)
class Scale:
    """What a table's values are, and so how they become log2 values or counts."""

    kind: str
    missing: float | None = None  # the value that stands for none
    floor: float = 1.0  # of linear values, before their logarithm
    base: float = 2.0  # with `added`: log_counts are the logarithm of count + added
    added: float = 1.0
    has_levels: bool = True  # a gene's mean is its brightness, which for ratios and centred genes it is not
    has_fractions: bool = True
    has_trend: bool = False  # RNA-seq that cannot be taken back to counts, whose faint genes are noisier
    is_stated: bool = False  # the source names the base
    seems_otherwise: bool = False  # said to be linear and looks logged, or the reverse
    cannot_be_logs: bool = False  # said to be logged, and far too large
    doubt: InputError | None = field(default=None, compare=False)  # another reading is as likely
    fault: InputError | None = field(default=None, compare=False)  # no reading fits all the values

    @property
    def is_counts(self) -> bool:
        """Whether `to_counts` gives read counts."""
        return self.kind in ("counts", "log_counts")

    @property
    def is_linear(self) -> bool:
        return self.kind in ("counts", "linear")

    @property
    def has_fold_changes(self) -> bool:
        return self.kind not in ("zscores", "plain")

    @property
    def needs_converting(self) -> bool:
        """Whether these are values to test, but for their base or their code for a missing value."""
        return self.kind in ("log10", "ln") or not (self.missing is None or self.is_linear or self.is_counts)

    def masked(self, values: Any) -> Any:
        if self.missing is None:
            return values
        return np.where(values == values.dtype.type(self.missing), values.dtype.type(np.nan), values)

    def to_counts(self, values: Any) -> Any:
        values = self.masked(values)
        return np.maximum(np.rint(self.base**values - self.added), 0) if self.kind == "log_counts" else values

    def to_log2(self, values: Any) -> Any:
        values = self.masked(values)
        if self.is_linear:
            floored = np.maximum(values, self.floor)
            return np.log2(floored, out=floored) if isinstance(floored, np.ndarray) else np.log2(floored)
        base = self.base if self.kind == "log_counts" else BASES.get(self.kind, 2.0)
        return values if base == 2 else values * float(np.log2(base))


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
        some = some[:, varies if varies.sum() >= ENOUGH else ~np.isnan(some).all(axis=0)]
        lows, highs, totals = _row_summaries(values)
        return cls(some, lows, highs, totals, p, pd.Index(matrix.sample_names(range(n))))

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


def looks_linear(values: np.ndarray) -> bool:
    """Whether these are intensities, counts or TPM, with their long upper tail, and not logarithms."""
    if skewness(values) <= 1:
        return False
    middle, high = np.quantile(values, (0.5, 0.99))
    return bool(high > 100 or (values.max() > ABOVE_ANY_LOG and values.min() >= 0 and high > 4 * middle))


def looks_like_proportions(values: np.ndarray) -> bool:
    """Whether these are shares of a sample's total, as fractions or percentages."""
    is_share = values.max() <= 1 or abs(values.sum() - 100) < 1
    return bool(is_share and values.min() >= 0 and skewness(values) > 2)


def log_floor(values: np.ndarray, n_genes: int | None = None) -> float:
    """1, unless that would flatten most of the values: then one part in a million of the total of all genes."""
    positive = values[values > 0]
    if positive.size == 0 or np.quantile(positive, 0.75) >= 1:
        return 1.0
    return min(1.0, 10.0 ** round(np.log10(positive.sum() * (n_genes or values.size) / values.size) - 6))


def skewness(values: np.ndarray) -> float:
    centred = values - values.mean()
    squares = centred * centred
    return float(np.mean(squares * centred) / spread) if (spread := np.mean(squares) ** 1.5) > 0 else 0.0
