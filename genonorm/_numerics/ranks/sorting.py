"""A radix argsort of rows, whose speed does not depend on NumPy's choice of vector instructions.

The kernels allocate nothing, call nothing and use no builtins: each of those would multiply their compile time.
"""

from collections.abc import Iterator

import numpy as np

from ..._support.compilation import compiled
from ..._support.parallel import spans

_BITS = 11
_BUCKETS = 1 << _BITS
_MASK = np.uint32(_BUCKETS - 1)
_LONG_ROW = 1 << 16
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
        order, counts = _rough_order(some, *places[:, : len(some)])
        _settle(some, order, ordered, settled)
        for row in np.flatnonzero(~settled):  # its keys collide so often that insertion would take O(p^2)
            order[row] = np.argsort(some[row])
            ordered[row] = some[row, order[row]]
        yield rows, order, ordered, counts


def _rough_order(
    block: np.ndarray, keys: np.ndarray, order: np.ndarray, spare: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """By the leading bits of each row's range alone: two passes leave few collisions in a short row."""
    passes, counts = 2 if block.shape[1] < _LONG_ROW else 3, np.empty(len(block), np.int64)
    top = min(1 << (passes * _BITS), 1 << 31) - 1
    _make_keys(block, keys.view(np.float32), keys.view(np.int32), counts, top)
    starts = np.zeros((passes, len(block), _BUCKETS), np.uint32)
    if passes == 2:
        _sort_by_two_digits(keys, spare, order, starts[0], starts[1])
        return order, counts
    _count_digits(keys, starts)
    for digit in range(passes):
        order, spare = spare, order
        _distribute(keys, spare, order, starts[digit], np.uint32(digit * _BITS))
    return order, counts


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
def _count_digits(keys: np.ndarray, counts: np.ndarray) -> None:
    for i in range(keys.shape[0]):
        for j in range(keys.shape[1]):
            key = keys[i, j]
            counts[0, i, key & _MASK] += np.uint32(1)
            counts[1, i, (key >> np.uint32(_BITS)) & _MASK] += np.uint32(1)
            counts[2, i, key >> np.uint32(2 * _BITS)] += np.uint32(1)


@compiled
def _distribute(
    keys: np.ndarray, places: np.ndarray, out: np.ndarray, starts: np.ndarray, shift: np.uint32
) -> None:
    """Reorder the places, stably, by one digit of their keys. The lowest digit starts from 0, 1, 2, ..."""
    for i in range(keys.shape[0]):
        total = np.uint32(0)
        for bucket in range(_BUCKETS):  # from how many have each digit, to where they start
            starts[i, bucket], total = total, np.uint32(total + starts[i, bucket])
        for k in range(keys.shape[1]):
            place = places[i, k] if shift else np.uint32(k)
            digit = (keys[i, place] >> shift) & _MASK
            at = starts[i, digit]
            out[i, at], starts[i, digit] = place, at + np.uint32(1)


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
