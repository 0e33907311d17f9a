"""Reading by line with bounded memory, and refusing an oversized matrix before it is built."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO, AnyStr

from .._limits import MATRIX_VALUES
from .streams import open_bytes

_LONGEST_LINE = 2**26
_MOST_BLANK_LINES = 2**21  # more than a spreadsheet has rows
_COUNT_AHEAD_AFTER = 2**25  # values; smaller matrices are not worth a second pass
_NAME_WEIGHT = 16  # a row's name and bookkeeping take the memory of about this many values


def read_line(stream: IO[AnyStr], name: object) -> AnyStr:
    line = stream.readline(_LONGEST_LINE)
    if len(line) == _LONGEST_LINE:
        raise ValueError(
            f"{name} has a line of more than {_LONGEST_LINE:,} characters, so it is not a table."
        )
    return line


def read_lines(stream: IO[AnyStr], name: object) -> Iterator[AnyStr]:
    blanks = 0
    while line := read_line(stream, name):
        blanks = blanks + 1 if line.isspace() else 0
        if blanks > _MOST_BLANK_LINES:
            raise ValueError(f"{name} has more than {_MOST_BLANK_LINES:,} empty lines in a row. Delete them.")
        yield line


class MatrixSize:
    """Holds a matrix that is read row by row to the limit on its values."""

    def __init__(self, path: Path, columns: int, *, one_row_per_line: bool = True) -> None:
        self._path, self._columns, self._rows = path, columns, 0
        self._may_count_ahead = one_row_per_line
        self._limit = MATRIX_VALUES.value

    def add_rows(self, count: int) -> None:
        self._rows += count
        if self._rows * self._columns > self._limit:
            self._check(self._rows)
        if self._may_count_ahead and self._rows * (self._columns + _NAME_WEIGHT) > _COUNT_AHEAD_AFTER:
            self._may_count_ahead, lines = False, 0
            with open_bytes(self._path) as stream:
                while block := stream.read(2**20):
                    lines += block.count(b"\n")
                    self._check(lines)

    def _check(self, rows: int) -> None:
        MATRIX_VALUES.check(rows * self._columns, f"The matrix in {self._path}")
