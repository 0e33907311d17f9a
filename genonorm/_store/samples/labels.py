"""Reading the phenotype, the training samples and the groups from obs."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._design.classes import positive_class
from ..._support.columns import column, find_column
from ..._support.errors import DesignError, LabelError, NotFoundError
from ..._support.levels import group_codes, level_names
from ..._support.messages import examples


@dataclass(frozen=True)
class Label:
    column: str
    positive: str
    rows: np.ndarray  # the labelled training samples
    is_positive: np.ndarray  # for each of those


def mask(table: pd.DataFrame, chosen: Any, option: str, where: str) -> np.ndarray:
    """The numbers of the rows picked by a boolean column's name or by a mask."""
    if chosen is None:
        return np.arange(len(table))
    values = column(table, chosen, where) if isinstance(chosen, str) else _aligned(table, chosen, option)
    if not values.dropna().isin([True, False]).all():
        raise ValueError(f"{option} must be True or False for each row of {where}, or name such a column.")
    rows = np.flatnonzero(values.isin([True]))
    if not rows.size:
        raise ValueError(f"{option} is False for every row of {where}. Choose at least one.")
    return rows


def _aligned(table: pd.DataFrame, values: Any, option: str) -> pd.Series:
    if isinstance(values, pd.Series) and values.index.is_unique and table.index.isin(values.index).all():
        return values.reindex(table.index)
    if isinstance(values, pd.Series) and not values.index.equals(pd.RangeIndex(len(values))):
        raise ValueError(
            f"{option} is a Series, so it is matched by name, but its index has repeats or lacks "
            f"{examples(table.index.difference(values.index))}. To match by position, pass its values."
        )
    if np.shape(values) != (len(table),):
        raise ValueError(
            f"{option} has shape {np.shape(values)}, but needs {len(table):,} values or a column name."
        )
    return pd.Series(np.asarray(values), index=table.index)


def training_rows(adata: AnnData, train: Any) -> np.ndarray:
    return mask(adata.obs, train, "train", "obs")


def read_groups(adata: AnnData, groups: Any, rows: np.ndarray) -> np.ndarray | None:
    """A whole number for each sample's group. A sample with a missing value is a group of its own."""
    if groups is None:
        return None
    values = column(adata.obs, groups) if isinstance(groups, str) else _aligned(adata.obs, groups, "groups")
    return group_codes(level_names(values)[rows])


def require_one_column(paired: Any) -> None:
    if paired is not None and not isinstance(paired, str):
        raise DesignError(
            f"The pairs must be named by one column, not by a {type(paired).__name__}.",
            "Give {paired} the column that says which patient each sample came from.",
        )


def label_column(adata: AnnData, label: str | None) -> str:
    name = adata.uns.get("label") if label is None else label
    if name is not None and not isinstance(name, str):
        raise LabelError(
            f"label must name an obs column, not be a {type(name).__name__}.", "Put the labels in obs."
        )
    if found := find_column(adata.obs, name):
        return found
    choices = _candidates(adata.obs)
    if name is None:
        raise LabelError(
            "No label was given.", "Pass {label}, the column with the phenotype. {choices}.", choices=choices
        )
    raise NotFoundError(f"The samples have no label column {name!r}.", "{choices}.", choices=choices)


def _candidates(obs: pd.DataFrame) -> str:
    """The columns that could be a phenotype, with their classes: at a shell, nothing else shows them."""
    counts = {name: Counter(filter(None, level_names(values))) for name, values in obs.items()}
    two_level = [name for name, classes in counts.items() if len(classes) == 2]
    choices = (
        f"The two-level columns are {examples(two_level, 30)}" if two_level else "No column has two levels"
    )
    described = [
        f"{name!r} has " + ", ".join(f"{level!r} ({size})" for level, size in classes.most_common())
        for name, classes in counts.items()
        if 2 <= len(classes) <= 6 and classes.most_common(2)[1][1] > 1 and max(map(len, classes)) <= 200
    ]
    return ". ".join([choices, *described[:8]])


def read_label(adata: AnnData, label: str | None, positive: Any, train: Any = None) -> Label:
    name = label_column(adata, label)
    if np.ndim(positive):
        raise LabelError("positive must be one class.", "To pool classes, use pp.set_label.")
    if positive is None and name == adata.uns.get("label"):
        positive = adata.uns.get("positive")

    rows = training_rows(adata, train)
    levels = level_names(column(adata.obs, name))[rows]
    rows, levels = rows[levels != ""], levels[levels != ""]
    classes, sizes = np.unique(levels, return_counts=True)
    among = "" if train is None else " among the training samples"
    if len(classes) != 2:
        found = ", ".join(f"{level!r} ({size})" for level, size in zip(classes[:10], sizes, strict=False))
        raise LabelError(
            f"The label {name!r} must have two classes, but has {len(classes)}{among}: {found or 'all missing'}"
            f"{' ...' if len(classes) > 10 else ''}.",
            "Choose another column, or pick two sides of this one with pp.set_label.",
            run_remedy="Choose another {label}.",
            column=name,
            classes=list(classes),
        )
    if sizes.min() < 2:
        lone = classes[sizes.argmin()]
        raise LabelError(
            f"The class {lone!r} of {name!r} has only one sample{among}, "
            f"{examples(adata.obs_names[rows[levels == lone]])}. Each class needs at least two."
        )
    chosen = positive_class(name, list(classes), positive)
    return Label(name, chosen, rows, levels == chosen)
