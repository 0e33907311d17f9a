"""SciPy's triangular routines, called without the GIL so that folds can run side by side.

SciPy's own Python wrappers hold it. Arrays here are C-ordered, which LAPACK sees as their transposes.
"""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address


@cache
def _routine(library: str, name: str, n_arguments: int) -> Any:
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * n_arguments)(address)


def _int(value: int) -> Any:
    return ctypes.byref(ctypes.c_int(value))


def cholesky(matrix: np.ndarray) -> np.ndarray:
    """L in the lower triangle, with L L' = matrix, which is overwritten. The upper triangle is left as it was."""
    lower, status = np.ascontiguousarray(matrix, np.float64), ctypes.c_int()
    size = _int(len(lower))
    _routine("lapack", "dpotrf", 5)(b"U", size, lower.ctypes.data, size, ctypes.byref(status))
    if status.value:
        raise np.linalg.LinAlgError("The matrix is not positive definite.")
    return lower


def invert_lower(lower: np.ndarray) -> np.ndarray:
    """The inverse of a lower triangle, which is overwritten, with zeros above."""
    lower, size = np.ascontiguousarray(lower, np.float64), _int(len(lower))
    _routine("lapack", "dtrtri", 6)(b"U", b"N", size, lower.ctypes.data, size, _int(0))
    return np.tril(lower)


def lower_times(lower: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """lower @ matrix, at half the cost of a full product."""
    lower, out = np.ascontiguousarray(lower, np.float64), np.array(matrix, np.float64, order="C")
    if lower.shape != (len(out), len(out)):
        raise ValueError(f"Cannot multiply the shapes {lower.shape} and {out.shape}.")
    if out.size:
        height, width, one = _int(len(out)), _int(out.shape[1]), ctypes.byref(ctypes.c_double(1))
        multiply = _routine("blas", "dtrmm", 11)
        multiply(
            b"R", b"U", b"N", b"N", width, height, one, lower.ctypes.data, height, out.ctypes.data, width
        )
    return out
