"""From the options that say what to compare, to a plan."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._support.columns import column_names
from .._support.errors import DesignError, LabelError
from .._support.levels import level_names
from .._support.messages import examples
from .._support.parameters import as_names
from .batches import MOST_CLASSES, combined_levels
from .class_plans import plan_classes, plan_crossed
from .classes import as_classes, as_number, in_natural_order
from .contrasts import entries_of, implied_design, read_contrast
from .covariates import rows_with_covariates, with_batch_codes
from .formulas import quoted, read_formula
from .outcomes import AnyDifference, Number
from .plans import Comparison, Plan, plan_number


def plan_comparisons(
    obs: pd.DataFrame,
    label: str | Sequence[str] | None = None,
    *,
    positive: Any = None,
    negative: Any = None,
    design: str | None = None,
    contrast: Any = None,
    numeric: str | Sequence[str] = (),
    covariates: str | Sequence[str] = (),
) -> Plan:
    """The options are those of `tl.differential`. Whatever is guessed or left out is said in a note."""
    labels, numbers = list(dict.fromkeys(column_names(obs, label))), column_names(obs, numeric)
    entries, sides = entries_of(obs, contrast), (as_classes(positive), as_classes(negative))
    if (labels and design is not None) or (not labels and any(sides)):
        raise DesignError(
            "A design and a contrast take the place of the label, and both were given.",
            "Leave out {label}, {positive} and {negative}, and name that column in {design}.",
        )
    if len(labels) > 2:
        raise LabelError(f"At most two labels can be crossed, not {examples(labels)}.", "Use {design}.")
    if len(labels) == 2 and (sides[0] or set(labels) & set(numbers)):
        raise LabelError(
            f"Crossing {examples(labels)} compares all their classes, so neither has cases or a slope.",
            "Name a control with {negative}, or write the question as {design} and {contrast}.",
        )
    rows = rows_with_covariates(obs, as_names(covariates), np.flatnonzero(combined_levels(obs[labels]) != ""))
    table = obs[labels].iloc[rows]
    if not labels:
        plan = _of_formula(obs.iloc[rows], design, entries, numbers)
    elif len(labels) == 2:
        plan = plan_crossed(table, sides[1])
    elif (values := as_number(table[labels[0]], labels[0] in numbers, any(sides))) is not None:
        plan = plan_number(Number(name=labels[0], column=labels[0]), np.arange(len(rows)), values, labels)
    else:
        plan = plan_classes(table[labels[0]], *sides)
    if labels and contrast is not None:
        plan = _with_contrasts(plan, table.iloc[plan.rows], entries)
    return replace(plan, rows=rows[plan.rows])


def _with_contrasts(plan: Plan, table: pd.DataFrame, entries: list[Any]) -> Plan:
    if not plan.parts:
        raise DesignError(
            f"The label {plan.columns[0]!r} gives one comparison, so a contrast would take the place of the label.",
            "Leave out {contrast}, or else {label}.",
        )
    table = table.assign(**{name: _ordered(table[name]) for name in plan.columns})
    formula = read_formula(table, "~ " + " * ".join(f"C({quoted(name)})" for name in plan.columns))
    added = [read_contrast(formula, entry).over(plan.design) for entry in entries]
    return replace(plan, parts=_distinct([*plan.parts, *added]))


def _of_formula(obs: pd.DataFrame, design: str | None, entries: list[Any], numbers: list[str]) -> Plan:
    text = implied_design(obs, entries) if design is None else design
    named = [name for name in obs.columns if str(name).casefold() in str(text).casefold()]
    obs = obs.astype(dict(with_batch_codes(obs[named], numbers).dtypes))
    formula = read_formula(obs, text)
    asked = [read_contrast(formula, entry) for entry in entries]
    compared = list(dict.fromkeys(name for each in asked for name in each.columns))
    parts = _distinct([each.over(asked[0].design) for each in asked])
    few = [each.column for each in formula.variables if len(np.unique(each.values, axis=0)) <= MOST_CLASSES]
    shown = next((name for name in (*compared, *reversed(few)) if name in few), None)
    plan = Plan(formula.rows, asked[0].design, formula.columns, compared, parts[0], formula=formula.text)
    if shown is not None:
        plan = replace(plan, classes=_ordered(obs[shown].iloc[formula.rows]), class_column=shown)
    if len(parts) == 1:
        return plan
    tested = ", ".join(part.description.removeprefix("any difference in ") for part in parts)
    outcome = AnyDifference(
        name=f"any of {len(parts)} contrasts", column=compared[0] if len(compared) == 1 else ""
    )
    joint = Comparison(outcome, np.vstack([part.weights for part in parts]), f"any difference in {tested}")
    return replace(plan, main=joint, parts=parts)


def _ordered(values: pd.Series) -> pd.Categorical:
    return pd.Categorical(level_names(values), in_natural_order(values), ordered=True)


def _distinct(parts: list[Comparison]) -> list[Comparison]:
    """Each once. "yes vs no" of two columns are two comparisons, and get their columns' names."""
    own: dict[tuple[str, str], Comparison] = {}
    for part in parts:
        own.setdefault((part.outcome.name, part.outcome.column), part)
    counts = Counter(name for name, _ in own)
    return [part.named_by_column() if counts[name] > 1 else part for (name, _), part in own.items()]
