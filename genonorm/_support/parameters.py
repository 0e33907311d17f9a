"""Checks on the options that many functions share."""

import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

Seed = int | np.random.Generator | None


def as_seed(rng: Seed) -> int:
    """A seed that scikit-learn accepts and h5ad can store."""
    if isinstance(rng, int | np.integer) and 0 <= rng < 2**32:
        return int(rng)
    try:
        return int(np.random.default_rng(rng).integers(2**32))
    except (TypeError, ValueError):
        raise ValueError(f"rng={rng!r} must be a non-negative integer or a NumPy Generator.") from None


def require_number(name: str, value: Any, *, most: float = math.inf, zero: bool = False) -> None:
    real = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not real or not (value >= 0 if zero else value > 0) or value > most:
        upper = f" and at most {most:g}" if math.isfinite(most) else ""
        raise ValueError(f"{name}={value!r} must be a number {'of at least' if zero else 'above'} 0{upper}.")


def require_count(name: str, value: Any, *, least: int = 1) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise ValueError(f"{name}={value!r} must be a whole number of at least {least}.")


def as_names(names: Any) -> list[str]:
    """None, one name or several, as a list."""
    if names is None or isinstance(names, str):
        return [] if names is None else [names]
    listed = list(names) if isinstance(names, Iterable) else [names]
    if not all(isinstance(name, str) for name in listed):
        raise ValueError(f"Expected a name or a list of names, not {type(names).__name__}.")
    return listed
