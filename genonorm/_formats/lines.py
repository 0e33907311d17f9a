"""Reading by line with bounded memory, and refusing an oversized matrix before it is built."""

from collections.abc import Iterator
from typing import IO, AnyStr

from .._support.limits import MATRIX_VALUES
from .streams import Source, open_bytes

_LONGEST_LINE = 2**26
_MOST_BLANK_LINES = 2**21  # more than a spreadsheet has rows
_MANY_ROWS = 2**17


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
    """Holds a matrix that is read row by row to the limit on its values.

    Once it has `count_ahead_after` values or very many rows, the file's lines are counted, so that the
    refusal comes before memory fills. That is None if the file's lines are not the rows.
    """

    def __init__(self, path: Source, columns: int, count_ahead_after: int | None) -> None:
        self._path, self._columns, self._rows = path, columns, 0
        self._count_at_row = (
            None if count_ahead_after is None else min(count_ahead_after // columns, _MANY_ROWS)
        )
        self._limit = MATRIX_VALUES.value

    def add_rows(self, count: int) -> None:
        self._rows += count
        if self._rows * self._columns > self._limit:
            self._check(self._rows)
        if self._count_at_row is not None and self._rows > self._count_at_row:
            self._count_at_row, lines = None, 0
            with open_bytes(self._path) as stream:
                while block := stream.read(2**20):
                    lines += block.count(b"\n")
                    self._check(lines)

    def _check(self, rows: int) -> None:
        MATRIX_VALUES.check(rows * self._columns, f"The matrix in {self._path}")
