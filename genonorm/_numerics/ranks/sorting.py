"""A radix argsort of rows, about three times as fast as NumPy's: see benchmarks/hand_written.py.

The kernel allocates nothing, calls nothing and uses no builtins: each of those would multiply its compile time.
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
    places, values = np.empty((step, p), np.uint32), np.empty((step, p), block.dtype)
    keys, spare = np.empty((2, p), np.uint32)
    scratch = keys, keys.view(np.float32), keys.view(np.int32), spare
    for rows in spans(n, step):
        some = np.ascontiguousarray(block[rows])
        order, ordered = places[: len(some)], values[: len(some)]
        counts, settled = np.empty(len(some), np.int64), np.empty(len(some), np.bool_)
        buckets = np.zeros((2, len(some), _BUCKETS), np.uint32)
        _sort_rows(some, order, ordered, counts, settled, *scratch, *buckets)
        for row in np.flatnonzero(~settled | (p > _LONGEST_ROW)):  # insertion would take O(p^2)
            order[row] = np.argsort(some[row])
            ordered[row] = some[row, order[row]]
        yield rows, order, ordered, counts


@compiled
def _sort_rows(
    block: np.ndarray,
    order: np.ndarray,
    ordered: np.ndarray,
    counts: np.ndarray,
    settled: np.ndarray,
    digits: np.ndarray,
    rounded: np.ndarray,
    keys: np.ndarray,
    packed: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
) -> None:
    """One row at a time, so that it stays in the cache. `digits`, `rounded` and `keys` are the same memory."""
    most, infinity, top = np.int32(0x7FFFFFFF), np.int32(0x7F800000), _BUCKETS**2 - 1
    one, shift, p = np.uint32(1), np.uint32(_BITS), block.shape[1]
    for i in range(block.shape[0]):
        # Keys of two digits, from the leading bits of the row's range. NaN takes the top one.
        for j in range(p):
            rounded[j] = block[i, j]
        missing, lowest, highest = np.int32(0), most, np.int32(-0x7FFFFFFF)
        for j in range(p):
            bits = keys[j]
            absent = np.int32(bits & most) > infinity
            key = np.int32(bits ^ (np.int32(bits >> 31) & most))
            low, high = (most, np.int32(-0x7FFFFFFF)) if absent else (key, key)
            keys[j], missing = low, np.int32(missing + absent)
            lowest = low if low < lowest else lowest
            highest = high if high > highest else highest
        counts[i], dropped = p - missing, np.uint32(0)
        while np.uint32(highest - lowest) >> dropped >= top:
            dropped = np.uint32(dropped + 1)
        for j in range(p):
            key = keys[j]
            keys[j] = np.int32(top) if key == most else np.int32(np.uint32(key - lowest) >> dropped)

        # Sort by them. The first pass packs each place with its second digit, which saves looking that up.
        for j in range(p):
            both = digits[j]
            lows[i, both & _MASK] += one
            highs[i, both >> shift] += one
        below_low = below_high = np.uint32(0)
        for bucket in range(_BUCKETS):
            lows[i, bucket], below_low = below_low, np.uint32(below_low + lows[i, bucket])
            highs[i, bucket], below_high = below_high, np.uint32(below_high + highs[i, bucket])
        for j in range(p):
            both = digits[j]
            to = lows[i, both & _MASK]
            packed[to], lows[i, both & _MASK] = (np.uint32(j) << shift) | (both >> shift), to + one
        for j in range(p):
            both = packed[j]
            to = highs[i, both & _MASK]
            order[i, to], highs[i, both & _MASK] = both >> shift, to + one

        # Few values share a key. Insertion puts those right, while the budget lasts.
        budget, largest = _MOVES_PER_VALUE * p, block[i, order[i, 0]]
        for k in range(p):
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
