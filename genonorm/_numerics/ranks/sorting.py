"""A radix argsort of rows, about three times as fast as NumPy's: see benchmarks/hand_written.py.

The kernels allocate nothing, call nothing and use no builtins: each of those would multiply their compile time.
"""

from collections.abc import Iterator

import numpy as np

from ..._support.compilation import compiled
from ..._support.parallel import spans

_BITS = 11
_BUCKETS = 1 << _BITS
_MASK = np.uint32(_BUCKETS - 1)
_LONGEST_ROW = 1 << (32 - _BITS)  # a place and a digit share 32 bits
_MOVES_PER_VALUE = 4
_VALUES_PER_SORT = 200_000  # fewer would have the threads wait on each other for the GIL


def sorted_runs(block: np.ndarray) -> Iterator[tuple[slice, np.ndarray, np.ndarray, np.ndarray]]:
    """For each run of rows: their places in rising order, their values in that order, and how many are not NaN.

    NaN comes last. The next run overwrites these arrays.
    """
    n, p = block.shape
    step = max(1, min(n, _VALUES_PER_SORT // p))
    places, values = np.empty((3, step, p), np.uint32), np.empty((step, p), block.dtype)
    for rows in spans(n, step):
        some = np.ascontiguousarray(block[rows])
        ordered, settled = values[: len(some)], np.empty(len(some), np.bool_)
        (keys, order, spare), counts = places[:, : len(some)], np.empty(len(some), np.int64)
        # By the leading bits of each row's range alone, which leaves few collisions for insertion to mend.
        _make_keys(some, keys.view(np.float32), keys.view(np.int32), counts, _BUCKETS**2 - 1)
        _sort_by_two_digits(keys, spare, order, *np.zeros((2, len(some), _BUCKETS), np.uint32))
        _settle(some, order, ordered, settled)
        for row in np.flatnonzero(~settled | (p > _LONGEST_ROW)):  # insertion would take O(p^2)
            order[row] = np.argsort(some[row])
            ordered[row] = some[row, order[row]]
        yield rows, order, ordered, counts


@compiled
def _make_keys(
    block: np.ndarray, rounded: np.ndarray, keys: np.ndarray, counts: np.ndarray, top: int
) -> None:
    """Keys that rise with the values and stay below `top`, which NaN takes. `rounded` is `keys` seen as floats."""
    most, infinity = np.int32(0x7FFFFFFF), np.int32(0x7F800000)
    for i in range(keys.shape[0]):
        for j in range(keys.shape[1]):
            rounded[i, j] = block[i, j]
        missing, lowest, highest = np.int32(0), most, np.int32(-0x7FFFFFFF)
        for j in range(keys.shape[1]):
            bits = keys[i, j]
            absent = np.int32(bits & most) > infinity
            key = np.int32(bits ^ (np.int32(bits >> 31) & most))
            low, high = (most, np.int32(-0x7FFFFFFF)) if absent else (key, key)
            keys[i, j], missing = low, np.int32(missing + absent)
            lowest = low if low < lowest else lowest
            highest = high if high > highest else highest
        counts[i], dropped = keys.shape[1] - missing, np.uint32(0)
        while np.uint32(highest - lowest) >> dropped >= top:
            dropped = np.uint32(dropped + 1)
        for j in range(keys.shape[1]):
            key = keys[i, j]
            keys[i, j] = np.int32(top) if key == most else np.int32(np.uint32(key - lowest) >> dropped)


@compiled
def _sort_by_two_digits(
    keys: np.ndarray, spare: np.ndarray, order: np.ndarray, lows: np.ndarray, highs: np.ndarray
) -> None:
    """The first pass packs each place with its second digit, so that the second need not look it up."""
    one, bits = np.uint32(1), np.uint32(_BITS)
    for i in range(keys.shape[0]):
        row, packed, out, low, high = keys[i], spare[i], order[i], lows[i], highs[i]
        for j in range(row.shape[0]):
            key = row[j]
            low[key & _MASK] += one
            high[key >> bits] += one
        below_low = below_high = np.uint32(0)
        for bucket in range(_BUCKETS):
            low[bucket], below_low = below_low, np.uint32(below_low + low[bucket])
            high[bucket], below_high = below_high, np.uint32(below_high + high[bucket])
        for j in range(row.shape[0]):
            key = row[j]
            at = low[key & _MASK]
            packed[at], low[key & _MASK] = (np.uint32(j) << bits) | (key >> bits), at + one
        for j in range(row.shape[0]):
            key = packed[j]
            at = high[key & _MASK]
            out[at], high[key & _MASK] = key >> bits, at + one


@compiled
def _settle(block: np.ndarray, order: np.ndarray, ordered: np.ndarray, settled: np.ndarray) -> None:
    """Read the values in an order that is nearly right, and mend it by insertion while the budget lasts."""
    for i in range(block.shape[0]):
        budget, largest = _MOVES_PER_VALUE * block.shape[1], block[i, order[i, 0]]
        for k in range(block.shape[1]):
            place = order[i, k]
            value = block[i, place]
            if not value < largest:
                ordered[i, k] = largest = value
                continue
            at = k
            while at > 0 and budget > 0 and ordered[i, at - 1] > value:
                ordered[i, at], order[i, at] = ordered[i, at - 1], order[i, at - 1]
                at, budget = at - 1, budget - 1
            ordered[i, at], order[i, at] = value, place
        settled[i] = budget > 0
