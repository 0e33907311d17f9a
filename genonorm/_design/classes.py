"""The classes of a label: their order, and which of them the user names as cases and controls."""

import re
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from natsort import natsorted, ns

from .._support.errors import LabelError
from .._support.levels import fold_case, level_name, level_names, matching
from .._support.messages import examples

_CONTROL = re.compile(
    r"(healthy.)?(controls?|ctr?l|ctr)|healthy|normal|wt|wild.?type|un(treated|stimulated|infected)|vehicle|dmso|mock|"
    r"sham|placebo|baseline",
    re.IGNORECASE,
)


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


def with_sizes(counts: Counter[str]) -> str:
    found = ", ".join(f"{level!r} ({count})" for level, count in counts.most_common(12))
    return found + (" ..." if len(counts) > 12 else "") or "none"


def as_classes(given: Any) -> list[str]:
    several = pd.api.types.is_list_like(given)
    return [level_name(value) for value in (given if several else [given]) if value is not None]


def named_classes(name: str, counts: Counter[str], option: str, typed: list[str]) -> list[str]:
    """As the column spells them."""
    if unknown := [value for value in typed if matching(value, counts) is None]:
        raise LabelError(
            f"{unknown[0]!r} is not a class of {name!r}, which has {with_sizes(counts)}.",
            about=option,
            column=name,
            classes=list(counts),
        )
    return list(dict.fromkeys(str(matching(value, counts)) for value in typed))


def two_sides(
    name: str, counts: Counter[str], positives: list[str], negatives: list[str]
) -> tuple[list[str], list[str]]:
    cases = named_classes(name, counts, "positive", positives)
    controls = named_classes(name, counts, "negative", negatives)
    if both := [level for level in cases if level in controls]:
        raise LabelError(
            f"{examples(both)} cannot be both cases and controls.", "Check {positive} and {negative}."
        )
    # Only a single class is implied: pooling the rest would count "unknown" and typing slips as controls.
    if len(rest := [level for level in counts if level not in cases + controls]) == 1:
        cases, controls = cases or rest, controls or rest
    if not cases or not controls:
        raise LabelError(
            f"The label {name!r} has {len(counts)} classes: {with_sizes(counts)}.",
            "Name the cases with {positive} and the controls with {negative}. Each takes one class or several, "
            "and samples of any other class are left out. To test all the classes, leave out {positive}.",
            column=name,
            classes=list(counts),
        )
    return cases, controls


def require_spelled_alike(name: str, classes: list[str]) -> None:
    spellings = Counter(map(fold_case, classes))
    if alike := [level for level in classes if spellings[fold_case(level)] > 1]:
        raise LabelError(
            f"The classes of {name!r}, {examples(alike)}, differ only in case. Spell them alike."
        )


def positive_class(name: str, classes: list[str], positive: Any) -> str:
    folded = [fold_case(level) for level in classes]
    require_spelled_alike(name, classes)
    coded = folded in (["false", "true"], ["0", "1"], ["-1", "1"])
    if positive is None:
        if coded:
            return classes[1]
        raise LabelError(
            f"The label {name!r} has the classes {examples(classes)}.",
            "Name the cases with {positive}.",
            column=name,
            classes=classes,
        )
    wanted = fold_case(level_name(positive))
    if wanted in folded:
        return classes[folded.index(wanted)]
    if coded and wanted in ("true", "1", "1.0", "false", "0", "0.0"):
        return classes[wanted in ("true", "1", "1.0")]
    raise LabelError(
        f"{positive!r} is not a class of {name!r}.",
        "Use one of {choices}.",
        about="positive",
        choices=examples(classes),
        column=name,
    )
