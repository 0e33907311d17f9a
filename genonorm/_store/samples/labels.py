"""Reading the outcome, the training samples and the groups from obs."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._design.classes import class_sizes, two_classes, with_sizes
from ..._design.comparisons import plan_comparisons
from ..._design.follow_up import FollowUp, follow_up_from
from ..._design.plans import Plan
from ..._formats.tables.columns import storable_name
from ..._support.columns import column, find_column
from ..._support.errors import DesignError, InputError, LabelError, NotFoundError
from ..._support.levels import group_codes, level_names
from ..._support.messages import examples, journal, note

POOLED = "label_source"  # uns entry: the two-class "label" that pp.set_label made, and its source "column"


@dataclass(frozen=True)
class Label:
    column: str  # with two classes
    source: str  # the column that the user named, whose classes that one may pool
    positive: str
    negative: str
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
    counts = {name: class_sizes(values) for name, values in obs.items()}
    two_level = [name for name, classes in counts.items() if len(classes) == 2]
    choices = (
        f"The two-level columns are {examples(two_level, 30)}" if two_level else "No column has two levels"
    )
    described = [
        f"{name!r} has {with_sizes(classes)}"
        for name, classes in counts.items()
        if 2 <= len(classes) <= 6 and classes.most_common(2)[1][1] > 1 and max(map(len, classes)) <= 200
    ]
    return ". ".join([choices, *described[:8]])


def users_column(adata: AnnData, label: str) -> str:
    pooled = adata.uns.get(POOLED, {})
    return pooled["column"] if pooled.get("label") == label and pooled["column"] in adata.obs else label


def stated_positive(adata: AnnData, name: str, positive: Any, negative: Any = None) -> Any:
    """Where neither side is named, the data's own label has its cases in uns."""
    is_own = positive is None and negative is None and name == adata.uns.get("label")
    return adata.uns.get("positive") if is_own else positive


def read_label(adata: AnnData, label: str | None = None, positive: Any = None, train: Any = None) -> Label:
    name, rows = label_column(adata, label), training_rows(adata, train)
    if np.ndim(positive):
        raise LabelError("positive must be one class.", "To pool classes, use pp.set_label.")
    values, source = column(adata.obs, name), users_column(adata, name)
    among = "" if train is None else " among the training samples"
    if len(counts := class_sizes(values.iloc[rows])) != 2:
        raise LabelError(
            f"The label {name!r} must have two classes, but has {len(counts)}{among}: {with_sizes(counts)}.",
            "Choose another column, or pick two sides of this one with pp.set_label.",
            run_remedy="Choose another {label}.",
            column=name,
            classes=sorted(counts),
        )
    classes = two_classes(values.iloc[rows], stated_positive(adata, name, positive), among=among)
    (negative, positive), known = classes.categories, classes.notna()
    return Label(name, source, positive, negative, rows[known], classes.codes[known] == 1)


def store_label(adata: AnnData, name: str, classes: pd.Categorical) -> Label:
    """Make these two classes of a column the data's label. A column that has more stays as it is."""
    label = name
    if len(class_sizes(adata.obs[name])) > 2:
        replaceable = adata.uns.get(POOLED, {}).get("label")
        label = storable_name(f"{name}_compared", set(adata.obs.columns) - {replaceable})
        adata.obs[label], adata.uns[POOLED] = classes, {"label": label, "column": name}
    adata.uns["label"], adata.uns["positive"] = label, classes.categories[1]
    stored = read_label(adata)
    others = Counter(np.delete(level_names(adata.obs[stored.source]), stored.rows))
    parts = [f"{count:,} without a label"] if (count := others.pop("", 0)) else []
    if others:
        parts.insert(0, f"{others.total():,} of another class ({examples(others)})")
    note(
        f"Label {stored.source}: {stored.is_positive.sum():,} cases ({stored.positive}) against "
        f"{np.sum(~stored.is_positive):,} controls ({stored.negative})"
        + (f"; left out, {' and '.join(parts)}." if parts else ".")
    )
    return stored


def read_plan(adata: AnnData, label: Any, *, positive: Any, **options: Any) -> Plan:
    """`plan_comparisons`, with the data's own label where nothing else is asked."""
    if options["design"] is None and (label is not None or options["contrast"] is None):
        are_names = isinstance(label, list | tuple) and 0 < len(label) <= 3
        label = [label_column(adata, name) for name in (label if are_names else [label])]
        positive = positive if label[1:] else stated_positive(adata, label[0], positive, options["negative"])
    return plan_comparisons(adata.obs, label, positive=positive, **options)


def read_follow_up(adata: AnnData, time: str | None, event: str | None, event_value: Any = None) -> FollowUp:
    if not isinstance(time, str) or not isinstance(event, str):
        raise InputError(
            "Survival needs both a time and an event.", "Name their columns with {time} and {event}."
        )
    return follow_up_from(column(adata.obs, time), column(adata.obs, event), event_value)


def stored_follow_up(adata: AnnData, outcome: Mapping[str, Any]) -> FollowUp:
    """As a step read it, whose record has this outcome. What that step said of it is not said again."""
    with journal(silent=True):
        return read_follow_up(adata, outcome["time"], outcome["event"], outcome["event_value"])
