"""Independent fits through joblib: on threads by default, or on any backend that the user has configured."""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

from joblib import Parallel, delayed
from joblib.parallel import get_active_backend

from ._messages import progress
from ._threads import one_thread, serial_blas, thread_count


def run_jobs(
    function: Callable[..., Any], shared: Any, items: Sequence[Any], n_jobs: int | None, description: str
) -> list[Any]:
    """`function(shared, item)` for each item, with the same results whatever `n_jobs`. None is every core."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs={n_jobs!r} must be a number of workers, or -1 or None for every core.")
    if n_jobs is None:
        on_threads = getattr(get_active_backend(prefer="threads")[0], "uses_threads", False)
        n_jobs = get_active_backend()[1] or (thread_count() if on_threads else -1)
    jobs = Parallel(n_jobs=n_jobs, prefer="threads", return_as="generator")
    with serial_blas():
        results = jobs(delayed(_job)(function, shared, item) for item in items)
        return list(progress(results, description, total=len(items)))


def _job(function: Callable[..., Any], shared: Any, item: Any) -> Any:
    with one_thread(), serial_blas():
        return function(shared, item)
