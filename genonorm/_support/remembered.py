"""Facts about a matrix that take a pass over it, found once for all the steps of a run or of a report."""

import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

_known: ContextVar[dict[tuple[Any, ...], tuple[Any, Any]] | None] = ContextVar("known", default=None)


@contextmanager
def unchanging() -> Iterator[None]:
    """A promise that no matrix is edited in place. It cannot be made between a user's calls."""
    token = _known.set({} if (outer := _known.get()) is None else outer)
    try:
        yield
    finally:
        _known.reset(token)


def remembered(function: Function) -> Function:
    """For a function of a matrix, and perhaps of its rows' numbers, whose result is small and never edited."""

    @wraps(function)
    def recall(values: Any, *rows: np.ndarray) -> Any:
        if (known := _known.get()) is None or not isinstance(values, np.ndarray):
            return function(values, *rows)
        key = function, id(values), *(np.asarray(each, np.int64).tobytes() for each in rows)
        if key not in known or known[key][0]() is not values:  # a freed matrix's id can be used again
            known[key] = weakref.ref(values), function(values, *rows)
        return known[key][1]

    return cast(Function, recall)
