"""A reader's `samples` and `on`, checked before the reading, which can take minutes."""

from collections.abc import Callable

import pandas as pd
from anndata import AnnData

from .._support.errors import InputError
from ._assemble import existing_file
from ._sample_sheet import SheetLike, add_samples


def sheet_joiner(samples: SheetLike | None, on: str | None) -> Callable[[AnnData], AnnData]:
    if samples is None and on is not None:
        raise InputError("There is no sample sheet to join.", "Give one with {samples}, or leave out {on}.")
    sheet = samples if samples is None or isinstance(samples, pd.DataFrame) else existing_file(samples)

    def with_sheet(adata: AnnData) -> AnnData:
        if sheet is not None:
            add_samples(adata, sheet, on=on)
        return adata

    return with_sheet
