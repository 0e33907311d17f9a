"""Fits that follow the list. They may be left out, and only speak up if the user asked for them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from anndata import AnnData

from .._store.runs import read_run, store_run
from .._support.errors import ConfoundingWarning, InputError
from .._support.messages import journal, note, warn


@contextmanager
def optional(part: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        warn(f"{part} is left out. {error.cause}")


@contextmanager
def unasked(adata: AnnData, part: str) -> Iterator[None]:
    """Keep a fit's notes and warnings for the foot of the report, since none of them bears on the list."""
    try:
        with journal(silent=True) as said:
            yield
    except InputError as error:
        note(f"{part} is left out. {error.cause}")
        return
    # The report says what an absorbing kinship means for the list, in its place.
    remarks = [
        f"{part}: {warning}" for warning in said.warnings if not isinstance(warning, ConfoundingWarning)
    ]
    run = read_run(adata)
    store_run(adata, replace(run, remarks=[*run.remarks, *remarks]))
