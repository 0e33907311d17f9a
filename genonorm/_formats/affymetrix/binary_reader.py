"""Reading the binary Affymetrix formats without trusting any length or position that they state."""

import struct
from typing import Any

import numpy as np

_LONGEST_LIST = 2**16


class Cursor:
    """A position in a file's bytes that only moves forwards, so that no file can make a reader loop."""

    def __init__(self, data: bytes, byte_order: str, position: int = 0) -> None:
        self._data, self._byte_order, self._position = data, byte_order, 0
        self.skip(position)

    @property
    def remaining(self) -> int:
        return len(self._data) - self._position

    def skip(self, size: int) -> int:
        """Move on by `size` bytes, and return where they start."""
        if size < 0:
            raise ValueError(f"it is corrupt: a length or position before byte {self._position:,} is wrong")
        if size > self.remaining:
            raise ValueError(
                f"it is cut short or corrupt: it has {len(self._data):,} bytes "
                f"and refers to byte {self._position + size:,}"
            )
        self._position += size
        return self._position - size

    def advance_to(self, position: int) -> None:
        self.skip(position - self._position)

    def numbers(self, codes: str) -> tuple[Any, ...]:
        layout = self._byte_order + codes
        return struct.unpack_from(layout, self._data, self.skip(struct.calcsize(layout)))

    def short_count(self) -> int:
        """The length of a list that is short in any real file, such as a header's parameters."""
        count: int = self.numbers("I")[0]
        if count > _LONGEST_LIST:
            raise ValueError(f"it is corrupt: its header claims a list of {count:,} entries")
        return count

    def counted(self, width: int = 1) -> bytes:
        """A string that follows its own length, in characters of `width` bytes."""
        start = self.skip(self.numbers("i")[0] * width)
        return self._data[start : self._position]

    def array(self, dtype: np.dtype, count: int) -> np.ndarray:
        return np.frombuffer(self._data, dtype, count, self.skip(count * dtype.itemsize))
