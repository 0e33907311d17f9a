"""Downloads and their cache. Only a file that has passed its check is ever stored."""

import glob
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from time import sleep
from typing import IO, Any
from urllib.parse import quote, unquote

from filelock import FileLock

from .errors import DownloadError, InputError, NotOnServerError, TooLargeError
from .limits import FILE_BYTES, Limit
from .messages import note, progress

_RETRIES = Limit("GENONORM_DOWNLOAD_RETRIES", 8, "retries")  # with these pauses, two minutes in all
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 60.0
_RETRIES_OF_BAD_CONTENT = 4  # each may be the whole of a large file
_TIMEOUT = (5.0, 60.0)  # seconds to connect, and of silence once connected
_ABSENT = {404, 410}
_PASSING = {403, 408, 416, 429, 500, 502, 503, 504}  # GEO answers 403 for public files at times

Check = Callable[[Path], object]
Excerpt = Callable[[IO[bytes]], bytes]


def cache_dir() -> Path:
    """GENONORM_CACHE_DIR, or else genonorm's folder in the user's cache."""
    if setting := os.environ.get("GENONORM_CACHE_DIR"):
        return Path(setting).expanduser()
    from platformdirs import user_cache_path

    return user_cache_path("genonorm")


def mirror(variable: str, default: str, *, folder: bool = True) -> str:
    """A site's base URL, or the mirror that `variable` names. That of a `folder` ends in a slash."""
    base = os.environ.get(variable) or default
    if not base.lower().startswith(("http://", "https://")):
        raise InputError(f"{variable}={base!r} must be a URL that starts with http:// or https://.")
    return base.rstrip("/") + "/" if folder else base


def fetch(
    url: str,
    relative_path: str,
    *,
    what: str,
    check: Check,
    excerpt: Excerpt | None = None,
    remedy: str = "To use a local copy, save it as {target}.",
    patient: bool = True,
) -> Path:
    """The cached copy of `url`, downloaded first if it is absent or fails `check`.

    `check` raises ValueError for a file that is not whole or not right. `excerpt` reads as much of the
    response as it needs and returns the bytes to store. A file that the server lacks raises NotOnServerError,
    and any other failure DownloadError, with the `remedy`. Unless `patient`, there is one attempt.
    """
    target = cache_dir() / relative_path
    was_there = target.is_file()
    if was_there:
        try:
            check(target)
            return target
        except TooLargeError:  # it is not damaged, and another download would be just as large
            raise
        except ValueError as error:
            note(f"Fetching {what} again, because the cached copy is damaged: {error}")
    note(f"Downloading {what} from {url}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_name(f".{target.name}.lock")):
            if target.is_file() and not was_there:  # another process held the lock, and fetched it
                return target
            download = _Download(url, target, what, check, excerpt)
            failure = download.persevere(max(_RETRIES.value, 0) if patient else 0)
    except OSError as error:
        raise DownloadError(
            f"Cannot write {what} to the cache: {error}.",
            "Set GENONORM_CACHE_DIR to a folder that has room and that you can write to.",
        ) from error
    if failure is None:
        return target
    status = getattr(getattr(failure, "response", None), "status_code", None)
    cause = f"Cannot download {what} from {url}: {download.reason(failure)}."
    kind = NotOnServerError if status in _ABSENT else DownloadError
    raise kind(cause, remedy, url=url, status=status, target=target)


def fetch_if_there(url: str, relative_path: str, **options: Any) -> Path | None:
    """`fetch`, or None where the server has no such file.

    That answer can be a passing fault, so every later call asks again. It asks only once, so that work
    without a network does not wait for a file that was never there.
    """
    mark = cache_dir() / f"{relative_path}.not-found"
    was_absent = mark.exists()
    try:
        path = fetch(url, relative_path, patient=not was_absent, **options)
    except NotOnServerError:
        with suppress(OSError):  # a shared cache may be read-only
            mark.touch()
        return None
    except DownloadError as error:
        if was_absent and error.facts.get("status") is None:
            return None
        raise
    with suppress(OSError):
        mark.unlink()
    return path


class _Download:
    """The draft's name holds the server's version of the file, so that only the same file is resumed."""

    def __init__(self, url: str, target: Path, what: str, check: Check, excerpt: Excerpt | None) -> None:
        self.url, self.target, self.what, self.check, self.excerpt = url, target, what, check, excerpt
        self.prefix = f".partial-{target.name}@"
        self.draft = next(target.parent.glob(f"{glob.escape(self.prefix)}*"), target.with_name(self.prefix))

    def persevere(self, retries: int) -> Exception | None:
        """Try until the file is in the cache, or return the last failure.

        Retry is not mounted on a session, where it would miss a body that breaks off or is not the file.
        """
        from requests import HTTPError, RequestException
        from urllib3 import Retry, exceptions

        pauses: dict[str, Any] = {"backoff_factor": _FIRST_PAUSE, "backoff_max": _LONGEST_PAUSE}
        retry = fresh = Retry(retries, connect=1, other=_RETRIES_OF_BAD_CONTENT, **pauses)
        most_held = self._held()
        while True:
            failure: Exception
            asked, counted_as = 0.0, None
            try:
                self._attempt()
                return None
            except HTTPError as error:
                failure = error
                response: Any = error.response
                if response.status_code not in _PASSING:
                    return failure
                with suppress(exceptions.InvalidHeader):
                    asked = min(retry.get_retry_after(response.raw) or 0, _LONGEST_PAUSE)
            except (RequestException, exceptions.HTTPError) as error:
                failure = error
                if self._held() > most_held:
                    retry, most_held = fresh if most_held else retry, self._held()
                elif not most_held and error.args:  # a host that was never reached is not waited for
                    counted_as = getattr(error.args[0], "reason", None)
            except ValueError as error:
                self.draft.unlink(missing_ok=True)
                if isinstance(error, TooLargeError):
                    raise
                failure = counted_as = error
            try:
                retry = retry.increment("GET", self.url, error=counted_as)
            except exceptions.MaxRetryError:
                return failure
            _wait(max(asked, retry.get_backoff_time()), self.what, self.reason(failure))

    def reason(self, failure: BaseException) -> str:
        if (response := getattr(failure, "response", None)) is not None:
            return f"the server answered {response.status_code} {response.reason}"
        if isinstance(failure, ValueError):
            cause = failure.cause if isinstance(failure, InputError) else str(failure)
            return cause.replace(str(self.draft), self.target.name).rstrip(".")
        while (inner := failure.__cause__ or failure.__context__) is not None:
            failure = inner
        return f"the connection failed ({str(failure) or type(failure).__name__})"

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
                response.raw.decode_content = True
                self.draft.write_bytes(self.excerpt(response.raw))
        self.check(self.draft)
        self.draft.replace(self.target)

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


def _wait(seconds: float, what: str, reason: str) -> None:
    message = f"Trying {what} again in {seconds:.0f} s, because {reason}"
    note(f"{message}.")
    for _ in progress(range(round(seconds)), message, bar_format="{desc} |{bar}|"):
        sleep(1)
