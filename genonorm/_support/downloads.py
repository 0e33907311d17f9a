"""Downloads and their cache. Only a file that could be read is ever stored."""

import glob
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from time import sleep
from typing import IO, Any, TypeVar
from urllib.parse import quote, unquote

from filelock import FileLock
from platformdirs import user_cache_path

from .errors import DownloadError, InputError, NotOnServerError, TooLargeError
from .limits import FILE_BYTES, Limit
from .messages import note, progress

_RETRIES = Limit("GENONORM_DOWNLOAD_RETRIES", 8, "retries")  # with these pauses, two minutes in all
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 60.0
_RETRIES_OF_BAD_CONTENT = 4  # each may be the whole of a large file
_TIMEOUT = (5.0, 60.0)  # seconds to connect, and of silence once connected
_ABSENT = {404, 410}
_PASSING = {403, 408, 416, 429, 500, 502, 503, 504}  # GEO answers 403 for public files at times

_Content = TypeVar("_Content")


def cache_dir() -> Path:
    return Path(os.environ.get("GENONORM_CACHE_DIR") or user_cache_path("genonorm")).expanduser()


def mirror(variable: str, default: str, *, folder: bool = True) -> str:
    """A site's base URL, or the mirror that `variable` names. That of a `folder` ends in a slash."""
    base = os.environ.get(variable) or default
    if not base.lower().startswith(("http://", "https://")):
        raise InputError(f"{variable}={base!r} must be a URL that starts with http:// or https://.")
    return base.rstrip("/") + "/" if folder else base


def fetch(
    url: str,
    location: str,
    what: str,
    read: Callable[[Path], _Content],
    *,
    excerpt: Callable[[IO[bytes]], bytes] | None = None,
    remedy: str = "To use a local copy, save it as {target}.",
    patient: bool = True,
) -> _Content:
    """What `read` makes of the copy of `url` at `location` in the cache, which is downloaded if need be.

    `read` raises ValueError for a file that is not whole or not right. `excerpt` reads as much of the
    response as it needs and returns the bytes to store. A file that the server lacks raises NotOnServerError,
    and any other failure DownloadError, with the `remedy`. Unless `patient`, there is one attempt.
    """
    target = cache_dir() / location
    if was_there := target.is_file():
        try:
            return read(target)
        except TooLargeError:  # it is not damaged, and another download would be just as large
            raise
        except ValueError as error:
            note(f"Fetching {what} again, because the cached copy is damaged: {error}")
    note(f"Downloading {what} from {url}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_name(f".{target.name}.lock")):
            if target.is_file() and not was_there:  # another process held the lock, and fetched it
                return read(target)
            return _Download(url, target, what, excerpt).persevere(read, patient, remedy)
    except DownloadError:
        raise
    except OSError as error:
        raise DownloadError(
            f"Cannot write {what} to the cache: {error}.",
            "Set GENONORM_CACHE_DIR to a folder that has room and that you can write to.",
        ) from error


def fetch_if_there(
    url: str, location: str, what: str, read: Callable[[Path], _Content], **options: Any
) -> _Content | None:
    """`fetch`, or None where the server has no such file.

    That answer can be a passing fault, so every later call asks again. It asks only once, so that work
    without a network does not wait for a file that was never there.
    """
    mark = cache_dir() / f"{location}.not-found"
    try:
        content = fetch(url, location, what, read, patient=not mark.exists(), **options)
    except DownloadError as error:
        if not isinstance(error, NotOnServerError) and (error.facts.get("status") or not mark.exists()):
            raise
        with suppress(OSError):  # a shared cache may be read-only
            mark.touch()
        return None
    with suppress(OSError):
        mark.unlink()
    return content


class _Download:
    """The draft's name holds the server's version of the file, so that only the same file is resumed."""

    def __init__(self, url: str, target: Path, what: str, excerpt: Callable[[Any], bytes] | None) -> None:
        self.url, self.target, self.what, self.excerpt = url, target, what, excerpt
        self.prefix = f".partial-{target.name}@"
        self.draft = next(target.parent.glob(f"{glob.escape(self.prefix)}*"), target.with_name(self.prefix))

    def persevere(self, read: Callable[[Path], _Content], patient: bool, remedy: str) -> _Content:
        """Retry is not mounted on a session, where it would miss a body that breaks off or is not the file."""
        from requests import HTTPError, RequestException
        from urllib3 import Retry, exceptions

        pauses: dict[str, Any] = {"backoff_factor": _FIRST_PAUSE, "backoff_max": _LONGEST_PAUSE}
        retries = max(_RETRIES.value, 0) if patient else 0
        retry = fresh = Retry(retries, connect=1, other=_RETRIES_OF_BAD_CONTENT, **pauses)
        most_held = self._held()
        while True:
            asked, status, counted_as = 0.0, None, None
            try:
                self._attempt()
                content = read(self.draft)
                self.draft.replace(self.target)
                return content
            except HTTPError as error:
                response: Any = error.response
                status = response.status_code
                reason = f"the server answered {status} {response.reason}"
                retry = retry if status in _PASSING else Retry(0)
                with suppress(exceptions.InvalidHeader):
                    asked = min(retry.get_retry_after(response.raw) or 0, _LONGEST_PAUSE)
            except (RequestException, exceptions.HTTPError) as error:
                reason = f"the connection failed ({_root_cause(error)})"
                if self._held() > most_held:
                    retry, most_held = fresh if most_held else retry, self._held()
                elif not most_held and error.args:  # a host that was never reached is not waited for
                    counted_as = getattr(error.args[0], "reason", None)
            except ValueError as error:
                self.draft.unlink(missing_ok=True)
                if isinstance(error, TooLargeError):
                    raise
                cause, counted_as = getattr(error, "cause", str(error)), error
                reason = cause.replace(str(self.draft), self.target.name).rstrip(".")
            try:
                retry = retry.increment("GET", self.url, error=counted_as)
            except exceptions.MaxRetryError:
                kind = NotOnServerError if status in _ABSENT else DownloadError
                cause = f"Cannot download {self.what} from {self.url}: {reason}."
                raise kind(cause, remedy, url=self.url, status=status, target=self.target) from None
            _wait(max(asked, retry.get_backoff_time()), self.what, reason)

    def _held(self) -> int:
        """The bytes that need not be fetched again."""
        return self.draft.stat().st_size if self.draft.exists() and self.draft.name != self.prefix else 0

    def _attempt(self) -> None:
        import requests

        headers = {"Accept-Encoding": "identity"}  # a range counts the bytes as sent
        if held := self._held():
            version = unquote(self.draft.name.removeprefix(self.prefix))
            headers |= {"Range": f"bytes={held}-", "If-Range": version}
        with requests.get(self.url, headers=headers, stream=True, timeout=_TIMEOUT) as response:
            if response.status_code in (200, requests.codes.range_not_satisfiable):
                self.draft.unlink(missing_ok=True)
            response.raise_for_status()
            if self.excerpt is None:
                self._receive(response)
            else:
                response.raw.decode_content, response.raw.auto_close = True, False
                self.draft.write_bytes(self.excerpt(response.raw))

    def _receive(self, response: Any) -> None:
        headers = response.headers
        if not (start := self._held()):
            tag = headers.get("ETag", "")
            version = tag if tag.startswith('"') else headers.get("Last-Modified", "")
            is_decoded = headers.get("Content-Encoding", "identity") != "identity"
            self.draft = self.target.with_name(self.prefix + quote("" if is_decoded else version, safe=""))
        elif not headers.get("Content-Range", "").startswith(f"bytes {start}-"):
            raise ValueError("the server sent another part of the file than was asked for")
        length = headers.get("Content-Length", "")
        total = start + int(length) if length.isdecimal() else None
        FILE_BYTES.check(total or 0, self.url)
        with (
            self.draft.open("ab" if start else "wb") as file,
            progress(None, self.what, total=total, initial=start, unit="B", unit_scale=True) as bar,
        ):
            for chunk in response.iter_content(2**16):
                FILE_BYTES.check(file.tell() + len(chunk), self.url)
                file.write(chunk)
                bar.update(len(chunk))


def _root_cause(error: BaseException) -> str:
    while (inner := error.__cause__ or error.__context__) is not None:
        error = inner
    return str(error) or type(error).__name__


def _wait(seconds: float, what: str, reason: str) -> None:
    message = f"Trying {what} again in {seconds:.0f} s, because {reason}"
    note(f"{message}.")
    for _ in progress(range(round(seconds)), message, bar_format="{desc} |{bar}|"):
        sleep(1)
