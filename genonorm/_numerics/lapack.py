"""SciPy's BLAS and LAPACK routines, called without the GIL so that folds can run side by side.

SciPy's own Python wrappers hold it. Arrays here are C-ordered, which LAPACK sees as their transposes, and all
those of one call are float64 or all float32.
"""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address
from scipy.linalg import eigh_tridiagonal

_BLOCK = 64  # LAPACK's workspace, for each row


@cache
def _routine(library: str, name: str, n_arguments: int) -> Any:
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * n_arguments)(address)


def _call(library: str, name: str, like: np.ndarray, *arguments: Any) -> None:
    """Call a routine in the precision of `like`. Fortran takes every argument by its address."""
    prefix, real = ("s", ctypes.c_float) if like.dtype == np.float32 else ("d", ctypes.c_double)
    addresses = [
        value.ctypes.data
        if isinstance(value, np.ndarray)
        else value
        if isinstance(value, bytes)
        else ctypes.byref(real(value) if isinstance(value, float) else ctypes.c_int(value))
        for value in arguments
    ]
    _routine(library, prefix + name, len(addresses))(*addresses)


def _packed(matrix: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(matrix, np.float32 if matrix.dtype == np.float32 else np.float64)


def _operand(square: np.ndarray, other: np.ndarray) -> np.ndarray:
    """A copy of what multiplies a square matrix, in its precision."""
    if square.shape != (len(other), len(other)):
        raise ValueError(f"Cannot multiply the shapes {square.shape} and {other.shape}.")
    return np.array(other, square.dtype, order="C")


def cholesky(matrix: np.ndarray) -> np.ndarray:
    """L in the lower triangle, with L L' = matrix, which is overwritten. The upper triangle is left as it was."""
    lower, n, status = _packed(matrix), len(matrix), np.zeros(1, np.intc)
    _call("lapack", "potrf", lower, b"U", n, lower, n, status)
    if status[0]:
        raise np.linalg.LinAlgError("The matrix is not positive definite.")
    return lower


def cholesky_solve(lower: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """(L L')^-1 vector."""
    lower = _packed(lower)
    out, n = _operand(lower, vector), len(lower)
    _call("lapack", "potrs", lower, b"U", n, 1, lower, n, out, n, 0)
    return out


def invert_lower(lower: np.ndarray) -> np.ndarray:
    """The inverse of a lower triangle, which is overwritten, with zeros above."""
    lower, n = _packed(lower), len(lower)
    _call("lapack", "trtri", lower, b"U", b"N", n, lower, n, 0)
    _call("lapack", "laset", lower, b"L", n - 1, n - 1, 0.0, 0.0, lower.ravel()[1:], n)
    return lower


def lower_times(lower: np.ndarray, other: np.ndarray, transposed: bool = False) -> np.ndarray:
    """lower @ other, or lower.T @ other, at half the cost of a full product."""
    lower = _packed(lower)
    out, n = _operand(lower, other), len(lower)
    if out.size == n:
        _call("blas", "trmv", lower, b"U", b"N" if transposed else b"T", b"N", n, lower, n, out, 1)
    elif out.size:
        width, turn = out.shape[1], b"T" if transposed else b"N"
        _call("blas", "trmm", lower, b"R", b"U", turn, b"N", width, n, 1.0, lower, n, out, width)
    return out


def lower_gram(lower: np.ndarray) -> np.ndarray:
    """The lower triangle of lower.T @ lower."""
    out, n = _packed(lower).copy(), len(lower)
    _call("lapack", "lauum", out, b"U", n, out, n, 0)
    return out


def symmetric_times(lower: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """The product with the symmetric matrix that has this lower triangle."""
    lower = _packed(lower)
    vector, n = _operand(lower, vector), len(lower)
    out = np.zeros_like(vector)
    _call("blas", "symv", lower, b"U", n, 1.0, lower, n, vector, 1, 0.0, out, 1)
    return out


def add_gram(total: np.ndarray, factor: np.ndarray, weight: float = 1.0) -> None:
    """Add weight * factor @ factor.T to the lower triangle of a C-ordered `total`."""
    factor, (n, rank) = np.ascontiguousarray(factor, total.dtype), factor.shape
    if total.shape != (n, n) or not total.flags.c_contiguous:
        raise ValueError(f"Cannot add the Gram matrix of {n} rows to the shape {total.shape}.")
    if rank:
        _call("blas", "syrk", total, b"U", b"T", n, rank, float(weight), factor, rank, 1.0, total, n)


def mirrored(lower: np.ndarray) -> np.ndarray:
    """Copy the lower triangle over the upper one, in strips that stay in the cache."""
    for start in range(0, len(lower), 128):
        stop = start + 128
        corner = lower[start:stop, start:stop]
        corner[:] = np.where(np.tri(len(corner), dtype=bool), corner, corner.T)
        lower[start:stop, stop:] = lower[stop:, start:stop].T
    return lower


class Spectrum:
    """All eigenvalues of a symmetric matrix, largest first, and only as many eigenvectors as are asked for."""

    def __init__(self, matrix: np.ndarray) -> None:
        self._reflectors, n = _packed(matrix).copy(), len(matrix)
        self._diagonal, self._beside, self._scales = np.zeros((3, n), self._reflectors.dtype)
        work = np.empty(_BLOCK * n, self._reflectors.dtype)
        parts = self._diagonal, self._beside, self._scales
        _call("lapack", "sytrd", work, b"L", n, self._reflectors, n, *parts, work, len(work), 0)
        values, beside = np.array(parts[:2], np.float64)
        _call("lapack", "sterf", values, n, values, beside, 0)
        self.values = values[::-1]

    def vectors(self, count: int) -> np.ndarray:
        """The first eigenvectors, in columns."""
        n, dtype = len(self.values), self._reflectors.dtype
        if count == 0:
            return np.empty((n, 0))
        tridiagonal = self._diagonal.astype(float), self._beside[:-1].astype(float)
        if 10 * count > n:  # inverse iteration is slow for many
            reduced = eigh_tridiagonal(*tridiagonal)[1][:, n - count :]
        else:
            reduced = eigh_tridiagonal(*tridiagonal, select="i", select_range=(n - count, n - 1))[1]
        rows, work = np.array(reduced.T[::-1], dtype, order="C"), np.empty(_BLOCK * (n + 2 * _BLOCK), dtype)
        reflectors = self._reflectors, n, self._scales
        _call("lapack", "ormtr", work, b"L", b"L", b"N", n, count, *reflectors, rows, n, work, len(work), 0)
        return np.array(rows.T, np.float64, order="C")
