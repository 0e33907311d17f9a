"""A radix argsort of one row, whose speed does not depend on NumPy's choice of vector instructions."""

import numpy as np

from .._jit import compiled

_BITS = 11
_BUCKETS = 1 << _BITS
_SHORT_RUN = 24
_LONG_ROW = 1 << 16


@compiled
def workspace(length: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The buffers that `sort_row` needs, to be shared by the rows of one thread."""
    return np.empty(length, np.float32), np.empty(length, np.uint64), np.empty(length, np.uint64)


@compiled
def sort_row(
    row: np.ndarray,
    order: np.ndarray,
    ordered: np.ndarray,
    buffers: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> int:
    """Put the row's m values that are not NaN in `ordered[:m]` and their places in `order[:m]`; return m."""
    rounded, items, spare = buffers
    length = len(row)
    for j in range(length):
        rounded[j] = row[j] + np.float32(0.0)  # adding zero turns -0.0 into 0.0
    keys = rounded.view(np.uint32)
    missing, lowest, highest = 0, np.uint32(0xFFFFFFFF), np.uint32(0)
    for j in range(length):
        bits = keys[j]
        missing += (bits & np.uint32(0x7FFFFFFF)) > np.uint32(0x7F800000)
        key = np.uint32(bits ^ (np.uint32(np.int32(bits) >> 31) | np.uint32(0x80000000)))
        keys[j] = key
        lowest, highest = min(lowest, key), max(highest, key)

    # Only the leading bits of the keys' range are sorted on: two passes leave few collisions in a short row.
    passes = 2 if length < _LONG_ROW else 3
    dropped = np.uint64(0)
    while np.uint64(highest - lowest) >> dropped >> np.uint64(passes * _BITS):
        dropped += np.uint64(1)
    count = 0
    if missing == 0:
        count = length
        for j in range(length):
            items[j] = (np.uint64(keys[j] - lowest) >> dropped << np.uint64(32)) | np.uint64(j)
    else:
        for j in range(length):
            if not np.isnan(row[j]):
                items[count] = (np.uint64(keys[j] - lowest) >> dropped << np.uint64(32)) | np.uint64(j)
                count += 1
    for digit in range(passes):
        _counting_pass(items[:count], spare, np.uint64(32 + digit * _BITS))
        items, spare = spare, items

    for k in range(count):
        place = np.uint32(items[k])
        order[k] = place
        ordered[k] = row[place]
    _repair(items[:count], order, ordered)
    return count


@compiled
def _counting_pass(items: np.ndarray, out: np.ndarray, shift: np.uint64) -> None:
    mask = np.uint64(_BUCKETS - 1)
    starts = np.zeros(_BUCKETS, np.uint32)
    for k in range(len(items)):
        starts[(items[k] >> shift) & mask] += np.uint32(1)
    total = np.uint32(0)
    for bucket in range(_BUCKETS):
        size = starts[bucket]
        starts[bucket] = total
        total = np.uint32(total + size)
    for k in range(len(items)):
        item = items[k]
        digit = (item >> shift) & mask
        place = starts[digit]
        out[place] = item
        starts[digit] = place + np.uint32(1)


@compiled
def _repair(items: np.ndarray, order: np.ndarray, ordered: np.ndarray) -> None:
    """Sort by value each run of equal keys that is out of order."""
    k, count = 1, len(items)
    while k < count:
        if ordered[np.uint32(k - 1)] <= ordered[np.uint32(k)]:
            k += 1
            continue
        key = items[k] >> np.uint64(32)
        first = k - 1
        while first > 0 and items[first - 1] >> np.uint64(32) == key:
            first -= 1
        while k < count and items[k] >> np.uint64(32) == key:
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
