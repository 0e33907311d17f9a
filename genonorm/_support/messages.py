"""How genonorm speaks: warnings, notes, progress bars and the wording that errors share."""

import logging
import sys
import time
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from .errors import DataWarning, Explained, InputError, Spelling, as_keyword

_PACKAGE = str(Path(__file__).parents[1])
_QUICK_S = 2.0  # work that ends sooner shows no progress
_log = logging.getLogger("genonorm")
_held: ContextVar[list[DataWarning] | None] = ContextVar("held", default=None)


@dataclass
class Journal:
    """What a run has said, each thing once."""

    spelling: Spelling
    silent: bool = False  # it keeps what is said, and passes nothing on
    notes: list[Explained] = field(default_factory=list)
    warnings: list[Explained] = field(default_factory=list)

    def add(self, message: Explained, said: list[Explained]) -> bool:
        """Whether to say it."""
        message.reword(self.spelling)
        if new := str(message) not in map(str, said):
            said.append(message)
        return new and not self.silent


_journal: ContextVar[Journal | None] = ContextVar("journal", default=None)


@contextmanager
def journal(spelling: Spelling | None = None, *, silent: bool = False) -> Iterator[Journal]:
    """Word the block's notes, warnings and errors for the user of a run, and keep the first two."""
    outer = _journal.get()
    kept = Journal(spelling or (outer.spelling if outer else as_keyword), silent)
    token = _journal.set(kept)
    try:
        yield kept
    except Explained as error:
        error.reword(kept.spelling)
        raise
    finally:
        _journal.reset(token)


def warn(warning: str | DataWarning, remedy: str = "", /, **details: Any) -> None:
    """Warn with a cause and what else `Explained` takes. The line shown is the first outside genonorm."""
    warning = DataWarning(warning, remedy, **details) if isinstance(warning, str) else warning
    if (held := _held.get()) is not None:
        held.append(warning)
        return
    if (kept := _journal.get()) and not kept.add(warning, kept.warnings):
        return
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    with _above_status_line():
        warnings.warn(warning, stacklevel=level)


def note(message: str | Explained, remedy: str = "", /, **details: Any) -> None:
    """Say what was chosen for the user. The remedy, as in `Explained`, names the option that overrides it."""
    message = Explained(message, remedy, **details) if isinstance(message, str) else message
    if (kept := _journal.get()) is None or kept.add(message, kept.notes):
        with _above_status_line():
            _log.info("%s", message)


def spelled(message: Explained) -> str:
    """Its text for the user of the run that is under way."""
    message.reword(kept.spelling if (kept := _journal.get()) else as_keyword)
    return str(message)


@contextmanager
def held_warnings() -> Iterator[list[DataWarning]]:
    """Collect the calls of `warn` inside the block, for the caller to pass on."""
    held: list[DataWarning] = []
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)


def examples(names: Collection[Any], most: int = 5) -> str:
    """The first few names, quoted, and how many more there are."""
    shown = ", ".join(repr(str(name)) for name in islice(names, most))
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(
            f"{value!r} is not known.",
            "Use one of {choices}.",
            about=name,
            choices=examples(choices, len(choices)),
        )


@cache
def _tqdm() -> Any:
    """Its import complains in a notebook without widgets, and then it works."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "IProgress not found")
        from tqdm.auto import tqdm
    return tqdm


def progress(items: Iterable[Any] | None, description: str, **options: Any) -> Any:
    """A tqdm bar that appears only once the work has proved long."""
    hidden = {"disable": True} if sys.stderr is None else {}  # as in a Windows program without a console
    return _tqdm()(items, description, **{"delay": _QUICK_S, "leave": False} | hidden | options)


@dataclass
class _Status:
    shown_from: float
    line: Any = None


_status: ContextVar[_Status | None] = ContextVar("status", default=None)


@contextmanager
def status_line() -> Iterator[None]:
    """Show the block's stages. A terminal has them from the start, since it can wipe the line afterwards."""
    at_once = hasattr(sys.stderr, "isatty") and sys.stderr.isatty()  # a logger may stand in for it
    token = _status.set(status := _Status(time.monotonic() + (0 if at_once else _QUICK_S)))
    try:
        yield
    finally:
        _status.reset(token)
        if status.line is not None:
            status.line.close()


def stage(doing: str) -> None:
    if (status := _status.get()) is None or time.monotonic() < status.shown_from:
        return
    if status.line is None:
        status.line = progress(None, doing, bar_format="{desc} ...", delay=0)
    else:
        status.line.set_description_str(doing)


@contextmanager
def _above_status_line() -> Iterator[None]:
    """For a message, which would otherwise run on from that line."""
    line = getattr(_status.get(), "line", None)
    if line is not None:
        line.clear()
    yield
    if line is not None:
        line.refresh()
