"""Files as binary streams and as lines: decompressed whatever their name, and held to the size limits."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, AnyStr, TypeVar

from .._support.errors import InputError
from .._support.limits import DECOMPRESSED_BYTES, FILE_BYTES, MATRIX_VALUES

BLOCK_BYTES = 2**18
# R saves its data with any of the three.
_DECOMPRESSORS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ\0": lzma.open}
# Real studies shrink about fivefold. A stream that grows far more is measured before it is used.
_SUSPECT_BYTES = 2**24
_SUSPECT_RATIO = 30
_LONGEST_LINE = 2**26
_MOST_BLANK_LINES = 2**21  # more than a spreadsheet has rows
_MANY_ROWS = 2**17

_Row = TypeVar("_Row")


@dataclass(frozen=True)
class Member:
    """A file inside an archive."""

    name: str
    location: str  # as messages give it
    opener: Callable[[], AbstractContextManager[IO[bytes]]]

    def __str__(self) -> str:
        return self.location


Source = Path | Member


def open_stored(source: Source) -> AbstractContextManager[IO[bytes]]:
    if isinstance(source, Member):
        return source.opener()
    FILE_BYTES.check(source.stat().st_size, source)
    return source.open("rb")


@contextmanager
def open_bytes(source: Source) -> Iterator[io.BufferedReader]:
    """The content of a file, read forwards only. Cut or corrupt compression raises InputError when reached."""
    with open_stored(source) as file, unpack_bytes(file, source) as stream:
        yield stream


@contextmanager
def unpack_bytes(file: Any, name: object) -> Iterator[io.BufferedReader]:
    """`open_bytes` for a file that is already open, such as a download."""
    with io.BufferedReader(file, BLOCK_BYTES) as stored:
        if magic := next(filter(stored.peek(8).startswith, _DECOMPRESSORS), None):
            with _DECOMPRESSORS[magic](stored) as content:
                yield io.BufferedReader(_Decompressed(content, stored, name), BLOCK_BYTES)
        else:
            yield stored


def first_bytes(path: Path, count: int = 512) -> bytes:
    with open_bytes(path) as stream:
        return stream.read(count)


def blocks(stream: io.BufferedReader) -> Iterator[bytes]:
    return iter(lambda: stream.read1(BLOCK_BYTES), b"")


def drain(stream: io.BufferedReader) -> None:
    """Read to the end, which is where gzip's checksum is verified."""
    for _ in blocks(stream):
        pass


def cut_short(name: object, lack: str) -> InputError:
    return InputError(f"{name} is cut short: {lack}.", "Download or copy it again.")


class _Decompressed(io.RawIOBase):
    def __init__(self, content: Any, stored: IO[bytes], name: object) -> None:
        self._content, self._stored, self._name = content, stored, name
        self._may_measure = stored.seekable()  # a download cannot be read twice

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data, size = self._read(min(len(buffer), _SUSPECT_BYTES)), self._content.tell()
        if self._may_measure and size > max(_SUSPECT_BYTES, _SUSPECT_RATIO * self._stored.tell()):
            # Run through it all, keeping nothing, so that a bomb is refused before it fills memory.
            self._may_measure = False
            while self._read(BLOCK_BYTES):
                pass
            self._content.seek(size)
        buffer[: len(data)] = data
        return len(data)

    def _read(self, count: int) -> bytes:
        try:
            data: bytes = self._content.read1(count)
        except EOFError:
            raise cut_short(self._name, "its compressed data end early") from None
        except (OSError, zlib.error, lzma.LZMAError) as error:
            raise InputError(f"{self._name} is corrupt ({error}).", "Download or copy it again.") from None
        DECOMPRESSED_BYTES.check(self._content.tell(), self._name)
        return data


def read_lines(stream: IO[AnyStr], name: object) -> Iterator[AnyStr]:
    blanks = 0
    while line := stream.readline(_LONGEST_LINE):
        if len(line) == _LONGEST_LINE:
            raise InputError(f"{name} has a line of more than {_LONGEST_LINE:,} characters.")
        blanks = blanks + 1 if line.isspace() else 0
        if blanks > _MOST_BLANK_LINES:
            raise InputError(f"{name} has more than {_MOST_BLANK_LINES:,} empty lines in a row. Delete them.")
        yield line


def within_limit(
    rows: Iterable[_Row], columns: int, source: Source, count_after: int | None
) -> Iterator[_Row]:
    """The rows of a matrix, as long as it keeps to the limit on its values.

    After `count_after` values or very many rows the file's lines are counted, so that the refusal comes before
    memory fills. That is None if the file's lines are not the rows.
    """
    what, most = f"The matrix in {source}", MATRIX_VALUES.value // columns
    count_at = None if count_after is None else min(count_after // columns, _MANY_ROWS) + 1
    for number, row in enumerate(rows, 1):
        if number > most:
            MATRIX_VALUES.check(number * columns, what)
        if number == count_at:
            with open_bytes(source) as stream:
                MATRIX_VALUES.check(sum(block.count(b"\n") for block in blocks(stream)) * columns, what)
        yield row
