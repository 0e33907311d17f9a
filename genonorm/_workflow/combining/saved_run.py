"""A saved run, of which only the parts that are asked for are read from its file."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.io import read_elem

from ..._support.errors import Explained, InputError
from ..._support.limits import MATRIX_VALUES

_OF_VAR = ("symbol", "symbol_given", "original_name")
_ROWS = 64


class Entries(Mapping[str, Any]):
    """A group of an h5ad file, whose entries are each read on first use."""

    def __init__(self, group: h5py.Group) -> None:
        self._group, self._names = group, list(group)
        self._read: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self._read:
            self._read[name] = _entry(self._group[name])
        return self._read[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def _entry(item: h5py.Group | h5py.Dataset) -> Any:
    if isinstance(item, h5py.Group):
        return Entries(item) if item.attrs.get("encoding-type") == "dict" else read_elem(item)
    MATRIX_VALUES.check(item.size or 0, item.name)
    return (item.asstr() if item.dtype.kind == "O" else item)[()]


@contextmanager
def opened(file: Path) -> Iterator[h5py.File]:
    try:
        with h5py.File(file, "r") as handle:
            yield handle
    except (Explained, MemoryError):
        raise
    except (OSError, KeyError, RuntimeError) as error:  # as HDF5 reports a damaged file
        raise InputError(f"Cannot read {file} as a saved run: {error}.", "Copy or save it again.") from error


def outline(handle: h5py.File) -> AnnData:
    """The samples, the genes' names and the records, without any matrix or gene table."""
    var = Entries(handle["var"])
    names = pd.Index(var[handle["var"].attrs["_index"]])
    with warnings.catch_warnings(action="ignore"):  # of names that repeat, of which the run has spoken
        return AnnData(
            obs=read_elem(handle["obs"]),
            var=pd.DataFrame({name: var[name] for name in _OF_VAR if name in var}, names),
            uns=dict(Entries(handle["uns"])),
        )


def add_gene_table(adata: AnnData, handle: h5py.File, key: str) -> None:
    group = handle["varm"][key]
    columns = {name: _entry(group[name]) for name in group.attrs["column-order"]}
    adata.varm[key] = pd.DataFrame(columns, adata.var_names)


def read_columns(file: Path, layer: str | None, places: np.ndarray) -> Any:
    """Of that layer, or of X if it was removed to save room. `None` if there is neither."""
    with opened(file) as handle:
        item = handle.get("X" if layer is None else f"layers/{layer}", handle.get("X"))
        if not isinstance(item, h5py.Dataset):
            return None if item is None else read_elem(item)[:, places]
        return np.vstack([item[start : start + _ROWS][:, places] for start in range(0, len(item), _ROWS)])
