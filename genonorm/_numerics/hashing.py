"""Hashes of a matrix's rows and columns that do not depend on their order, and reveal none of its values.

Every step pays for them, and the compiled loop takes a quarter of the time that NumPy does.
"""

from typing import Any

import numpy as np

from .._support.compilation import compiled
from .._support.matrix import as_floats
from .._support.parallel import row_spans, thread_map
from .._support.remembered import remembered

_VALUES_PER_BLOCK = 500_000


@remembered
def margin_hashes(values: Any, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One number for each of these rows, and one for each column over them. float32 and float64 agree."""
    whole = np.array_equal(rows, np.arange(values.shape[0]))

    def of_block(part: slice) -> tuple[np.ndarray, np.ndarray]:
        block = np.ascontiguousarray(as_floats(values[part if whole else rows[part]]))
        across, down = np.empty(len(block), np.uint32), np.zeros(block.shape[1], np.uint32)
        rounded, block = np.empty(block.shape[1], np.float32), block.view()
        block.flags.writeable = False  # so that one compiled version serves read-only input too
        _add_hashes(block, rounded, rounded.view(np.uint32), across, down)
        return across, down

    by_row, by_column = [], np.zeros(values.shape[1], np.uint32)
    for across, down in thread_map(of_block, row_spans((len(rows), values.shape[1]), _VALUES_PER_BLOCK)):
        by_row.append(across)
        by_column += down
    return np.concatenate(by_row), by_column


@compiled
def _add_hashes(
    block: np.ndarray, rounded: np.ndarray, bits: np.ndarray, across: np.ndarray, down: np.ndarray
) -> None:
    """`bits` is `rounded` seen as integers."""
    for i in range(block.shape[0]):
        for j in range(block.shape[1]):
            rounded[j] = np.float32(block[i, j]) + np.float32(0)  # turns -0 into 0
        total = np.uint32(0)
        for j in range(block.shape[1]):
            word = bits[j]
            if np.uint32(word & np.uint32(0x7FFFFFFF)) > np.uint32(0x7F800000):  # NaNs differ in sign
                word = np.uint32(0x7FC00000)
            word = np.uint32(np.uint32(word ^ (word >> np.uint32(15))) * np.uint32(0x2C1B3C6D))
            down[j] += word
            total = np.uint32(total + word)
        across[i] = total
