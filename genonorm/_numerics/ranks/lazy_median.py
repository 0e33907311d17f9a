"""Exact column medians of a Dask array in chunks of rows, in a few passes and without moving the data.

Each pass counts a column's values in bins across a window that holds the median, and the window then
shrinks to one bin. Regrouping the array by columns would need all of it in memory, or on disk, at once.
"""

from typing import Any

import numpy as np

from ..._support.compilation import compiled


def lazy_medians(matrix: Any) -> np.ndarray:
    import dask

    (n, p), columns = matrix.shape, np.arange(matrix.shape[1])
    n_bins = int(np.clip(1_000_000 // p, 4, 256))
    low, high = np.array(dask.compute(matrix.min(axis=0), matrix.max(axis=0)), np.float64)
    medians = np.where(low == high, low, np.nan)
    wanted = np.tile([[(n - 1) // 2], [n // 2]], p)  # the two middle ranks, counted within the window
    while (is_open := np.isnan(medians)).any():
        window = dask.delayed(np.where(is_open, [low, high], np.nan))
        shape = {"chunks": (1, 3, p, n_bins), "new_axis": (1, 3), "meta": np.empty((0, 0, 0, 0))}
        tallies = matrix.map_blocks(_tally_chunk, window, n_bins, **shape)
        counts, (least, negated_most) = dask.compute(
            tallies[:, 0].sum(axis=0, split_every=2), tallies[:, 1:].min(axis=0, split_every=2)
        )
        ends = np.cumsum(counts, axis=1).astype(np.int64)
        lower, upper = np.argmax(ends > wanted[:, :, None], axis=2)
        low, high = least[columns, upper], -negated_most[columns, lower]
        # Two middle values in different bins are the top of one and the bottom of the other.
        settled = is_open & ((lower != upper) | (low == high))
        medians[settled] = (low[settled] + high[settled]) / 2
        wanted -= ends[columns, lower] - counts[columns, lower].astype(np.int64)
    return medians


def _tally_chunk(chunk: np.ndarray, window: np.ndarray, n_bins: int) -> np.ndarray:
    tally = np.full((3, chunk.shape[1], n_bins), np.inf)
    tally[0] = 0
    _tally(np.ascontiguousarray(chunk), window[0], window[1], tally)
    return tally[None]


@compiled
def _tally(chunk: np.ndarray, low: np.ndarray, high: np.ndarray, tally: np.ndarray) -> None:
    """For each column and bin: the count, the least value, and minus the greatest."""
    for first in range(0, chunk.shape[1], 128):  # a stripe's bins stay in the cache
        for i in range(len(chunk)):
            for j in range(first, min(first + 128, chunk.shape[1])):
                value = np.float64(chunk[i, j])
                if low[j] <= value <= high[j]:
                    share = (value - low[j]) / (high[j] - low[j])
                    # An overflow gives NaN or 0; the top value still gets a bin of its own.
                    k = (
                        tally.shape[2] - 1
                        if value == high[j] or not share < 1
                        else int(share * (tally.shape[2] - 1))
                    )
                    tally[0, j, k] += 1
                    tally[1, j, k] = min(tally[1, j, k], value)
                    tally[2, j, k] = min(tally[2, j, k], -value)
