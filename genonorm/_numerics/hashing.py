"""Hashes of a matrix's rows and columns that do not depend on their order, and reveal none of its values."""

from typing import Any

import numpy as np

from .._support.matrix import as_floats
from .._support.parallel import spans, thread_map

_VALUES_PER_BLOCK = 500_000


def margin_hashes(values: Any, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One number for each of these rows, and one for each column over them. float32 and float64 agree."""
    whole = np.array_equal(rows, np.arange(values.shape[0]))

    def of_block(part: slice) -> tuple[np.ndarray, np.ndarray]:
        with np.errstate(over="ignore"):
            # Adding 0 makes a copy to work in, and turns -0 into 0.
            block = np.add(as_floats(values[part if whole else rows[part]]), 0, dtype=np.float32, order="C")
        bits = block.view(np.uint32)
        if np.isnan(block.min()):
            bits[np.isnan(block)] = 0x7FC00000  # NaNs differ in sign
        bits ^= bits >> 15
        bits *= np.uint32(0x2C1B3C6D)
        return bits.sum(axis=1, dtype=np.uint32), bits.sum(axis=0, dtype=np.uint32)

    by_row, by_column = [], np.zeros(values.shape[1], np.uint32)
    parts = spans(len(rows), max(1, _VALUES_PER_BLOCK // max(1, values.shape[1])))
    for across, down in thread_map(of_block, parts):
        by_row.append(across)
        by_column += down
    return np.concatenate(by_row), by_column
