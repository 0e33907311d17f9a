"""Files as binary streams: gunzipped whatever their name, and held to the size limits."""

import gzip
import io
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from .._support.limits import DECOMPRESSED_BYTES, FILE_BYTES

GZIP_MAGIC = b"\x1f\x8b"
_BUFFER_BYTES = 2**18
# Real studies shrink about fivefold. A stream that grows far more is measured before it is used.
_SUSPECT_BYTES = 2**24
_SUSPECT_RATIO = 30


@dataclass(frozen=True)
class Member:
    """A file inside an archive."""

    name: str
    opener: Callable[[], AbstractContextManager[IO[bytes]]]

    def __str__(self) -> str:
        return self.name


Source = Path | Member


@contextmanager
def open_stored(path: str | os.PathLike[str] | Member) -> Iterator[IO[bytes]]:
    with path.opener() if isinstance(path, Member) else Path(path).open("rb") as file:
        if not isinstance(path, Member):
            FILE_BYTES.check(os.fstat(file.fileno()).st_size, path)
        yield file


@contextmanager
def open_bytes(path: str | os.PathLike[str] | Member) -> Iterator[io.BufferedReader]:
    """The content of a file, read forwards only. Cut or corrupt gzip raises ValueError when reached."""
    with open_stored(path) as file, unpack_bytes(file, str(path)) as stream:
        yield stream


def first_bytes(path: Path, count: int = 512) -> bytes:
    with open_bytes(path) as stream:
        return stream.read(count)


def starts_like_tar(head: bytes) -> bool:
    return head[257:262] == b"ustar"


@contextmanager
def unpack_bytes(source: IO[bytes], name: str) -> Iterator[io.BufferedReader]:
    """`open_bytes` for a stream that is already open, such as a tar member. It is left open."""
    stored = _Stored(source, name)
    raw: Any = _Gunzipped(stored, name) if stored.head == GZIP_MAGIC else stored
    with io.BufferedReader(raw, _BUFFER_BYTES) as stream:
        yield stream


def drain(stream: IO[bytes]) -> None:
    """Read to the end, which is where gzip's checksum is verified."""
    while stream.read(_BUFFER_BYTES):
        pass


class _Stored(io.RawIOBase):
    """The bytes as stored, with the first two known in advance."""

    def __init__(self, source: IO[bytes], name: str) -> None:
        self.source, self._name = source, name
        self.head = self._unread = source.read(len(GZIP_MAGIC))
        self.count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data, self._unread = self._unread[: len(buffer)], self._unread[len(buffer) :]
        data += self.source.read(len(buffer) - len(data))
        self.count += len(data)
        FILE_BYTES.check(self.count, self._name)
        buffer[: len(data)] = data
        return len(data)


class _Gunzipped(io.RawIOBase):
    def __init__(self, stored: _Stored, name: str, *, measured: bool = False) -> None:
        self._stored, self._name, self._measured = stored, name, measured
        self._gzip = gzip.GzipFile(fileobj=stored, mode="rb")
        self._count = 0

    def readable(self) -> bool:
        return True

    def close(self) -> None:
        self._gzip.close()
        super().close()

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._gzip.read1(min(len(buffer), _SUSPECT_BYTES))
        except EOFError:
            raise ValueError(
                f"{self._name} is cut short: its gzip data ends early. Download or copy it again."
            ) from None
        except (gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(
                f"{self._name} is corrupt: its gzip data is damaged ({error}). Download or copy it again."
            ) from None
        self._count += len(data)
        DECOMPRESSED_BYTES.check(self._count, self._name)
        if not self._measured and self._count > max(_SUSPECT_BYTES, _SUSPECT_RATIO * self._stored.count):
            self._measure()
        buffer[: len(data)] = data
        return len(data)

    def _measure(self) -> None:
        """Run through the whole stream, keeping nothing, so that a bomb is refused before it fills memory."""
        self._measured = True
        source = self._stored.source
        try:
            if not source.seekable():  # a download cannot be read twice
                return
        except AttributeError:  # nor can a member of a streamed tar, which lacks the method
            return
        position = source.tell()
        source.seek(position - self._stored.count)
        with io.BufferedReader(_Gunzipped(_Stored(source, self._name), self._name, measured=True)) as again:
            drain(again)
        source.seek(position)
