"""Independent fits through joblib: on threads by default, or on any backend that the user has configured."""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

from joblib import Parallel, delayed
from joblib.parallel import get_active_backend

from ._messages import ConfoundingWarning, held_warnings, progress, warn
from ._threads import one_thread, serial_blas, thread_count


def make_jobs(n_jobs: int | None, *, lazy: bool) -> Parallel:
    """`None` is every core. Fits on a `lazy` matrix run here: inside a Dask task they would wait on each other."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs={n_jobs!r} must be a number of workers, or -1 or None for every core.")
    if n_jobs is None:
        on_threads = lazy or getattr(get_active_backend(prefer="threads")[0], "uses_threads", False)
        n_jobs = get_active_backend()[1] or (thread_count() if on_threads else -1)
    return Parallel(
        n_jobs=n_jobs, backend="threading" if lazy else None, prefer="threads", return_as="generator"
    )


def run_jobs(
    jobs: Parallel, function: Callable[..., Any], shared: Any, items: Sequence[Any], description: str
) -> list[Any]:
    """`function(shared, item)` for each item, with the same results whatever the number of workers."""
    with serial_blas():
        results = jobs(delayed(_job)(function, shared, item) for item in items)
        done = list(progress(results, description, total=len(items)))
    for message, category in dict.fromkeys(warning for _, held in done for warning in held):
        if category is not ConfoundingWarning:  # it is about the gene list, and a refit makes none
            warn(message, category)
    return [result for result, _ in done]


def _job(function: Callable[..., Any], shared: Any, item: Any) -> Any:
    with one_thread(), serial_blas(), held_warnings() as held:
        return function(shared, item), held
