"""Ranking a named matrix, in memory or a Dask chunk at a time, with errors that name the sample."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .._matrix import Matrix
from .._messages import examples
from .._numerics.lazy_median import lazy_medians
from .._numerics.ranks import Ranks, order_statistics, rank
from .._threads import one_thread

_CHUNK_BYTES = 32 * 2**20


def rank_samples(
    matrix: Matrix, statistic: str | None = None, rows: np.ndarray | None = None
) -> tuple[Ranks, np.ndarray]:
    ranks, target = rank(matrix.values, statistic, rows)
    _require_two_values(matrix, ranks.counts, rows)
    return ranks, target


def _require_two_values(matrix: Matrix, counts: np.ndarray, rows: np.ndarray | None = None) -> None:
    if matrix.shape[1] < 2:
        raise ValueError("The data have one gene, and ranking needs at least two.")
    if (empty := np.flatnonzero(counts < 2)).size:
        names = matrix.sample_names(empty if rows is None else rows[empty])
        raise ValueError(
            f"Samples {examples(names)} have fewer than two values, so they cannot be ranked. Drop them."
        )


def normalized(matrix: Matrix, target: np.ndarray) -> Any:
    if matrix.lazy:
        return _map_samples(matrix, partial(normalized, target=target))
    return rank_samples(matrix)[0].gather(target, matrix.values.dtype)


def lazy_statistic(matrix: Matrix, statistic: str) -> np.ndarray:
    ordered = _map_samples(matrix, _sorted_samples)
    if statistic == "mean":
        return ordered.mean(axis=0, dtype=np.float64).compute()
    return lazy_medians(ordered)


def _sorted_samples(chunk: Matrix) -> np.ndarray:
    _require_two_values(chunk, np.count_nonzero(~np.isnan(chunk.values), axis=1))
    return order_statistics(chunk.values)


def _map_samples(matrix: Matrix, function: Callable[[Matrix], np.ndarray]) -> Any:
    values = matrix.values
    if values.numblocks[1] > 1:  # a sample is ranked whole
        values = values.rechunk(("auto", -1), block_size_limit=_CHUNK_BYTES)
    samples = pd.Index(matrix.sample_names(range(matrix.shape[0])))
    on_chunk = partial(_on_chunk, function, samples, matrix.genes)
    return values.map_blocks(on_chunk, meta=np.empty((0, 0), values.dtype))


def _on_chunk(
    function: Callable[[Matrix], np.ndarray],
    samples: pd.Index,
    genes: pd.Index | None,
    chunk: np.ndarray,
    block_info: Any = None,
) -> np.ndarray:
    first, last = block_info[0]["array-location"][0]
    with one_thread():
        return function(Matrix(chunk, samples[first:last], genes).finite())
