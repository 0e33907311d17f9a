"""One file on its way into the cache. It goes on from where it broke off, if the server allows."""

import glob
import re
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Self
from urllib.parse import quote, unquote

from .limits import FILE_BYTES
from .messages import progress

_TIMEOUT = (10.0, 60.0)  # seconds to connect, and of silence once connected
_CHUNK_BYTES = 2**16
_WORTH_KEEPING = 2**20  # bytes; a smaller start is not kept for a later call

Excerpt = Callable[[IO[bytes]], bytes]


class Transfer:
    """Each process writes its own draft, so two that fetch at once cannot mix their bytes.

    An unfinished draft is left under a name that holds the server's version of the file. The next process
    claims it by renaming it, and asks for the rest only if the file is still of that version.
    """

    def __init__(self, url: str, target: Path, what: str, excerpt: Excerpt | None) -> None:
        self.url, self.target, self.what, self._excerpt = url, target, what, excerpt
        self.draft = target.with_name(f".partial-{uuid.uuid4().hex[:12]}-{target.name}")
        self.has_advanced = False  # whether the last attempt added to an earlier one
        self._left_as = f".resume-{target.name}-"
        self._version = ""

    def __enter__(self) -> Self:
        for left in self.target.parent.glob(f"{glob.escape(self._left_as)}*"):
            with suppress(OSError):  # another process was quicker
                left.replace(self.draft)
                self._version = unquote(left.name.removeprefix(self._left_as))
        return self

    def __exit__(self, *_: object) -> None:
        if self._version and self._held() >= _WORTH_KEEPING:
            with suppress(OSError):
                self.draft.replace(self.draft.with_name(self._left_as + quote(self._version, safe="")))
        self.draft.unlink(missing_ok=True)

    def attempt(self, check: Callable[[Path], object]) -> None:
        """Put the file in its place, or raise the failure: a ValueError if what came is not the file."""
        import requests

        self.has_advanced = False
        headers = {"Accept-Encoding": "identity"}  # a range counts the bytes as sent
        if held := self._held():
            headers |= {"Range": f"bytes={held}-"} | ({"If-Range": self._version} if self._version else {})
        try:
            with requests.get(self.url, headers=headers, stream=True, timeout=_TIMEOUT) as response:
                if response.status_code == requests.codes.range_not_satisfiable:
                    self.draft.unlink(missing_ok=True)
                response.raise_for_status()
                if self._excerpt is None:
                    self._receive(response, held)
                else:
                    response.raw.decode_content = True
                    self.draft.write_bytes(self._excerpt(response.raw))
            check(self.draft)
        except ValueError:
            self.draft.unlink(missing_ok=True)
            raise
        self.draft.replace(self.target)

    def _held(self) -> int:
        return self.draft.stat().st_size if self.draft.exists() else 0

    def _receive(self, response: Any, held: int) -> None:
        headers = response.headers
        start = held if response.status_code == 206 else 0
        if start and not re.match(rf"bytes {start}-", headers.get("Content-Range", "")):
            raise ValueError("the server sent another part of the file than was asked for")
        if not start:
            tag = headers.get("ETag", "")
            self._version = tag if tag.startswith('"') else headers.get("Last-Modified", "")
        length = headers.get("Content-Length", "")
        total = start + int(length) if length.isdecimal() else None
        FILE_BYTES.check(total or 0, self.url)
        try:
            with (
                self.draft.open("ab" if start else "wb") as file,
                progress(None, self.what, total=total, initial=start, unit="B", unit_scale=True) as bar,
            ):
                for chunk in response.iter_content(_CHUNK_BYTES):
                    FILE_BYTES.check(file.tell() + len(chunk), self.url)
                    file.write(chunk)
                    bar.update(len(chunk))
                    self.has_advanced = start > 0
        except BaseException:
            if headers.get("Content-Encoding", "identity") != "identity":  # what is held was decoded
                self.draft.unlink(missing_ok=True)
            raise
