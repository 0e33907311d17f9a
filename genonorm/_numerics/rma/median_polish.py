"""One value per array and probe set, by median polish or by a plain median.

The probes of a set are adjacent columns. Each set is copied into a small block of probes x arrays.
"""

from collections.abc import Iterator

import numpy as np

from ..._support.compilation import compiled
from ..._support.messages import progress
from ..._support.parallel import spans, thread_each, thread_map

_MOST_SWEEPS = 10
_TOLERANCE = 0.01
_VALUES_PER_TASK = 400_000


def probe_set_medians(probes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each array's median log2 intensity per probe set. Intensities below 1 count as 1."""
    out = np.empty((len(probes), len(sizes)), probes.dtype)

    def summarise(task: tuple[slice, slice]) -> None:
        sets, columns = task
        values = np.maximum(probes[:, columns], 1)
        _plain_medians(np.log2(values, out=values), sizes[sets], out, sets.start)

    thread_each(summarise, _tasks(sizes, len(probes)))
    return out


def median_polish(
    ranks: np.ndarray,
    table: np.ndarray,
    sizes: np.ndarray,
    dtype: np.dtype,
    effects: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Arrays x probe sets, and the probe effects, for the log2 values `table[ranks]`.

    A value is the median of log2 value - probe effect, which equals the polish's overall level + array
    effect. Given `effects`, nothing is fitted and each array's result depends on that array alone.
    """
    fit = effects is None
    fitted = np.zeros(ranks.shape[1]) if effects is None else np.array(effects, np.float64)
    out = np.empty((len(ranks), len(sizes)), dtype)

    def summarise(task: tuple[slice, slice]) -> None:
        sets, columns = task
        _polished_medians(table.take(ranks[:, columns]), sizes[sets], fitted[columns], fit, out, sets.start)

    tasks = list(_tasks(sizes, len(ranks)))
    for _ in progress(thread_map(summarise, tasks), "Summarising probe sets", total=len(tasks)):
        pass
    return out, fitted


def _tasks(sizes: np.ndarray, arrays: int) -> Iterator[tuple[slice, slice]]:
    """Runs of probe sets, each with its columns."""
    starts = np.concatenate([[0], np.cumsum(sizes)])
    for sets in spans(len(sizes), max(1, _VALUES_PER_TASK * len(sizes) // (arrays * int(starts[-1])))):
        yield sets, slice(int(starts[sets.start]), int(starts[sets.stop]))


@compiled
def _plain_medians(values: np.ndarray, sizes: np.ndarray, out: np.ndarray, first_set: int) -> None:
    n = len(values)
    block, medians = np.empty((sizes.max(), n), values.dtype), np.empty(n, values.dtype)
    start = 0
    for s in range(len(sizes)):
        _load(values, start, block[: sizes[s]])
        _column_medians(block[: sizes[s]], medians)
        for i in range(n):
            out[i, first_set + s] = medians[i]
        start += sizes[s]


@compiled
def _polished_medians(
    values: np.ndarray, sizes: np.ndarray, effects: np.ndarray, fit: bool, out: np.ndarray, first_set: int
) -> None:
    n, most = len(values), sizes.max()
    blocks, medians, spare = np.empty((2, most, n)), np.empty(n), np.empty((3, max(n, most)))
    start = 0
    for s in range(len(sizes)):
        k = sizes[s]
        block, own_effects = blocks[0, :k], effects[start : start + k]
        if fit:
            _load(values, start, block)
            _fit_effects(block, own_effects, blocks[1, :k], medians, spare)
        _load(values, start, block)
        for j in range(k):
            effect = own_effects[j]
            for i in range(n):
                block[j, i] -= effect
        _column_medians(block, medians)
        for i in range(n):
            out[i, first_set + s] = medians[i]
        start += k


@compiled
def _load(values: np.ndarray, start: int, block: np.ndarray) -> None:
    for j in range(len(block)):
        column = np.uint64(start + j)
        for i in range(len(values)):
            block[j, i] = values[i, column]


@compiled
def _fit_effects(
    residuals: np.ndarray, effects: np.ndarray, scratch: np.ndarray, medians: np.ndarray, spare: np.ndarray
) -> None:
    """Polish, probes before arrays, and add the probe effects to `effects`, centred on their median."""
    k, n = residuals.shape
    previous = 0.0
    for _ in range(_MOST_SWEEPS):
        for j in range(k):
            effect = _median(residuals[j], spare)
            effects[j] += effect
            for i in range(n):
                scratch[j, i] = residuals[j, i] = residuals[j, i] - effect
        _column_medians(scratch, medians)
        totals = spare[0, :n]
        totals[:] = 0
        for j in range(k):
            for i in range(n):
                residuals[j, i] -= medians[i]
                totals[i] += abs(residuals[j, i])
        total = totals.sum()
        if total == 0 or abs(1 - previous / total) < _TOLERANCE:
            break
        previous = total
    effects -= _median(effects, spare)


@compiled
def _column_medians(block: np.ndarray, out: np.ndarray) -> None:
    """Sort all columns at once with Batcher's network: its steps ignore the data, so they vectorise."""
    k, n = block.shape
    merged = 1
    while merged < k:
        gap = merged
        while gap:
            for first in range(gap % merged, k - gap, 2 * gap):
                for low in range(first, min(first + gap, k - gap)):
                    if low ^ (low + gap) < 2 * merged:  # both lie in the pair of runs being merged
                        upper, lower = np.uint64(low + gap), np.uint64(low)
                        for i in range(n):
                            a, b = block[lower, i], block[upper, i]
                            block[lower, i] = a if a < b else b
                            block[upper, i] = b if a < b else a
            gap //= 2
        merged *= 2
    for i in range(n):
        out[i] = (block[(k - 1) // 2, i] + block[k // 2, i]) / 2


@compiled
def _median(values: np.ndarray, spare: np.ndarray) -> float:
    """Quickselect without branches on the data, at 3 times the speed of numba's: a value is written to both sides."""
    m = len(values)
    low, high = (m - 1) // 2, m // 2
    for i in range(m):
        spare[0, i] = values[i]
    source, below, above = np.uint64(0), np.uint64(1), np.uint64(2)
    while True:
        a, b, c = spare[source, m // 4], spare[source, m // 2], spare[source, 3 * m // 4]
        pivot = max(min(a, b), min(max(a, b), c))
        smaller = larger = np.uint64(0)
        for i in range(m):
            value = spare[source, i]
            spare[below, smaller] = spare[above, larger] = value
            smaller += np.uint64(value < pivot)
            larger += np.uint64(value > pivot)
        before, through = int(np.int64(smaller)), m - int(np.int64(larger))
        if high < before:
            source, below, m = below, source, before
        elif low >= through:
            source, above, m = above, source, m - through
            low, high = low - through, high - through
        else:
            first = spare[below, :before].max() if low < before else pivot
            second = spare[above, : m - through].min() if high >= through else pivot
            return float(first + second) / 2
