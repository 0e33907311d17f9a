"""The standardised matrix, read a block of genes at a time and never held whole."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._support.compilation import compiled
from .._support.parallel import spans, thread_map

_VALUES_PER_BLOCK = 120_000
_VALUES_PER_LAZY_BLOCK = 4_000_000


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
        n, p = values.shape
        rows = np.arange(n) if rows is None else rows
        if isinstance(values, np.ndarray):
            values = np.ascontiguousarray(values)
            parts = thread_map(lambda part: _moments(values, rows, part.start, part.stop), spans(p, 2048))
            return cls(values, rows, *np.hstack(list(parts)))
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
        if self.lazy:
            raw, columns = (
                self.values[:, genes].compute() if len(genes) else np.empty((0, 0)),
                np.arange(len(genes)),
            )
        else:
            raw, columns = self.values, genes
        return _pick(np.ascontiguousarray(raw), self.rows, columns, self.means[genes], self.scales[genes])

    def dot(self, vectors: np.ndarray) -> np.ndarray:
        """`vectors @ X`, for vectors in rows."""
        return self.per_gene(np.matmul, vectors.astype(self.dtype))

    def gram(self) -> np.ndarray:
        return self._reduce(_gram, None, [self], total=True)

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
            means, scales = self.means[part], self.scales[part]
            return function(
                argument, *(_block(g.values, g.rows, part.start, means, scales, g.dtype) for g in sets)
            )

        results = thread_map(on_block, spans(len(self.means), max(512, _VALUES_PER_BLOCK // len(self.rows))))
        return _sum(results) if total else np.concatenate(list(results), axis=-1, dtype=np.float64)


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
        _block(np.ascontiguousarray(c), r, 0, means, scales, dtype) for c, r in zip(chunks, rows, strict=True)
    )
    return function(argument, *blocks)


def _chunk_moments(chunk: np.ndarray, rows: np.ndarray) -> np.ndarray:
    if np.isinf(chunk).any():
        raise ValueError("The Dask array has infinite values. Replace them with NaN.")
    return _moments(np.ascontiguousarray(chunk), rows, 0, chunk.shape[1])


def _sum(arrays: Any) -> np.ndarray:
    arrays = iter(arrays)
    total = next(arrays).astype(np.float64)
    for array in arrays:
        total += array
    return total


def _gram(_: None, block: np.ndarray) -> np.ndarray:
    return block @ block.T


def _cross(_: None, new: np.ndarray, known: np.ndarray) -> np.ndarray:
    return np.column_stack([new @ known.T, np.einsum("ij,ij->i", new, new)])


@compiled
def _moments(values: np.ndarray, rows: np.ndarray, first: int, last: int) -> np.ndarray:
    """The means and 1 / sd of a run of columns, with a missing value at the mean."""
    width = last - first
    means, counts, squares = np.zeros(width), np.zeros(width), np.zeros(width)
    for row in rows:
        line = values[row, first:last]
        for j in range(width):
            present = line[j] == line[j]
            means[j] += line[j] if present else 0.0
            counts[j] += 1.0 if present else 0.0
    for j in range(width):
        means[j] /= max(counts[j], 1.0)
    for row in rows:
        line = values[row, first:last]
        for j in range(width):
            squares[j] += (line[j] - means[j]) ** 2 if line[j] == line[j] else 0.0
    out = np.empty((2, width))
    for j in range(width):
        sd = np.sqrt(squares[j] / len(rows))
        out[0, j], out[1, j] = means[j], 1 / sd if sd > 1e-12 * abs(means[j]) else 0.0
    return out


def _block(
    values: np.ndarray, rows: np.ndarray, first: int, means: np.ndarray, scales: np.ndarray, dtype: type
) -> np.ndarray:
    return _fill(values, rows, first, means, scales, np.empty((len(rows), len(means)), dtype))


@compiled
def _fill(
    values: np.ndarray, rows: np.ndarray, first: int, means: np.ndarray, scales: np.ndarray, out: np.ndarray
) -> np.ndarray:
    for i in range(len(rows)):
        line, result = values[rows[i], first:], out[i]
        for j in range(len(means)):
            result[j] = (line[j] - means[j]) * scales[j] if line[j] == line[j] else 0.0
    return out


@compiled
def _pick(
    values: np.ndarray, rows: np.ndarray, genes: np.ndarray, means: np.ndarray, scales: np.ndarray
) -> np.ndarray:
    out = np.empty((len(rows), len(genes)))
    for i in range(len(rows)):
        for j in range(len(genes)):
            value = values[rows[i], genes[j]]
            out[i, j] = (value - means[j]) * scales[j] if value == value else 0.0
    return out
