"""Categories as text, so that they match between cohorts whatever type each was read as."""

import unicodedata
from collections.abc import Collection

import numpy as np
import pandas as pd


def level_name(value: object) -> str:
    """The same for 1 and 1.0, and with or without padding. A missing value is the empty string."""
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value).strip()


def level_names(values: pd.Series) -> np.ndarray:
    if values.dtype == object:  # in which True and 1 would count as one value
        return np.array([level_name(value) for value in values], dtype=object)
    codes, distinct = values.factorize()
    return np.array([*map(level_name, distinct.astype(object)), ""], dtype=object)[codes]


def fold_case(name: object) -> str:
    """The same in any letter case, and whether an accent is one character or two."""
    return unicodedata.normalize("NFC", str(name)).casefold()


def matching(wanted: str, names: Collection[str]) -> str | None:
    """The name as it was typed, or else the only one that differs from it just in case or spacing."""
    if wanted in names:
        return wanted
    alike = [name for name in names if fold_case(name).split() == fold_case(wanted).split()]
    return alike[0] if len(alike) == 1 else None


def group_codes(names: np.ndarray) -> np.ndarray:
    """A number from 0 for each group. A sample without a group is one of its own."""
    alone = names == ""
    codes = np.empty(len(names), np.int64)
    codes[~alone], groups = pd.factorize(names[~alone])
    codes[alone] = len(groups) + np.arange(alone.sum())
    return codes
