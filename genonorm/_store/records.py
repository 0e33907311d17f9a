"""The record that each step leaves in ``uns[key]``: what it read, how it was set and what it learned."""

from collections.abc import Mapping, Sequence
from typing import Any

from anndata import AnnData

from .._support.errors import NotFoundError
from .._support.messages import examples
from .._version import __version__
from ..models._state import FORMAT_VERSION, plain
from .upgrade import upgraded_record

STEP = "step"

Record = dict[str, Any]


def describe(layer: str | None) -> str:
    return "X" if layer is None else f"layer {layer!r}"


def new_record(step: str, **entries: Any) -> Record:
    """Entries that are None are left out, so a record without "layer" was made from X."""
    return dict(plain({STEP: step, "format_version": FORMAT_VERSION, "version": __version__} | entries))


def is_record(entry: object) -> bool:
    return isinstance(entry, Mapping) and {STEP, "format_version", "slot"} <= entry.keys()


def find_record(adata: AnnData, key: str | None, slot: str | None = None) -> Record | None:
    entry: Any = adata.uns.get(key)
    if not is_record(entry):
        return None
    record = upgraded_record(adata, key, entry)
    return record if slot in (None, record["slot"]) else None


def read_record(adata: AnnData, key: str, *steps: str) -> Record:
    """The record under `key`, which one of `steps` must have left."""
    record = find_record(adata, key)
    if record is not None and record[STEP] in steps:
        return record
    others = [name for name, entry in adata.uns.items() if is_record(entry) and entry[STEP] in steps]
    raise no_result(key, steps, others)


def no_result(key: str, steps: Sequence[str], others: Sequence[str]) -> NotFoundError:
    remedy = "Run {steps} first" + (", or use the key {keys}." if others else ".")
    return NotFoundError(
        f"There is no result under {key!r}.", remedy, steps=" or ".join(steps), keys=examples(others)
    )
