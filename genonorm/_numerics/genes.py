"""The standardised matrix, read a block of genes at a time and never held whole."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._support.errors import InputError
from .._support.parallel import spans, thread_map
from .._support.remembered import remembered
from .gram import column_blocks, gram

_VALUES_PER_LAZY_BLOCK = 4_000_000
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
    def standardize(cls, values: Any, rows: np.ndarray | None = None) -> "Genes":
        n = values.shape[0]
        rows = np.arange(n) if rows is None else rows
        if not isinstance(values, np.ndarray) and _is_worth_loading(values):
            values = values.map_blocks(_finite_chunk, meta=np.empty((0, 0), values.dtype)).compute()
        if isinstance(values, np.ndarray):
            values = np.ascontiguousarray(values)
            return cls(values, rows, *_moments_in_memory(values, rows).copy())
        if values.numblocks[0] > 1 or values.chunksize[1] * n > 4 * _VALUES_PER_LAZY_BLOCK:
            values = values.rechunk((-1, max(1, _VALUES_PER_LAZY_BLOCK // n)))
        moments = values.map_blocks(
            _chunk_moments, rows, chunks=((2,), values.chunks[1]), meta=np.empty((0, 0))
        )
        return cls(values, rows, *moments.compute())

    def subset(self, rows: np.ndarray, dtype: type = np.float64) -> "Genes":
        """These of its samples, standardised afresh. A gene that is left out stays out."""
        part = Genes.standardize(self.values, self.rows[rows])
        return replace(part, scales=part.scales * (self.scales > 0), dtype=dtype)

    def like(self, values: Any, rows: np.ndarray | None = None) -> "Genes":
        """Other samples, on this scale."""
        rows = np.arange(values.shape[0]) if rows is None else rows
        if isinstance(values, np.ndarray):
            values = np.ascontiguousarray(values)
        elif isinstance(self.values, np.ndarray):
            values = values.rechunk((-1, max(1, _VALUES_PER_LAZY_BLOCK // max(len(rows), len(self.rows)))))
        else:
            values = values.rechunk((-1, self.values.chunks[1]))
        return replace(self, values=values, rows=rows)

    @property
    def lazy(self) -> bool:
        return not isinstance(self.values, np.ndarray)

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
        return _standardized(raw, self.means[genes], self.scales[genes], np.float64)

    def dot(self, vectors: np.ndarray) -> np.ndarray:
        """`vectors @ X`, for vectors in rows."""
        rounded: np.ndarray = vectors.astype(self.dtype)
        if not self._can_multiply_raw:
            return self.per_gene(np.matmul, rounded)
        padded = np.zeros((*vectors.shape[:-1], len(self.values)), self.values.dtype)
        np.add.at(padded.T, self.rows, vectors.T)
        totals = vectors.sum(axis=-1)[..., None]

        def on_span(part: slice) -> np.ndarray:
            with np.errstate(invalid="ignore"):
                products = (padded @ self.values[:, part] - totals * self.means[part]) * self.scales[part]
            return products if np.isfinite(products).all() else rounded @ self._block(part)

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
        if self.lazy:
            return self._reduce(_gram, None, [self], total=True)
        return gram(self._block, len(self.rows), len(self.means), self.dtype)

    def squared_norms(self) -> np.ndarray:
        """Of the samples."""
        return self._reduce(_squared_norms, None, [self], total=True)

    def cross(self, other: "Genes") -> tuple[np.ndarray, np.ndarray]:
        """Another's samples times these, and their own squared norms."""
        both = self._reduce(_cross, None, [other, self], total=True)
        return both[:, :-1], both[:, -1]

    def per_gene(self, function: Callable[[Any, np.ndarray], np.ndarray], argument: Any) -> np.ndarray:
        """Join `function(argument, block)` over the blocks, along its last axis."""
        return self._reduce(function, argument, [self], total=False)

    def _reduce(
        self, function: Callable[..., np.ndarray], argument: Any, sets: list["Genes"], total: bool
    ) -> np.ndarray:
        if any(genes.lazy for genes in sets):
            return _reduce_lazily(function, argument, sets, total)

        def on_block(part: slice) -> np.ndarray:
            return function(argument, *(genes._block(part) for genes in sets))

        results = thread_map(on_block, column_blocks(len(self.rows), len(self.means)))
        return _sum(results) if total else np.concatenate(list(results), axis=-1, dtype=np.float64)

    def _block(self, part: slice) -> np.ndarray:
        return _standardized(self.values[self.rows, part], self.means[part], self.scales[part], self.dtype)


def _reduce_lazily(
    function: Callable[..., np.ndarray], argument: Any, sets: list[Genes], total: bool
) -> np.ndarray:
    import dask
    import dask.array

    widths = next(genes.values.chunks[1] for genes in sets if genes.lazy)
    chunks = [dask.array.asarray(g.values).rechunk((-1, widths)).to_delayed().ravel() for g in sets]
    shared = dask.delayed((function, argument, [genes.rows for genes in sets], sets[0].dtype), traverse=False)
    edges = np.cumsum((0, *widths))
    means, scales = (np.split(values, edges[1:-1]) for values in (sets[0].means, sets[0].scales))
    tasks = [dask.delayed(_on_chunks)(shared, *parts) for parts in zip(means, scales, *chunks, strict=True)]
    while total and len(tasks) > 1:
        tasks = [dask.delayed(_sum)(tasks[part]) for part in spans(len(tasks), 2)]
    return np.concatenate(dask.compute(*tasks), axis=-1, dtype=np.float64)


def _on_chunks(
    shared: tuple[Any, ...], means: np.ndarray, scales: np.ndarray, *chunks: np.ndarray
) -> np.ndarray:
    function, argument, rows, dtype = shared
    blocks = (
        _standardized(chunk[some], means, scales, dtype) for chunk, some in zip(chunks, rows, strict=True)
    )
    return function(argument, *blocks)


def _is_worth_loading(values: Any) -> bool:
    """A Dask matrix of many samples that is no larger than eight of its kinships is read once, not at every pass."""
    n = values.shape[0]
    return bool(n >= 500 and values.nbytes <= min(8 * 8 * n * n, _MOST_LOADED_BYTES))


def _finite_chunk(chunk: np.ndarray) -> np.ndarray:
    if np.isinf(chunk).any():
        raise InputError("The Dask array has infinite values.", "Replace them with NaN.")
    return np.ascontiguousarray(chunk)


def _chunk_moments(chunk: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return _moments(_finite_chunk(chunk)[rows])


def _sum(arrays: Any) -> np.ndarray:
    arrays = iter(arrays)
    total = next(arrays).astype(np.float64)
    for array in arrays:
        total += array
    return total


def _gram(_: None, block: np.ndarray) -> np.ndarray:
    return block @ block.T


def _squared_norms(_: None, block: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", block, block)


def _cross(_: None, new: np.ndarray, known: np.ndarray) -> np.ndarray:
    return np.column_stack([new @ known.T, np.einsum("ij,ij->i", new, new)])


@remembered
def _moments_in_memory(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    blocks = column_blocks(len(rows), values.shape[1])
    return np.hstack(list(thread_map(lambda part: _moments(values[rows, part]), blocks)))


def _moments(raw: np.ndarray) -> np.ndarray:
    """The columns' means and 1 / sd, with a missing value at the mean. `raw` may be overwritten."""
    block = np.asarray(raw, np.float64)
    with np.errstate(invalid="ignore", over="ignore", divide="ignore"):
        means = block.sum(axis=0) / len(block)
        if np.isnan(means).any():
            missing = np.isnan(block)
            block[missing] = 0
            means = block.sum(axis=0) / np.maximum(len(block) - missing.sum(axis=0), 1)
            np.copyto(block, means, where=missing)
        block -= means
        sds = np.sqrt(np.einsum("ij,ij->j", block, block) / len(block))
        return np.array([means, np.where(sds > 1e-12 * np.abs(means), 1 / sds, 0.0)])


def _standardized(raw: np.ndarray, means: np.ndarray, scales: np.ndarray, dtype: type) -> np.ndarray:
    """`raw` may be overwritten."""
    block = np.asarray(raw, np.float64)
    with np.errstate(invalid="ignore", over="ignore"):
        block -= means
        block *= scales
        out: np.ndarray = block.astype(dtype, copy=False)
    if (missing := np.isnan(out)).any():
        out[missing] = 0
    return out
