"""A radix argsort of rows, whose speed does not depend on NumPy's choice of vector instructions.

The kernels allocate nothing, call nothing and use no builtins: each of those would multiply their compile time.
"""

import numpy as np

from ..._support.compilation import compiled

_BITS = 11
_BUCKETS = 1 << _BITS
_MASK = np.uint32(_BUCKETS - 1)
_LONG_ROW = 1 << 16
_MOVES_PER_VALUE = 4


def sort_rows(block: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's places in rising order and its values in that order, NaN last; and how many are not NaN."""
    n, p = block.shape
    # Only the leading bits of each row's range are sorted on: two passes leave few collisions in a short row.
    passes = 2 if p < _LONG_ROW else 3
    with np.errstate(over="ignore"):
        keys = block.astype(np.float32).view(np.int32)
    counts = np.empty(n, np.int64)
    _make_keys(keys, counts, min(1 << (passes * _BITS), 1 << 31) - 1)

    order, starts = np.arange(p, dtype=np.uint32)[None], np.empty(_BUCKETS, np.uint32)
    for digit in range(passes):
        before, order = order, np.empty((n, p), np.uint32)
        _distribute(keys.view(np.uint32), before, order, starts, np.uint32(digit * _BITS))
    del keys, before

    ordered, settled = np.empty_like(block), np.empty(n, np.bool_)
    _settle(block, order, ordered, settled)
    for row in np.flatnonzero(~settled):  # its keys collide so often that insertion would take O(p^2)
        order[row] = np.argsort(block[row])
        ordered[row] = block[row, order[row]]
    return order, ordered, counts


@compiled
def _make_keys(keys: np.ndarray, counts: np.ndarray, top: int) -> None:
    """Turn the bits of floats into keys that rise with them and stay below `top`, which NaN takes."""
    most, infinity = np.int32(0x7FFFFFFF), np.int32(0x7F800000)
    for i in range(keys.shape[0]):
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
def _distribute(
    keys: np.ndarray, places: np.ndarray, out: np.ndarray, starts: np.ndarray, shift: np.uint32
) -> None:
    """Reorder the places, stably, by one digit of their keys. A single row of places serves every row."""
    for i in range(keys.shape[0]):
        for bucket in range(_BUCKETS):
            starts[bucket] = 0
        for j in range(keys.shape[1]):
            starts[(keys[i, j] >> shift) & _MASK] += np.uint32(1)
        total = np.uint32(0)
        for bucket in range(_BUCKETS):
            starts[bucket], total = total, np.uint32(total + starts[bucket])
        source = np.uint32(i % places.shape[0])
        for k in range(keys.shape[1]):
            place = places[source, k]
            digit = (keys[i, place] >> shift) & _MASK
            at = starts[digit]
            out[i, at], starts[digit] = place, at + np.uint32(1)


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
