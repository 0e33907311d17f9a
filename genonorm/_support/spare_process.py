"""A second process for work that holds the GIL, such as drawing. Only the command, which owns its process, has one."""

import multiprocessing
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, TypeVar

from .parallel import thread_count

Result = TypeVar("Result")


class _Spare(NamedTuple):
    pipe: Connection
    sender: ThreadPoolExecutor  # so that the command need not wait until the process has time to read


_spare: ContextVar[_Spare | None] = ContextVar("spare", default=None)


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
    with ours, ThreadPoolExecutor(1) as sender:
        token = _spare.set(_Spare(ours, sender))
        try:
            yield
        finally:
            _spare.reset(token)
            if process.pid is not None:
                process.kill()
                process.join()


def has_spare_process() -> bool:
    return _spare.get() is not None


def run_ahead(function: Callable[..., object], *arguments: Any) -> None:
    """Give the spare process work whose result it keeps for a later job."""
    _send(partial(function, *arguments), is_awaited=False)


def begin(function: Callable[..., Result], *arguments: Any) -> Callable[[], Result]:
    """Start a job in the spare process, and return what fetches its result. Without one, that call does the job."""
    job = partial(function, *arguments)
    if (pipe := _send(job, is_awaited=True)) is None:
        return job

    def fetch() -> Result:
        with suppress(EOFError, OSError):
            return pipe.recv()
        return job()  # whatever went wrong there happens again here, where it can be reported

    return fetch


def _send(job: Callable[[], object], *, is_awaited: bool) -> Connection | None:
    """Pickled at once, since the command goes on to change the job's arguments."""
    if (spare := _spare.get()) is None:
        return None
    try:
        spare.sender.submit(spare.pipe.send_bytes, pickle.dumps((job, is_awaited), pickle.HIGHEST_PROTOCOL))
    except RuntimeError:  # the system allows no more threads
        return None
    return spare.pipe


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
