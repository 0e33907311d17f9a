"""Tables that are safe to open in a spreadsheet."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

TABLE_ENDINGS = (".tsv", ".csv", ".txt", ".tsv.gz", ".csv.gz", ".txt.gz")

_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_FORMULA = re.compile(r"\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write the columns, not the index, separated by commas for a .csv name and otherwise by tabs."""
    safe = table.copy(deep=False)
    for position, dtype in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(position, table.iloc[:, position].astype(object).map(_inert))
        elif dtype == np.float64:  # Python writes the same digits as NumPy, and sooner
            safe.isetitem(position, table.iloc[:, position].astype(object))
    separator = "," if path.name.lower().removesuffix(".gz").endswith(".csv") else "\t"
    headings = [_inert(heading) for heading in table.columns]
    safe.to_csv(path, sep=separator, header=headings, index=False, lineterminator="\n")


def _inert(cell: object) -> object:
    """Text that stays in its cell, and that a spreadsheet shows rather than runs."""
    if not isinstance(cell, str):
        return cell
    text = _CONTROL.sub(" ", cell)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
