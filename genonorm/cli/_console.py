"""The terminal: notes and warnings as they arise."""

import logging
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_log = logging.getLogger("genonorm")


def say(text: str, stream: TextIO) -> None:
    """Print text that may quote a user's file, so that no part of it acts as a terminal command."""
    if text:
        visible = _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)
        encoding = stream.encoding or "utf-8"
        print(visible.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


class _Listener(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "genonorm: warning: " if record.levelno >= logging.WARNING else ""
        say(prefix + record.getMessage(), sys.stderr)


@contextmanager
def listening() -> Iterator[None]:
    """Print genonorm's log and Python's warnings inside the block, and leave both as they were."""
    listener, level, propagate = _Listener(), _log.level, _log.propagate
    _log.addHandler(listener)
    _log.setLevel(logging.INFO)
    _log.propagate = False
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", UserWarning)
            warnings.showwarning = lambda message, *_, **__: _log.warning("%s", message)
            yield
    finally:
        _log.removeHandler(listener)
        _log.setLevel(level)
        _log.propagate = propagate
