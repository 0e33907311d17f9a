"""Ranking a named matrix, in memory or a Dask chunk at a time, with errors that name the sample."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..._numerics.ranks.lazy_median import lazy_medians
from ..._numerics.ranks.ranking import Ranks, order_statistics, rank
from ..._support.errors import InputError
from ..._support.matrix import Matrix
from ..._support.messages import examples
from ..._support.parallel import one_thread, row_spans, thread_each

_CHUNK_BYTES = 32 * 2**20


def rank_samples(
    matrix: Matrix, statistic: str | None = None, rows: np.ndarray | None = None
) -> tuple[Ranks, np.ndarray]:
    ranks, target = rank(matrix.values, statistic, rows)
    _require_two_values(matrix, ranks.counts, rows)
    return ranks, target


def _require_two_values(matrix: Matrix, counts: np.ndarray, rows: np.ndarray | None = None) -> None:
    if matrix.shape[1] < 2:
        raise InputError("The data have one gene, and ranking needs at least two.")
    if (empty := np.flatnonzero(counts < 2)).size:
        names = matrix.sample_names(empty if rows is None else rows[empty])
        raise InputError(
            f"Samples {examples(names)} have fewer than two values, so they cannot be ranked.",
            "Drop them.",
            run_remedy="Leave them out, as with {exclude:{name}}.",
            name=str(names[0]),
        )


def normalized(matrix: Matrix, target: np.ndarray) -> Any:
    if matrix.lazy:
        return _map_samples(matrix, normalized, target)
    return rank_samples(matrix)[0].gather(target, matrix.values.dtype)


def normalized_with(matrix: Matrix, target: np.ndarray, ranks: Ranks, rows: np.ndarray | None) -> np.ndarray:
    """`normalized`, given the ranks of the numbered rows, or of all."""
    if rows is None:
        return ranks.gather(target, matrix.values.dtype)
    out, others = np.empty(matrix.shape, matrix.values.dtype), np.setdiff1d(np.arange(matrix.shape[0]), rows)
    for places, known in ((rows, ranks), (others, rank_samples(matrix, None, others)[0])):
        thread_each(partial(_fill, out, places, known, target), row_spans(known.shape))
    return out


def _fill(out: np.ndarray, places: np.ndarray, ranks: Ranks, target: np.ndarray, some: slice) -> None:
    out[places[some]] = ranks[some].gather(target)  # float64, as in the fit, whose kernel is compiled already


def lazy_statistic(matrix: Matrix, statistic: str) -> np.ndarray:
    ordered = _map_samples(matrix, _sorted_samples)
    if statistic == "mean":
        return ordered.mean(axis=0, dtype=np.float64).compute()
    return lazy_medians(ordered)


def _sorted_samples(chunk: Matrix) -> np.ndarray:
    _require_two_values(chunk, np.count_nonzero(~np.isnan(chunk.values), axis=1))
    return order_statistics(chunk.values)


def _map_samples(matrix: Matrix, function: Callable[..., np.ndarray], *shared: Any) -> Any:
    import dask.array

    values = matrix.values
    if values.numblocks[1] > 1:  # a sample is ranked whole
        values = values.rechunk(("auto", -1), block_size_limit=_CHUNK_BYTES)
    # Anything bound to the function would be copied into every task.
    names = np.asarray(matrix.sample_names(range(matrix.shape[0])), str)[:, None]
    samples = dask.array.from_array(names, (values.chunks[0], 1))
    once = [dask.delayed(item, traverse=False) for item in (matrix.genes, *shared)]
    meta = np.empty((0, 0), values.dtype)
    return dask.array.map_blocks(
        partial(_on_chunk, function), values, samples, *once, chunks=values.chunks, meta=meta
    )


def _on_chunk(
    function: Callable[..., np.ndarray], chunk: np.ndarray, samples: np.ndarray, genes: Any, *shared: Any
) -> np.ndarray:
    with one_thread():
        return function(Matrix(chunk, pd.Index(samples[:, 0]), genes).finite(), *shared)
