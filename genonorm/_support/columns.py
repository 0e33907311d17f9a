"""A table's column, by a name as people type it."""

import re

import pandas as pd

from .errors import NotFoundError
from .levels import matching
from .messages import examples
from .parameters import as_names

_OF_IDENTIFIERS = {"id", "no", "nr", "num", "number", "code", "barcode", "name", "identifier", "ch"}


def find_column(table: pd.DataFrame, name: object) -> str | None:
    """How the table spells a name that was typed in any letter case, or with a slash, which h5ad cannot store."""
    if not isinstance(name, str):
        return None
    return matching(name, table.columns) or matching(name.replace("/", "_"), table.columns)


def column(table: pd.DataFrame, name: str, where: str = "obs") -> pd.Series:
    """The column, whose `name` is the table's own spelling."""
    if (found := find_column(table, name)) is None:
        raise NotFoundError(
            f"{where} has no column {name!r}.",
            "Its columns are: {columns}.",
            columns=examples(table.columns, 30) or "none",
        )
    if isinstance(values := table[found], pd.DataFrame):
        raise ValueError(f"{where} has several columns named {name!r}. Rename or drop the others.")
    return values


def words(name: object) -> list[str]:
    """Those of a column's name, in any of the usual ways to join them."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", str(name))]


def subject_of(name: object) -> str:
    """What a column lists: "plate" for "Sample_Plate_ID", but "count" for "plate count"."""
    return next((word for word in reversed(words(name)) if word not in _OF_IDENTIFIERS), "")


def is_none(table: pd.DataFrame, option: object) -> bool:
    """Whether an option that names columns says "none", and no column is called that."""
    names = list(option) if isinstance(option, list | tuple) else [option]
    is_word = len(names) == 1 and isinstance(names[0], str) and names[0].casefold() == "none"
    return is_word and find_column(table, names[0]) is None


def column_names(table: pd.DataFrame, names: object) -> list[str]:
    """No name, one or several, as the table spells them."""
    return [str(column(table, name).name) for name in as_names(names)]
