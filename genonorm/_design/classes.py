"""What a label holds: a number, or classes, with their order and those that are the cases and the controls."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from natsort import natsorted, ns

from .._support.errors import LabelError
from .._support.levels import fold_case, level_name, level_names, matching
from .._support.messages import examples, note
from .batches import MOST_CLASSES
from .covariates import are_few_whole_numbers

_CONTROL = re.compile(
    r"(healthy.)?(controls?|ctr?l|ctr)|healthy|normal|wt|wild.?type|un(treated|stimulated|infected)|vehicle|dmso|mock|"
    r"sham|placebo|baseline",
    re.IGNORECASE,
)
_TRUTHS = {"false": 0, "0": 0, "0.0": 0, "true": 1, "1": 1, "1.0": 1}


def in_natural_order(values: pd.Series) -> list[str]:
    """A control comes first, 6 before 12, and "day 2" before "day 10". Ordered categories keep their own order."""
    present = set(level_names(values)) - {""}
    if isinstance(values.dtype, pd.CategoricalDtype) and values.dtype.ordered:
        return [name for name in dict.fromkeys(map(level_name, values.dtype.categories)) if name in present]
    are_numbers = not np.isnan(pd.to_numeric(list(present), errors="coerce")).any()
    ordered = natsorted(
        sorted(present), alg=(ns.REAL if are_numbers else ns.FLOAT | ns.NOEXP) | ns.IGNORECASE
    )
    return sorted(ordered, key=lambda name: not _CONTROL.fullmatch(name))


def as_categories(levels: Iterable[str]) -> pd.Categorical:
    """For a column of obs, in which an empty level is missing."""
    return pd.Categorical([level or None for level in levels])


def class_sizes(values: pd.Series) -> Counter[str]:
    return Counter(filter(None, level_names(values)))


def with_sizes(counts: Counter[str]) -> str:
    found = ", ".join(f"{level!r} ({count})" for level, count in counts.most_common(12))
    return found + (" ..." if len(counts) > 12 else "") or "all missing"


def named_classes(name: str, counts: Counter[str], option: str, given: Any) -> list[str]:
    """No class, one or several, as the column spells them. In a coded column, True and 1 stand for each other."""
    typed = as_classes(given)
    if codes := _codes(counts):
        typed = [codes[_TRUTHS[value.lower()]] if value.lower() in _TRUTHS else value for value in typed]
    if unknown := [value for value in typed if matching(value, counts) is None]:
        cause = f"{unknown[0]!r} is not a class of {name!r}, which has {with_sizes(counts)}."
        raise LabelError(cause, about=option, column=name, classes=list(counts))
    return list(dict.fromkeys(str(matching(value, counts)) for value in typed))


def as_classes(given: Any) -> list[str]:
    several = pd.api.types.is_list_like(given)
    return [level_name(value) for value in (given if several else [given]) if value is not None]


def _codes(counts: Counter[str]) -> list[str]:
    """The controls and the cases, of a column that needs no one to name them."""
    levels = sorted(counts, key=fold_case)
    return levels if [*map(fold_case, levels)] in (["false", "true"], ["0", "1"], ["-1", "1"]) else []


def two_classes(values: pd.Series, positive: Any, negative: Any = None, among: str = "") -> pd.Categorical:
    """The controls and then the cases, each of which may pool several classes. Other samples have no class."""
    name, counts = str(values.name), class_sizes(values)
    facts: dict[str, Any] = {"column": name, "classes": sorted(counts)}
    if len(counts) < 2:
        cause = (
            f"The label {name!r} must have two classes or more, but has {len(counts)}: {with_sizes(counts)}."
        )
        raise LabelError(cause, "Choose another {label}.", **facts)
    controls = named_classes(name, counts, "negative", negative)
    cases = named_classes(name, counts, "positive", positive) or ([] if controls else _codes(counts)[1:])
    if both := [level for level in cases if level in controls]:
        cause = f"{examples(both)} cannot be both cases and controls."
        raise LabelError(cause, "Check {positive} and {negative}.")
    # Only a single class is implied: pooling the rest would count "unknown" and typing slips as controls.
    if len(rest := [level for level in counts if level not in cases + controls]) == 1:
        cases, controls = cases or rest, controls or rest
    if cases and controls:
        return pooled(values, [controls, cases], among)
    if len(counts) == 2:
        cause = f"The label {name!r} has the classes {examples(sorted(counts))}."
        raise LabelError(cause, "Name the cases with {positive}.", **facts)
    raise LabelError(
        f"The label {name!r} has {len(counts)} classes: {with_sizes(counts)}.",
        "Name the cases with {positive} and the controls with {negative}. Each takes one class or several, "
        "and samples of any other class are left out. To test all the classes, leave out {positive}.",
        **facts,
    )


def pooled(values: pd.Series, pools: list[list[str]], among: str = "") -> pd.Categorical:
    """A class for each pool of the column's own. `among` says in a message which samples these are."""
    name, titles = str(values.name), [" or ".join(pool) for pool in pools]
    require_told_apart([name], titles)
    spellings = Counter(map(fold_case, titles))
    if alike := [title for title in titles if spellings[fold_case(title)] > 1]:
        raise LabelError(
            f"The classes of {name!r}, {examples(alike)}, differ only in case. Spell them alike."
        )
    title_of = {level: title for title, pool in zip(titles, pools, strict=True) for level in pool}
    classes = pd.Categorical([title_of.get(level) for level in level_names(values)], titles)
    if (sizes := classes.value_counts()).min() < 2:
        raise LabelError(
            f"The class {sizes.idxmin()!r} of {name!r} has only one sample{among}, "
            f"{examples(values.index[classes == sizes.idxmin()])}. Each class needs at least two."
        )
    return classes


def require_told_apart(labels: list[str], names: list[str]) -> None:
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise LabelError(
            f"With the classes of {examples(labels)}, the name {twice[0]!r} would stand for two things.",
            "Rename the class that has 'or', '&' or 'vs' in it.",
        )


def as_number(values: pd.Series, is_named: bool, has_sides: bool) -> np.ndarray | None:
    """`None` if the label holds classes."""
    names, name = level_names(values), values.name
    numbers = np.asarray(pd.to_numeric(names, errors="coerce"), float)
    words, count = set(names[~np.isfinite(numbers)]), len(set(names))
    if is_named and has_sides:
        raise LabelError(
            f"{name!r} is a number, which has no classes.", "Leave out {positive} and {negative}."
        )
    if words and (is_named or (count - len(words) > max(MOST_CLASSES, 2 * len(words)) and not has_sides)):
        raise LabelError(
            f"The label {name!r} holds {examples(sorted(words))} among numbers.",
            "Correct those cells, or leave them empty.",
        )
    if words or has_sides or count < (2 if is_named else 3):
        return None
    if not is_named and are_few_whole_numbers(pd.Series(numbers)):
        cause = f"{name!r} holds {count} whole numbers, which are compared as classes."
        note(cause, "For a slope, pass {numeric:{column}}.", column=name)
        return None
    if not is_named and count <= min(len(names) / 2, MOST_CLASSES):
        if isinstance(values.dtype, pd.CategoricalDtype):
            return None
        note(
            f"{name!r} holds {count} different numbers, and is fitted as a straight line.",
            'To compare them as classes, convert it: adata.obs[{column!r}].astype("category").',
            run_remedy="To compare them as classes, pass {categorical:{column}}.",
            column=name,
        )
    return numbers
