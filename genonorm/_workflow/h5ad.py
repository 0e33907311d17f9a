"""Reading and writing h5ad, with a plain error for a damaged file or a full disk."""

import copy
import errno
import math
import os
import re
import sys
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import anndata
import h5py
import numpy as np
import pandas as pd
from scipy import sparse

from .._formats.tables.columns import storable_frame
from .._support.errors import InputError, TooLargeError
from .._support.limits import DECOMPRESSED_BYTES, FILE_BYTES, MATRIX_VALUES

_SLOTS = ("X", "layers", "obs", "var", "obsm", "varm", "obsp", "varp", "uns", "raw")
_ENTRY_BYTES = 16_384  # HDF5's own records for an array or a group


def write_h5ad(adata: anndata.AnnData, path: Path) -> None:
    adata = copy.copy(adata)  # it shares the matrices
    adata.obs, adata.var = storable_frame(adata.obs), storable_frame(adata.var)
    try:
        _require_room(path, _size_on_disk(adata))
        # Without the setting, anndata 0.12 cannot write back the text that a later version wrote.
        with anndata.settings.override(allow_write_nullable_strings=True):
            adata.write_h5ad(path)
    except RuntimeError as error:  # on a full disk HDF5 also fails to close, which hides the cause
        if found := re.search(r"errno = (\d+)", str(error)):
            raise OSError(int(found[1]), str(error)) from error
        raise


def _require_room(path: Path, size: int) -> None:
    """HDF5 can crash the process when a write fails, so find out first whether the disk and quota have room."""
    if hasattr(os, "posix_fallocate"):
        with path.open("wb") as file:
            try:
                os.posix_fallocate(file.fileno(), 0, size)
            except OSError as error:
                if error.errno not in (errno.EINVAL, errno.EOPNOTSUPP):  # a file system that cannot say
                    raise


def _size_on_disk(item: Any) -> int:
    """A little more than it takes in h5ad. A string takes less there than in memory."""
    if isinstance(item, anndata.AnnData | anndata.Raw):
        item = {slot: getattr(item, slot, None) for slot in _SLOTS}
    elif isinstance(item, pd.DataFrame):
        item = {None: item.index, **dict(item.items())}
    if isinstance(item, Mapping):
        return _ENTRY_BYTES + sum(map(_size_on_disk, item.values()))
    if sparse.issparse(item):
        return _ENTRY_BYTES + 16 * (item.nnz + max(item.shape))
    if isinstance(getattr(item, "dtype", None), pd.CategoricalDtype):
        return _size_on_disk(item.dtype.categories) + 4 * len(item)
    if hasattr(item, "dtype") and item.dtype.kind in "biufcS":
        return _ENTRY_BYTES + int(item.nbytes)
    return _ENTRY_BYTES + sum(map(sys.getsizeof, np.asarray(item, object).flat))


def read_h5ad(path: Path) -> anndata.AnnData:
    FILE_BYTES.check(size := path.stat().st_size, path)
    try:
        _check_declared_sizes(path, size)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* names are not unique")  # the caller says which
            return anndata.read_h5ad(path)
    except (MemoryError, TooLargeError):
        raise
    except Exception as error:  # HDF5 and anndata raise many kinds for a damaged file
        raise InputError(f"Cannot read {path} as an h5ad file: {error}.", "Copy or save it again.") from error


def _check_declared_sizes(path: Path, size: int) -> None:
    """A small compressed file can declare any size, so look before anything is read."""
    sizes = []

    def measure(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset):
            sizes.append(item.nbytes if item.shape else 0)
            MATRIX_VALUES.check(item.size or 0, f"{name} in {path}")
        elif name == "X" and "shape" in item.attrs:  # sparse, and dense once analysed
            MATRIX_VALUES.check(math.prod(map(int, item.attrs["shape"])), f"X in {path}")

    with h5py.File(path, "r") as file:
        file.visititems(measure)
    if sum(sizes) > size:  # it is compressed
        DECOMPRESSED_BYTES.check(sum(sizes), path)
