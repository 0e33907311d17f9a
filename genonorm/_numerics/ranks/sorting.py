"""A radix argsort of one row, whose speed does not depend on NumPy's choice of vector instructions."""

import numpy as np

from ..._support.compilation import compiled

_BITS = 11
_BUCKETS = 1 << _BITS
_MASK = np.uint32(_BUCKETS - 1)
_SHORT_RUN = 24
_LONG_ROW = 1 << 16


@compiled
def workspace(length: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The buffers that `sort_row` needs, to be shared by the rows of one thread."""
    return np.empty(length, np.float32), np.empty(length, np.uint32), np.empty((3, _BUCKETS), np.uint32)


@compiled
def sort_row(
    row: np.ndarray,
    order: np.ndarray,
    ordered: np.ndarray,
    buffers: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> int:
    """Put the row's m values that are not NaN in `ordered[:m]` and their places in `order[:m]`; return m."""
    rounded, spare, starts = buffers
    length = len(row)
    for j in range(length):
        rounded[j] = row[j] + np.float32(0.0)  # adding zero turns -0.0 into 0.0
    keys = rounded.view(np.uint32)
    missing, lowest, highest = 0, np.uint32(0xFFFFFFFF), np.uint32(0)
    for j in range(length):
        bits = keys[j]
        absent = np.uint32(bits & np.uint32(0x7FFFFFFF)) > np.uint32(0x7F800000)
        missing += int(absent)
        key = np.uint32(bits ^ (np.uint32(np.int32(bits) >> 31) | np.uint32(0x80000000)))
        keys[j] = key
        lowest = min(lowest, np.uint32(0xFFFFFFFF) if absent else key)
        highest = max(highest, np.uint32(0) if absent else key)

    # Only the leading bits of the keys' range are sorted on: two passes leave few collisions in a short row.
    # NaN takes the highest key, which leaves the one below it as the last for a value.
    passes = 2 if length < _LONG_ROW else 3
    top, dropped = np.uint32(min(1 << (passes * _BITS), 1 << 32) - 1), np.uint32(0)
    while np.uint32(highest - lowest) >> dropped >= top:
        dropped = np.uint32(dropped + 1)
    for j in range(length):
        keys[j] = np.uint32(keys[j] - lowest) >> dropped if row[j] == row[j] else top

    _count_digits(keys, starts, passes)
    first, second = (spare, order) if passes == 2 else (order, spare)
    for j in range(length):
        digit = keys[j] & _MASK
        place = starts[0, digit]
        first[place], starts[0, digit] = j, place + np.uint32(1)
    _distribute(keys, first, second, starts[1], np.uint32(_BITS))
    if passes == 3:
        _distribute(keys, second, first, starts[2], np.uint32(2 * _BITS))

    count = length - missing
    for k in range(count):
        ordered[k] = row[order[k]]
    _repair(keys, order[:count], ordered)
    return count


@compiled
def _count_digits(keys: np.ndarray, starts: np.ndarray, passes: int) -> None:
    """Where each digit's bucket starts, for each pass."""
    starts[:] = 0
    for j in range(len(keys)):
        starts[0, keys[j] & _MASK] += np.uint32(1)
        starts[1, (keys[j] >> np.uint32(_BITS)) & _MASK] += np.uint32(1)
    for j in range(len(keys) if passes == 3 else 0):
        starts[2, keys[j] >> np.uint32(2 * _BITS)] += np.uint32(1)
    for digit in range(passes):
        total = np.uint32(0)
        for bucket in range(_BUCKETS):
            starts[digit, bucket], total = total, np.uint32(total + starts[digit, bucket])


@compiled
def _distribute(
    keys: np.ndarray, places: np.ndarray, out: np.ndarray, starts: np.ndarray, shift: np.uint32
) -> None:
    for k in range(len(places)):
        j = places[k]
        digit = (keys[j] >> shift) & _MASK
        place = starts[digit]
        out[place], starts[digit] = j, place + np.uint32(1)


@compiled
def _repair(keys: np.ndarray, order: np.ndarray, ordered: np.ndarray) -> None:
    """Sort by value each run of equal keys that is out of order."""
    k, count = 1, len(order)
    while k < count:
        if ordered[np.uint32(k - 1)] <= ordered[np.uint32(k)]:
            k += 1
            continue
        key, first = keys[order[k]], k - 1
        while first > 0 and keys[order[first - 1]] == key:
            first -= 1
        while k < count and keys[order[k]] == key:
            k += 1
        if k - first > _SHORT_RUN:
            _heap_sort(ordered[first:k], order[first:k])
            continue
        for last in range(first + 1, k):
            at = last
            while at > first and ordered[at - 1] > ordered[at]:
                ordered[at - 1], ordered[at] = ordered[at], ordered[at - 1]
                order[at - 1], order[at] = order[at], order[at - 1]
                at -= 1


@compiled
def _heap_sort(values: np.ndarray, places: np.ndarray) -> None:
    """O(m log m) even for a row that collides entirely, and far quicker to compile than numba's argsort."""
    unbuilt, size = len(values) // 2, len(values)
    while size > 1:
        if unbuilt:
            unbuilt -= 1
        else:
            size -= 1
            values[0], values[size] = values[size], values[0]
            places[0], places[size] = places[size], places[0]
        parent = unbuilt
        while 2 * parent + 1 < size:
            child = 2 * parent + 1
            if child + 1 < size and values[child + 1] > values[child]:
                child += 1
            if values[child] <= values[parent]:
                break
            values[parent], values[child] = values[child], values[parent]
            places[parent], places[child] = places[child], places[parent]
            parent = child
