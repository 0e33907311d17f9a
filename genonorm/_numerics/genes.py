"""The standardised matrix, read a block of genes at a time and never held whole."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from .._support.matrix import is_lazy
from .._support.parallel import spans, thread_map
from .._support.remembered import remembered
from .blocks import WIDE, Blocks, finite, in_whole_columns
from .centring import Moments, centre

_MOST_LOADED_BYTES = 256_000_000
_MOST_MAGNIFIED = 1000  # how many times the rounding of the blocks a product with the raw values may have


@dataclass(frozen=True)
class Genes:
    """Some rows of a NumPy or Dask matrix, centred and scaled. A missing value and a constant gene are 0."""

    values: Any
    rows: np.ndarray
    means: np.ndarray
    scales: np.ndarray  # 1 / sd, and 0 for a constant gene
    dtype: type = np.float64  # of the blocks; float32 halves the cost of fits that need few digits

    @classmethod
    def standardize(cls, values: Any, rows: np.ndarray | None = None, left_out: Any = ()) -> "Genes":
        """The genes numbered in `left_out` count as constant, so that nothing tests them or builds on them."""
        rows = np.arange(values.shape[0]) if rows is None else rows
        if is_lazy(values) and _is_worth_loading(values):
            values = values.map_blocks(finite, meta=np.empty((0, 0), values.dtype)).compute()
        values = in_whole_columns(values) if is_lazy(values) else np.ascontiguousarray(values)
        means, scales = _means_and_scales(values, rows).copy()
        scales[np.asarray(left_out, int)] = 0
        return cls(values, rows, means, scales)

    def subset(self, rows: np.ndarray, dtype: type = np.float64) -> "Genes":
        """These of its samples, standardised afresh. A gene that is left out stays out."""
        part = Genes.standardize(self.values, self.rows[rows], np.flatnonzero(self.scales == 0))
        return replace(part, dtype=dtype)

    def like(self, values: Any, rows: np.ndarray | None = None) -> "Genes":
        """Other samples, on this scale."""
        rows = np.arange(values.shape[0]) if rows is None else rows
        return replace(self, values=values if is_lazy(values) else np.ascontiguousarray(values), rows=rows)

    @property
    def lazy(self) -> bool:
        return is_lazy(self.values)

    @cached_property
    def varying(self) -> np.ndarray:
        return np.flatnonzero(self.scales)

    def columns(self, genes: np.ndarray) -> np.ndarray:
        """The genes with these sorted numbers, in memory."""
        if not len(genes):
            return np.empty((len(self.rows), 0))
        if self.lazy:
            raw = self.values[:, genes].compute()[self.rows]
        elif 2 * len(self.rows) >= len(self.values):
            raw = self.values.take(genes, axis=1)[self.rows]
        else:
            raw = self.values[np.ix_(self.rows, genes)]
        return _standardized(raw, self.means[genes], self.scales[genes])

    def dot(self, vectors: np.ndarray) -> np.ndarray:
        """`vectors @ X`, for vectors in rows."""
        rounded: np.ndarray = vectors.astype(self.dtype)
        if not self._can_multiply_raw:
            return self.per_gene(partial(np.matmul, rounded))
        padded = np.zeros((*vectors.shape[:-1], len(self.values)), self.values.dtype)
        np.add.at(padded.T, self.rows, vectors.T)
        totals = vectors.sum(axis=-1)[..., None]

        def on_span(part: slice) -> np.ndarray:
            means, scales = self.means[part], self.scales[part]
            with np.errstate(invalid="ignore"):
                products = (padded @ self.values[:, part] - totals * means) * scales
            if np.isfinite(products).all():
                return products
            return rounded @ _standardized(self._blocks.read(part), means, scales, self.dtype)

        return np.concatenate(list(thread_map(on_span, spans(len(self.means), 2048))), axis=-1, dtype=float)

    @cached_property
    def _can_multiply_raw(self) -> bool:
        """Whether to standardise the product, which is small, in place of the values."""
        if self.lazy or self.values.dtype not in (np.float32, np.float64):
            return False
        rounding = np.abs(self.means * self.scales).max(initial=1) * np.finfo(self.values.dtype).eps
        return bool(
            3 * len(self.rows) >= len(self.values)
            and rounding <= _MOST_MAGNIFIED * np.finfo(self.dtype).eps
            and not np.isnan(self.values[:: max(1, len(self.values) // 8)]).any()
        )

    def gram(self) -> np.ndarray:
        standardized = partial(_standardized, dtype=self.dtype)
        return self._blocks.gram(standardized, self.means, self.scales, dtype=self.dtype)

    def squared_norms(self) -> np.ndarray:
        """Of the samples."""
        return self._blocks.total(self._on_standardized(_squared_norms), self.means, self.scales)

    def cross(self, other: "Genes") -> tuple[np.ndarray, np.ndarray]:
        """The samples of another, on this scale, times these; and their own squared norms."""
        rows, dtype = other.rows, self.dtype

        def products(known: np.ndarray, new: np.ndarray, means: np.ndarray, scales: np.ndarray) -> np.ndarray:
            known, new = (_standardized(raw, means, scales, dtype) for raw in (known, new[rows]))
            return np.column_stack([new @ known.T, _squared_norms(new)])

        both = self._blocks.total(products, other.values, self.means, self.scales)
        return both[:, :-1], both[:, -1]

    def per_gene(self, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Join the function's results for the blocks, along their last axis."""
        results = self._blocks.join(self._on_standardized(function), self.means, self.scales, width=WIDE)
        return results.astype(np.float64, copy=False)

    @cached_property
    def _blocks(self) -> Blocks:
        return Blocks(self.values, self.rows, np.arange(len(self.means)))

    def _on_standardized(self, function: Callable[[np.ndarray], np.ndarray]) -> Callable[..., np.ndarray]:
        dtype = self.dtype
        return lambda raw, means, scales: function(_standardized(raw, means, scales, dtype))


def _is_worth_loading(values: Any) -> bool:
    """A Dask matrix of many samples that is no larger than eight of its kinships is read once, not at every pass."""
    n = values.shape[0]
    return bool(n >= 500 and values.nbytes <= min(8 * 8 * n * n, _MOST_LOADED_BYTES))


def _squared_norms(block: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", block, block)


@remembered
def _means_and_scales(values: Any, rows: np.ndarray) -> np.ndarray:
    blocks = Blocks(values, rows, np.arange(values.shape[1]))
    moments = Moments(*blocks.join(_moments, width=WIDE))
    sds = np.sqrt(moments.variances * (moments.counts / len(rows)))
    with np.errstate(divide="ignore"):
        return np.array([np.nan_to_num(moments.means), np.where(moments.varies, 1 / sds, 0.0)])


def _moments(block: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore", over="ignore"):
        return np.array(centre(block if block.flags.writeable else block.copy()))


def _standardized(
    raw: np.ndarray, means: np.ndarray, scales: np.ndarray, dtype: type = np.float64
) -> np.ndarray:
    """`raw` may be overwritten, unless it is read-only."""
    block = np.asarray(raw, np.float64)
    with np.errstate(invalid="ignore", over="ignore"):
        block = np.subtract(block, means, out=block if block.flags.writeable else None)
        block *= scales
        out: np.ndarray = block.astype(dtype, copy=False)
    if (missing := np.isnan(out)).any():
        out[missing] = 0
    return out
