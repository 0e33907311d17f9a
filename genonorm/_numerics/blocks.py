"""Some samples and genes of a NumPy or Dask matrix, read a block of genes at a time, gaps and all."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from operator import call
from typing import Any

import numpy as np

from .._support.errors import InputError
from .._support.matrix import is_lazy
from .._support.parallel import one_thread, spans, thread_map
from .gram import gram

_VALUES_PER_BLOCK = 80_000
_VALUES_PER_CHUNK = 4_000_000
WIDE = 512  # genes: enough for BLAS to reach its speed
_LONG_COLUMN = 320  # samples; beyond, a block stays as wide, since short pieces of rows are slow to read

Function = Callable[..., np.ndarray]


@dataclass(frozen=True)
class Blocks:
    """A function gets a block, and that block's part of each `per_gene` array.

    It is sent to Dask's workers with all that it refers to, so it must not refer to the matrix.
    """

    values: Any
    rows: np.ndarray
    genes: np.ndarray  # sorted

    def above(self, limit: float) -> "Blocks":
        """With every value under the limit missing."""
        return replace(self, values=np.where(self.values < limit, np.nan, self.values))

    def sample(self, most: int) -> "Blocks":
        """At most so many of the genes, evenly spaced."""
        return replace(self, genes=self.genes[:: -(-len(self.genes) // most)])

    def read(self, part: slice) -> np.ndarray:
        """A float64 block of a matrix in memory. It is read-only unless it is a copy."""
        columns, whole = self.genes[part], np.array_equal(self.rows, np.arange(len(self.values)))
        block = self.values[slice(None) if whole else self.rows, columns[0] : columns[-1] + 1]
        block.flags.writeable = not whole
        block = block.take(columns - columns[0], axis=1) if block.shape[1] > len(columns) else block
        return np.asarray(block, np.float64)

    def join(self, function: Function, *per_gene: Any, room: int = 0, width: int = 8) -> np.ndarray:
        """The results, side by side. `room` is how many numbers the function holds for each gene."""
        width = max(width, _VALUES_PER_BLOCK // max(min(len(self.rows), _LONG_COLUMN), room // 4))
        return self._reduce(function, per_gene, width, _joined)

    def total(self, function: Function, *per_gene: Any, width: int = WIDE) -> np.ndarray:
        return self._reduce(function, per_gene, max(width, _VALUES_PER_BLOCK // len(self.rows)), _summed)

    def gram(self, function: Function, *per_gene: np.ndarray, dtype: type = np.float64) -> np.ndarray:
        """R R', where R is what `join` would give. In memory, from products in `dtype`."""
        if is_lazy(self.values):  # a whole chunk at a time, since each product is an n x n matrix
            return self.total(lambda *parts: (r := function(*parts)) @ r.T, *per_gene, width=len(self.genes))
        return gram(self._on_part(function, per_gene), len(self.rows), len(self.genes), dtype)

    def _on_part(self, function: Function, per_gene: tuple[Any, ...]) -> Callable[[slice], np.ndarray]:
        return lambda part: function(self.read(part), *(array[..., part] for array in per_gene))

    def _reduce(
        self, function: Function, per_gene: tuple[Any, ...], width: int, gather: Function
    ) -> np.ndarray:
        if not (lazy := [array for array in (self.values, *per_gene) if is_lazy(array)]):
            return gather(thread_map(self._on_part(function, per_gene), spans(len(self.genes), width)))
        import dask

        def on_chunk(chunk: np.ndarray, genes: np.ndarray, *parts: np.ndarray) -> np.ndarray:
            with one_thread():
                return Blocks(finite(chunk), rows, genes)._reduce(function, parts, width, gather)

        rows, job = self.rows, dask.delayed(on_chunk, traverse=False)  # sent once, and not with each task
        starts = np.cumsum((0, *in_whole_columns(lazy[0]).chunks[1]))
        edges = np.searchsorted(self.genes, starts)
        chunks, parts = _cut(self.values, starts), [_cut(array, edges) for array in per_gene]
        tasks = [
            dask.delayed(call)(job, chunks[k], genes - starts[k], *(each[k] for each in parts))
            for k, genes in enumerate(_cut(self.genes, edges))
            if genes.size
        ]
        while gather is _summed and len(tasks) > 1:
            tasks = [dask.delayed(_summed)(tasks[part]) for part in spans(len(tasks), 2)]
        return gather(dask.compute(*tasks))


def in_whole_columns(values: Any) -> Any:
    """A Dask matrix in chunks that hold every sample, and fit in memory."""
    n = values.shape[0]
    if values.numblocks[0] > 1 or values.chunksize[1] * n > 4 * _VALUES_PER_CHUNK:
        return values.rechunk((-1, max(1, _VALUES_PER_CHUNK // n)))
    return values


def finite(chunk: np.ndarray) -> np.ndarray:
    if np.isinf(chunk).any():
        raise InputError("The Dask array has infinite values.", "Replace them with NaN.")
    return chunk


def _cut(array: Any, edges: np.ndarray) -> Any:
    if is_lazy(array):
        return array.rechunk((-1, tuple(np.diff(edges).tolist()))).to_delayed().ravel()
    return np.split(array, edges[1:-1], axis=-1)


def _joined(parts: Iterable[np.ndarray]) -> np.ndarray:
    return np.concatenate(list(parts), axis=-1)


def _summed(parts: Iterable[np.ndarray]) -> np.ndarray:
    parts = iter(parts)
    total = next(parts).astype(np.float64)
    for part in parts:
        total += part
        del part  # or it would be held while the next is made
    return total
