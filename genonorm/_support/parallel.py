"""Run GIL-free work on all cores, with results that do not depend on how many there are."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache, partial
from numbers import Integral
from typing import Any, TypeVar

from .errors import ConfoundingWarning, DataWarning
from .messages import held_warnings, progress, warn

Item = TypeVar("Item")
Result = TypeVar("Result")


class _Caller(threading.local):
    """Each thread has its own pools. In a shared one, a Dask task could wait for the workers that wait for it."""

    def __init__(self) -> None:
        self.busy = False  # it is one of several workers
        self.pools: dict[tuple[int, int], ThreadPoolExecutor] = {}


_caller = _Caller()
_blas_lock = threading.Lock()
_blas_users: list[Any] = []


def thread_count() -> int:
    """The cores that this process may use, or OMP_NUM_THREADS, which joblib and Dask set in workers."""
    if _caller.busy:
        return 1
    setting = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, int(setting)) if setting.isdecimal() else _cores()


@cache
def _cores() -> int:
    import joblib

    return int(joblib.cpu_count())


@contextmanager
def one_thread() -> Iterator[None]:
    """Mark this thread as one of several workers, so that the work inside starts no more."""
    before, _caller.busy = _caller.busy, True
    try:
        yield
    finally:
        _caller.busy = before


def thread_map(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None
) -> Iterator[Result]:
    """`map` on threads: in order, and only a little ahead of the reader so that memory stays bounded."""
    threads = 1 if _caller.busy else threads or thread_count()
    alone = threads == 1 or (isinstance(items, Sized) and len(items) < 2)
    if alone or (pool := _pool(threads)) is None:
        yield from map(function, items)
        return
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(copy_context().run, function, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        wait([future for future in pending if not future.cancel()])


@contextmanager
def meanwhile(job: Callable[[], object]) -> Iterator[None]:
    """Do a job on a thread of its own during the block, or else after it."""
    if thread_count() == 1 or (pool := _pool(1)) is None:
        yield
        job()
        return
    done = pool.submit(copy_context().run, job)
    try:
        yield
        done.result()
    finally:
        wait([done])  # also after Ctrl-C, or the job would go on writing while its caller clears up


def _pool(threads: int) -> ThreadPoolExecutor | None:
    """None where the system allows no more threads, as on a busy login node.

    A pool is kept, since new threads take longer to reach a core of their own than most tasks take.
    """
    key = os.getpid(), threads  # a forked process has none of its parent's threads
    if key not in _caller.pools:
        pool = ThreadPoolExecutor(threads, initializer=setattr, initargs=(_caller, "busy", True))
        started = threading.Event()
        try:
            for _ in range(threads):
                pool.submit(started.wait)
        except RuntimeError:
            pool.shutdown(wait=False)
            return None
        finally:
            started.set()
        _caller.pools[key] = pool
    return _caller.pools[key]


def run_jobs(
    function: Callable[[Any, Item], Result],
    shared: Any,
    items: Sequence[Item],
    description: str,
    *,
    n_jobs: int | None,
    lazy: bool,
) -> list[Result]:
    """Whole fits, `function(shared, item)`: on `thread_map`, or on the joblib backend that the user has set.

    `n_jobs=None` is every core. Fits on a `lazy` matrix run here: inside Dask tasks they would wait on each other.
    """
    import joblib

    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs={n_jobs!r} must be a number of workers, or -1 or None for every core.")
    n_jobs = n_jobs or joblib.parallel.get_active_backend()[1]
    job = partial(_job, function, shared)
    with serial_blas():
        if lazy or getattr(joblib.parallel.get_active_backend(prefer="threads")[0], "uses_threads", False):
            results = thread_map(
                job, items, max(1, _cores() + 1 + n_jobs) if n_jobs and n_jobs < 0 else n_jobs
            )
        else:
            jobs = joblib.Parallel(n_jobs or -1, return_as="generator")
            results = jobs(joblib.delayed(_job)(function, shared, item) for item in items)
        done = list(progress(results, description, total=len(items)))
    for warning in {str(warning): warning for _, held in done for warning in held}.values():
        if not isinstance(warning, ConfoundingWarning):  # it is about the gene list, and a refit makes none
            warn(warning)
    return [result for result, _ in done]


def _job(
    function: Callable[[Any, Item], Result], shared: Any, item: Item
) -> tuple[Result, list[DataWarning]]:
    with one_thread(), serial_blas(), held_warnings() as held:
        return function(shared, item), held


def thread_each(function: Callable[[Item], object], items: Iterable[Item]) -> None:
    deque(thread_map(function, items), maxlen=0)


def spans(length: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def row_spans(shape: tuple[int, ...], size: int = 400_000) -> list[slice]:
    """Runs of rows of about `size` values. They depend on the shape alone, and so do sums over them."""
    return spans(shape[0], max(1, size // max(1, shape[1])))


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  SciPy brings a second BLAS, which must be loaded to be found
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread: its own threads slow small matrices and change the last bits.

    The setting is process-wide, so the last user to leave restores what the first one found.
    """
    with _blas_lock:
        _blas_users.append(None if _blas_users else _blas().limit(limits=1))
    try:
        yield
    finally:
        with _blas_lock:
            if (limiter := _blas_users.pop()) is not None:
                limiter.restore_original_limits()
