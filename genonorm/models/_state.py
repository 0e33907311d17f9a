"""The stored form of a fitted model: a tree of dicts, arrays and scalars, and the file that holds one.

The file is a NumPy .npz archive without pickles. Its member "header" is the tree as UTF-8 JSON, in which
each array is replaced by a one-item list that names the member holding it.
"""

import json
import os
import zipfile
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

import numpy as np
from pandas.api.types import infer_dtype

from .._support.atomic import replacing
from .._support.errors import InputError
from .._support.limits import DECOMPRESSED_BYTES, FILE_BYTES

FORMAT_VERSION = 2

State = dict[str, Any]
T = TypeVar("T")


class Schema(Generic[T]):
    """How a dataclass is saved. A stored key never changes, so a field that is renamed gives it as a keyword.

    A key that a file lacks leaves its field at the default, so a field with a default can be added.
    """

    def __init__(self, kind: type[T], /, **keys: str) -> None:
        self._kind = kind
        self._fields = {keys.get(each.name, each.name): each.name for each in fields(cast(Any, kind))}

    def dump(self, item: T) -> State:
        return {key: getattr(item, name) for key, name in self._fields.items()}

    def load(self, state: State) -> T:
        return self._kind(**{name: state[key] for key, name in self._fields.items() if key in state})

    def dump_each(self, items: Iterable[T]) -> State:
        return {str(number): self.dump(item) for number, item in enumerate(items)}

    def load_each(self, states: State) -> list[T]:
        return [self.load(states[str(number)]) for number in range(len(states))]


def plain(value: Any) -> Any:
    """A copy in the types that both h5ad and model files keep. Entries that are None are left out."""
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, str | bool | int | float):
        return value
    array = np.array(value)
    if array.ndim == 0:
        return array.item()
    if array.dtype.kind in "OUT" and infer_dtype(array.ravel(), skipna=False) != "string":
        array = array.astype(str)
    return array.astype(object, copy=False) if array.dtype.kind in "OUT" else array


def check_format(state: State, source: str) -> None:
    if state["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{source} has format version {state['format_version']}, from genonorm {state.get('version')}, "
            f"and this release reads up to version {FORMAT_VERSION}. Upgrade genonorm to open it."
        )


def write_state(state: State, path: str | os.PathLike[str]) -> None:
    arrays: dict[str, Any] = {}

    def set_aside(array: np.ndarray) -> list[str]:
        name = f"array{len(arrays)}"
        arrays[name] = array.astype(str) if array.dtype == object else array
        return [name]

    header = json.dumps(state, default=set_aside).encode()
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, header=np.frombuffer(header, np.uint8), **arrays)


def read_state(path: str | os.PathLike[str]) -> State:
    FILE_BYTES.check(Path(path).stat().st_size, path)
    with Path(path).open("rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            size = sum(member.file_size for member in archive.infolist())
            state = _read_tree(archive) if size <= DECOMPRESSED_BYTES.value else {}
        except Exception as error:  # damage surfaces as a dozen types, from zipfile, zlib, NumPy and json
            raise InputError(
                f"{path} is not a genonorm model file, or is damaged ({error}). Write it again with model.save()."
            ) from error
    DECOMPRESSED_BYTES.check(size, path)
    return state


def _read_tree(archive: zipfile.ZipFile) -> State:
    def array(name: str) -> np.ndarray:
        with archive.open(f"{name}.npy") as member:
            values = np.lib.format.read_array(member, allow_pickle=False)
            if member.read(1):  # zipfile tests the checksum only at a member's end
                raise ValueError(f"{name} is longer than it declares")
        return values.astype(object) if values.dtype.kind == "U" else values

    def fill(node: State) -> State:
        return {key: array(item[0]) if isinstance(item, list) else item for key, item in node.items()}

    return dict(json.loads(array("header").tobytes(), object_hook=fill))
