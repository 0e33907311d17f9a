"""Downloads and their cache. Only a file that has passed its check is ever stored."""

import math
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from time import sleep
from typing import Any

from .errors import DownloadError, InputError, NotOnServerError, TooLargeError
from .limits import Limit
from .messages import note, progress
from .transfer import Excerpt, Transfer

_RETRIES = Limit("GENONORM_DOWNLOAD_RETRIES", 8, "retries")  # with these pauses, two minutes in all
_FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 60.0
_RETRIES_OF_BAD_CONTENT = 4  # each may be the whole of a large file
_ABSENT = {404, 410}
_PASSING = {403, 408, 416, 429, 500, 502, 503, 504}  # GEO answers 403 for public files at times

Check = Callable[[Path], object]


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
    if target.is_file():
        try:
            check(target)
            return target
        except TooLargeError:  # it is not damaged, and another download would be just as large
            raise
        except ValueError as error:
            note(f"Fetching {what} again, because the cached copy is damaged: {error}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DownloadError(
            f"Cannot create the cache folder for {what}: {error}.",
            "Set GENONORM_CACHE_DIR to a folder that you can write to.",
        ) from error
    note(f"Downloading {what} from {url}")
    with Transfer(url, target, what, excerpt) as transfer:
        failure = _persevere(transfer, check, max(_RETRIES.value, 0) if patient else 0)
    if failure is None:
        return target
    status = getattr(getattr(failure, "response", None), "status_code", None)
    cause = f"Cannot download {what} from {url}: {_reason(failure, transfer)}."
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


def _persevere(transfer: Transfer, check: Check, retries: int) -> Exception | None:
    """Try until the file is in the cache, or return the last failure.

    urllib3's Retry counts and times the attempts. It is not mounted on the session, where it would miss
    a body that breaks off or is not the file.
    """
    from requests import HTTPError, RequestException
    from urllib3 import Retry, exceptions

    retry = fresh = Retry(
        retries, other=_RETRIES_OF_BAD_CONTENT, backoff_factor=_FIRST_PAUSE, backoff_max=_LONGEST_PAUSE
    )
    while True:
        failure: Exception
        asked, rejected = 0.0, None
        try:
            transfer.attempt(check)
            return None
        except TooLargeError:
            raise
        except HTTPError as error:
            failure = error
            response: Any = error.response
            if response.status_code not in _PASSING:
                return failure
            with suppress(exceptions.InvalidHeader):
                asked = min(retry.get_retry_after(response.raw) or 0, _LONGEST_PAUSE)
        except (RequestException, exceptions.HTTPError) as error:
            failure = error
            retry = fresh if transfer.has_advanced else retry
        except ValueError as error:
            failure = rejected = error
        try:
            retry = retry.increment("GET", transfer.url, error=rejected)
        except exceptions.MaxRetryError:
            return failure
        _wait(max(asked, retry.get_backoff_time()), transfer.what, _reason(failure, transfer))


def _reason(failure: BaseException, transfer: Transfer) -> str:
    if (response := getattr(failure, "response", None)) is not None:
        return f"the server answered {response.status_code} {response.reason}"
    if isinstance(failure, ValueError):
        cause = failure.cause if isinstance(failure, InputError) else str(failure)
        return cause.replace(str(transfer.draft), transfer.target.name).rstrip(".")
    while (inner := failure.__cause__ or failure.__context__) is not None:
        failure = inner
    return f"the connection failed ({str(failure) or type(failure).__name__})"


def _wait(seconds: float, what: str, reason: str) -> None:
    message = f"Trying {what} again in {seconds:.0f} s, because {reason}"
    note(f"{message}.")
    for _ in progress(range(math.ceil(seconds)), message, bar_format="{desc} |{bar}|"):
        sleep(1)
