"""Some samples and genes of a NumPy or Dask matrix, read a block of genes at a time, gaps and all."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..._support.errors import InputError
from ..._support.parallel import spans, thread_map
from ..gram import gram

_VALUES_PER_BLOCK = 80_000
_VALUES_PER_CHUNK = 4_000_000
_LEAST_SUMMED_GENES = 512
_LONG_COLUMN = 320  # samples; beyond, a block stays as wide, since short pieces of rows are slow to read
MANY_SAMPLES = 700

Function = Callable[..., np.ndarray]


@dataclass(frozen=True)
class Blocks:
    """A function gets a float64 block, which it may not change, and that block's part of each `per_gene` array."""

    values: Any
    rows: np.ndarray
    genes: np.ndarray  # sorted

    def above(self, limit: float) -> "Blocks":
        """With every value under the limit missing."""
        return replace(self, values=np.where(self.values < limit, np.nan, self.values))

    def sample(self, most: int) -> "Blocks":
        """At most so many of the genes, evenly spaced."""
        return replace(self, genes=self.genes[:: -(-len(self.genes) // most)])

    def join(self, function: Function, *per_gene: np.ndarray, room: int = 0) -> np.ndarray:
        """The results, side by side. `room` is how many numbers the function holds for each gene."""
        width = max(8, _VALUES_PER_BLOCK // max(min(len(self.rows), _LONG_COLUMN), room // 4))
        return self._reduce(function, per_gene, width, _joined)

    def total(
        self, function: Function, *per_gene: np.ndarray, width: int = _LEAST_SUMMED_GENES
    ) -> np.ndarray:
        width = max(width, _VALUES_PER_BLOCK // len(self.rows))
        return self._reduce(function, per_gene, width, _summed)

    def gram(self, function: Function, *per_gene: np.ndarray) -> np.ndarray:
        """R R', where R is what `join` would give. For many samples, in single precision."""
        if len(self.rows) < MANY_SAMPLES or not isinstance(self.values, np.ndarray):
            return self.total(partial(_gram, function), *per_gene)
        on_block = partial(_on_block, self.values, self.rows, self.genes, per_gene, function)
        return gram(on_block, len(self.rows), len(self.genes), np.float32).astype(np.float32)

    def _reduce(
        self, function: Function, per_gene: tuple[np.ndarray, ...], width: int, gather: Function
    ) -> np.ndarray:
        if isinstance(self.values, np.ndarray):
            return _in_memory(self.values, self.rows, self.genes, per_gene, function, width, gather)
        import dask

        values, n = self.values, self.values.shape[0]
        if values.numblocks[0] > 1 or values.chunksize[1] * n > 4 * _VALUES_PER_CHUNK:
            values = values.rechunk((-1, max(1, _VALUES_PER_CHUNK // n)))
        starts = np.cumsum((0, *values.chunks[1]))
        edges = np.searchsorted(self.genes, starts)
        job = dask.delayed(partial(_on_chunk, function=function, width=width, gather=gather), traverse=False)
        tasks = [
            dask.delayed(_called)(
                job, chunk, self.rows, self.genes[first:last] - start, *(a[..., first:last] for a in per_gene)
            )
            for chunk, start, first, last in zip(
                values.to_delayed().ravel(), starts, edges, edges[1:], strict=False
            )
            if last > first
        ]
        while gather is _summed and len(tasks) > 1:
            tasks = [dask.delayed(_summed)(tasks[part]) for part in spans(len(tasks), 2)]
        return gather(dask.compute(*tasks))


def _called(function: Function, *arguments: Any) -> np.ndarray:
    return function(*arguments)


def _on_chunk(
    chunk: np.ndarray, rows: np.ndarray, genes: np.ndarray, *per_gene: np.ndarray, **how: Any
) -> np.ndarray:
    if np.isinf(chunk).any():
        raise InputError("The Dask array has infinite values.", "Replace them with NaN.")
    return _in_memory(chunk, rows, genes, per_gene, **how, threads=1)


def _in_memory(
    values: np.ndarray,
    rows: np.ndarray,
    genes: np.ndarray,
    per_gene: tuple[np.ndarray, ...],
    function: Function,
    width: int,
    gather: Function,
    threads: int | None = None,
) -> np.ndarray:
    on_block = partial(_on_block, values, rows, genes, per_gene, function)
    return gather(thread_map(on_block, spans(len(genes), width), threads))


def _on_block(
    values: np.ndarray,
    rows: np.ndarray,
    genes: np.ndarray,
    per_gene: tuple[np.ndarray, ...],
    function: Function,
    part: slice,
) -> np.ndarray:
    columns = genes[part]
    span, own = slice(columns[0], columns[-1] + 1), columns - columns[0]
    block = values[:, span] if np.array_equal(rows, np.arange(len(values))) else values[rows, span]
    block = block.take(own, axis=1) if block.shape[1] > len(own) else block
    return function(np.asarray(block, np.float64), *(array[..., part] for array in per_gene))


def _joined(parts: Iterable[np.ndarray]) -> np.ndarray:
    return np.concatenate(list(parts), axis=-1)


def _summed(parts: Iterable[np.ndarray]) -> np.ndarray:
    parts = iter(parts)
    total = next(parts).copy()
    for part in parts:
        total += part
        del part  # or it would be held while the next is made
    return total


def _gram(function: Function, *arguments: np.ndarray) -> np.ndarray:
    values = function(*arguments)
    return values @ values.T
