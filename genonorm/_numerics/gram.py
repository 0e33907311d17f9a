"""The Gram matrix of a matrix that is made a block of columns at a time, and never held whole."""

from collections.abc import Callable

import numpy as np

from .._support.messages import progress
from .._support.parallel import spans, thread_map
from .lapack import add_gram, mirrored

_VALUES_PER_BLOCK = 120_000
_FLOAT32_FROM = 1500  # samples


def gram_type(n: int) -> type:
    """With thousands of samples their n x n algebra is most of a run, and single precision halves it."""
    return np.float32 if n >= _FLOAT32_FROM else np.float64


def column_blocks(n: int, p: int) -> list[slice]:
    """They fit the cache if rows are few, and are always wide enough for BLAS to reach its speed."""
    return spans(p, max(512, _VALUES_PER_BLOCK // max(1, n)))


def gram(block: Callable[[slice], np.ndarray], n: int, p: int, dtype: type = np.float64) -> np.ndarray:
    """X X' in float64, from products in `dtype`. `block` gives some of X's columns."""
    blocks = column_blocks(n, p)

    def of_share(share: np.ndarray) -> np.ndarray:
        total: np.ndarray = np.zeros((n, n), dtype)
        for number in share:
            add_gram(total, block(blocks[number]))
        return total

    # The shares do not depend on the number of threads, so neither does the rounding.
    shares = np.array_split(np.arange(len(blocks)), min(len(blocks), 4 * (1 + len(blocks) // 32)))
    total = np.zeros((n, n))
    for part in progress(thread_map(of_share, shares), "Comparing the samples", total=len(shares)):
        total += part
    return mirrored(total)
