"""Downloads and their cache. Only a file that has passed its check is ever stored."""

import logging
import os
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from time import sleep
from typing import IO, Any

from .atomic import replacing
from .limits import DECOMPRESSED_BYTES, FILE_BYTES, MATRIX_VALUES
from .messages import import_quietly, progress

_log = logging.getLogger(__name__)

_ATTEMPTS = 5
_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 60.0
_TIMEOUT = (10.0, 60.0)  # seconds to connect, and of silence once connected
_ABSENT = {401, 403, 404, 410}
_WORTH_RETRYING = {408, 429, 500, 502, 503, 504}

Excerpt = Callable[[IO[bytes]], bytes]


def cache_dir() -> Path:
    """GENONORM_CACHE_DIR, or else genonorm's folder in the user's cache."""
    if setting := os.environ.get("GENONORM_CACHE_DIR"):
        return Path(setting).expanduser()
    return Path(import_quietly("pooch").os_cache("genonorm"))


def mirror(variable: str, default: str) -> str:
    """A site's base URL, ending in a slash, or the mirror that `variable` names."""
    base = os.environ.get(variable) or default
    if not base.lower().startswith(("http://", "https://")):
        raise ValueError(f"{variable}={base!r} must be a URL that starts with http:// or https://.")
    return base.rstrip("/") + "/"


def fetch(
    url: str,
    relative_path: str,
    *,
    what: str,
    check: Callable[[Path], None],
    excerpt: Excerpt | None = None,
    remedy: str | None = None,
) -> Path:
    """The cached copy of `url`, downloaded first if it is absent or fails `check`.

    `check` raises ValueError for a file that is not whole or not right. `excerpt` reads as much of
    the response as it needs and returns the bytes to store. `remedy` replaces the advice that ends
    an error. A file that the server lacks raises FileNotFoundError, and any other failure OSError.
    """
    target = cache_dir() / relative_path
    if target.is_file():
        try:
            check(target)
            return target
        except ValueError as error:
            if _is_past_a_limit(error):
                raise
            _log.warning("Fetching %s again, because the cached copy is damaged: %s", what, error)

    import requests
    import urllib3

    try:
        target.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OSError(
            f"Cannot create the cache folder for {what}: {error}. "
            "Set GENONORM_CACHE_DIR to a folder that you can write to."
        ) from error
    remedy = remedy or f"To use a local copy, save it as {target}."
    _log.info("Downloading %s from %s", what, url)
    for attempt in range(1, _ATTEMPTS + 1):
        pause = _FIRST_PAUSE * 2 ** (attempt - 1)
        try:
            # Each process writes its own draft, so two that fetch at once cannot mix their bytes.
            with replacing(target) as draft:
                _download(url, draft, what, excerpt)
                check(draft)
            return target
        except requests.HTTPError as error:
            response: Any = error.response
            cause = f"the server answered {response.status_code} {response.reason}"
            if response.status_code in _ABSENT:
                raise FileNotFoundError(f"Cannot download {what} from {url}: {cause}. {remedy}") from None
            if response.status_code not in _WORTH_RETRYING:
                break
            pause = max(pause, _requested_pause(response))
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            cause = f"the connection failed ({_root_cause(error)})"
        except ValueError as error:
            cause = str(error).replace(str(draft), target.name).replace(draft.name, target.name)
            if _is_past_a_limit(error):
                raise ValueError(cause) from None
        if attempt < _ATTEMPTS:
            _log.info("Trying %s again in %.1f s: %s", what, pause, cause)
            sleep(pause)
    raise OSError(f"Cannot download {what} from {url}: {cause.rstrip('.')}. {remedy}")


def _is_past_a_limit(error: ValueError) -> bool:
    """Such a file is not damaged, and another download would be just as large."""
    return any(limit.variable in str(error) for limit in (FILE_BYTES, DECOMPRESSED_BYTES, MATRIX_VALUES))


def _root_cause(error: BaseException) -> str:
    while (inner := error.__cause__ or error.__context__) is not None:
        error = inner
    return str(error) or type(error).__name__


def _requested_pause(response: Any) -> float:
    from urllib3.exceptions import InvalidHeader
    from urllib3.util import Retry

    try:
        return min(Retry().parse_retry_after(response.headers.get("Retry-After", "0")), _LONGEST_PAUSE)
    except InvalidHeader:
        return 0.0


def _download(url: str, draft: Path, what: str, excerpt: Excerpt | None) -> None:
    import requests

    pooch = import_quietly("pooch")

    if excerpt is not None:  # pooch can only fetch a whole file
        with requests.get(url, stream=True, timeout=_TIMEOUT) as response:
            response.raise_for_status()
            response.raw.decode_content = True
            draft.write_bytes(excerpt(response.raw))
        return
    with ExitStack() as stack:
        bar = stack.enter_context(progress(None, what, unit="B", unit_scale=True))

        def on_response(response: Any, **_: Any) -> None:
            stack.enter_context(response)  # pooch leaves it open after an error
            length = response.headers.get("Content-Length", "")
            bar.total = int(length) if length.isdecimal() else None
            FILE_BYTES.check(bar.total or 0, url)

        sink = _Sink(stack.enter_context(draft.open("wb")), bar, url)
        pooch.HTTPDownloader(chunk_size=2**18, timeout=_TIMEOUT, hooks={"response": on_response})(
            url, sink, None
        )


class _Sink:
    """The file that pooch writes to: it moves the bar, and stops a download that never ends."""

    def __init__(self, file: IO[bytes], bar: Any, url: str) -> None:
        self._file, self._bar, self._url = file, bar, url
        self.flush = file.flush

    def write(self, chunk: bytes) -> None:
        FILE_BYTES.check(self._file.tell() + len(chunk), self._url)
        self._file.write(chunk)
        self._bar.update(len(chunk))
