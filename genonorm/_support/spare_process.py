"""A second process for work that holds the GIL, such as drawing. Only the command, which owns its process, has one."""

import multiprocessing
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from .parallel import thread_count

Result = TypeVar("Result")

_spare: ContextVar[Connection | None] = ContextVar("spare", default=None)


@contextmanager
def spare_process(prepare: Callable[[], object]) -> Iterator[None]:
    """Fork a process that runs `prepare` and then each job. That is safe only on Linux, without threads."""
    if sys.platform != "linux" or threading.active_count() > 1 or thread_count() < 2:
        yield
        return
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(
        target=_serve, args=(prepare, ours, theirs), daemon=True
    )
    with suppress(OSError), theirs:  # without a process the pipe is closed, and the job is done here
        process.start()
    token = _spare.set(ours)
    try:
        yield
    finally:
        _spare.reset(token)
        ours.close()
        if process.pid is not None:
            process.kill()
            process.join()


def has_spare_process() -> bool:
    return _spare.get() is not None


def run_ahead(function: Callable[..., object], *arguments: Any) -> None:
    """Give the spare process work whose result it keeps for a later job."""
    if (spare := _spare.get()) is not None:
        with suppress(OSError):
            spare.send((partial(function, *arguments), False))


def begin(function: Callable[..., Result], *arguments: Any) -> Callable[[], Result]:
    """Start a job in the spare process, and return what fetches its result. Without one, that call does the job."""
    job, spare = partial(function, *arguments), _spare.get()
    if spare is None:
        return job
    with suppress(OSError):
        spare.send((job, True))

    def fetch() -> Result:
        with suppress(EOFError, OSError):
            return spare.recv()
        return job()  # whatever went wrong there happens again here, where it can be reported

    return fetch


def _serve(prepare: Callable[[], object], ours: Connection, theirs: Connection) -> None:
    ours.close()  # so that it ends when the command does, however that comes about
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    with suppress(Exception):
        prepare()
        while True:
            job, is_awaited = theirs.recv()
            result = job()
            if is_awaited:
                theirs.send(result)
