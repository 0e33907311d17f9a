"""SciPy's BLAS and LAPACK routines, called without the GIL so that folds can run side by side.

SciPy's own Python wrappers hold it. Arrays here are C-ordered, which LAPACK sees as their transposes, and all
those of one call are float64 or all float32. benchmarks/hand_written.py shows what each routine buys.
"""

import ctypes
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address
from scipy.linalg import eigh_tridiagonal

from .._support.parallel import thread_each

_SPLIT_BYTES = 3_000_000  # in a smaller matrix, two threads do not pay
_SMALL = 140  # rows, below which the call would cost more than it saves
_BLOCK = 64  # LAPACK's workspace, for each row


@cache
def _routine(library: str, name: str, n_arguments: int) -> Any:
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * n_arguments)(address)


@lru_cache(maxsize=4096, typed=True)
def _constant(value: bytes | int | float, single: bool) -> Any:
    if isinstance(value, float):
        return ctypes.byref(ctypes.c_float(value) if single else ctypes.c_double(value))
    return value if isinstance(value, bytes) else ctypes.byref(ctypes.c_int(value))


def _call(library: str, name: str, like: np.ndarray, *arguments: Any) -> None:
    """Call a routine in the precision of `like`. Fortran takes every argument by its address."""
    single = like.itemsize == 4
    addresses = [x.ctypes.data if isinstance(x, np.ndarray) else _constant(x, single) for x in arguments]
    _routine(library, ("s" if single else "d") + name, len(addresses))(*addresses)


def _lapack(name: str, like: np.ndarray, *arguments: Any) -> None:
    """The same for a routine whose last argument is its status."""
    status = np.zeros(1, np.intc)
    _call("lapack", name, like, *arguments, status)
    if status[0]:
        cause = "The matrix is not positive definite." if name == "potrf" else f"LAPACK's {name} has failed."
        raise np.linalg.LinAlgError(cause)


def _packed(matrix: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(matrix, np.float32 if matrix.dtype == np.float32 else np.float64)


def _operand(square: np.ndarray, other: np.ndarray) -> np.ndarray:
    """A copy of what multiplies a square matrix, in its precision."""
    if square.shape != (len(other), len(other)):
        raise ValueError(f"Cannot multiply the shapes {square.shape} and {other.shape}.")
    return np.array(other, square.dtype, order="C")


def _stride(block: np.ndarray) -> int:
    return max(1, block.shape[1], block.strides[0] // block.itemsize)


def _multiply(
    lower: np.ndarray, block: np.ndarray, side: bytes, turn: bytes = b"N", scale: float = 1.0
) -> None:
    """Overwrite `block` with its product with a triangle. To LAPACK, side R puts the triangle first."""
    operands = lower, _stride(lower), block, _stride(block)
    _call("blas", "trmm", block, side, b"U", turn, b"N", block.shape[1], len(block), scale, *operands)


def inverse_factor(matrix: np.ndarray) -> np.ndarray:
    """L^-1, with L L' = matrix, which is overwritten."""
    root, n = _packed(matrix), len(matrix)
    _invert_factor(root)
    _call("lapack", "laset", root, b"L", n - 1, n - 1, 0.0, 0.0, root.ravel()[1:], n)
    return root


def _invert_factor(block: np.ndarray) -> None:
    """A large matrix goes by quarters, in pairs of products that two threads can share."""
    if block.nbytes < _SPLIT_BYTES:
        _lapack("potrf", block, b"U", len(block), block, _stride(block))
        _lapack("trtri", block, b"U", b"N", len(block), block, _stride(block))
        return
    half, stride = len(block) // 2, _stride(block)
    first, below, last = block[:half, :half], block[half:, :half], block[half:, half:]
    _invert_factor(first)
    thread_each(lambda rows: _multiply(first, rows, b"L", b"T"), np.array_split(below, 2))
    factor = below.copy()
    steps = [
        lambda: _call(
            "blas", "syrk", last, b"U", b"T", len(last), half, -1.0, factor, half, 1.0, last, stride
        ),
        lambda: _multiply(first, below, b"L"),
    ]
    thread_each(lambda step: step(), steps)
    _invert_factor(last)
    thread_each(lambda columns: _multiply(last, columns, b"R", scale=-1.0), np.array_split(below, 2, axis=1))


def lower_times(lower: np.ndarray, other: np.ndarray, transposed: bool = False) -> np.ndarray:
    """lower @ other, or lower.T @ other, at half the cost of a full product. `lower` has zeros above."""
    if len(lower) < _SMALL:
        return (lower.T if transposed else lower) @ other.astype(lower.dtype, copy=False)
    lower = _packed(lower)
    out, n = _operand(lower, other), len(lower)
    if out.size == n:
        _call("blas", "trmv", lower, b"U", b"N" if transposed else b"T", b"N", n, lower, n, out, 1)
    elif out.size:
        _multiply(lower, out, b"R", b"T" if transposed else b"N")
    return out


def lower_gram(lower: np.ndarray) -> np.ndarray:
    """lower.T @ lower."""
    out, n = _packed(lower).copy(), len(lower)
    _lapack("lauum", out, b"U", n, out, n)
    return mirrored(out)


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

    def __init__(self, matrix: np.ndarray, *, overwrite: bool = False) -> None:
        self._reflectors, n = _packed(matrix if overwrite else matrix.copy()), len(matrix)
        self._diagonal, self._beside, self._scales = np.zeros((3, n), self._reflectors.dtype)
        work = np.empty(_BLOCK * n, self._reflectors.dtype)
        parts = self._diagonal, self._beside, self._scales
        _lapack("sytrd", work, b"L", n, self._reflectors, n, *parts, work, len(work))
        values, beside = np.array(parts[:2], np.float64)
        _lapack("sterf", values, n, values, beside)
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
        _lapack("ormtr", work, b"L", b"L", b"N", n, count, *reflectors, rows, n, work, len(work))
        return np.array(rows.T, np.float64, order="C")
