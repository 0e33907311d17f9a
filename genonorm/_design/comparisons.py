"""What a label or a formula asks: the samples, the outcome and every comparison, before any gene is read."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import null_space

from .._support.columns import column
from .._support.errors import DesignError, LabelError
from .._support.levels import level_names, matching
from .._support.messages import examples, note
from .._support.parameters import as_names
from .classes import (
    as_classes,
    in_natural_order,
    named_classes,
    positive_class,
    require_spelled_alike,
    two_sides,
    with_sizes,
)
from .contrasts import Contrast, entries_of, implied_design, read_contrast
from .covariates import are_few_whole_numbers, rows_with_covariates, with_batch_codes
from .formulas import quoted, read_formula
from .outcomes import AnyDifference, Number, Outcome, TwoClasses

_MOST_IN_PAIRS, _MOST_DRAWN, _MOST_CLASSES = 6, 12, 60
_NEGLIGIBLE = 1e-8


@dataclass(frozen=True)
class Comparison:
    outcome: Outcome
    weights: np.ndarray  # rows over the columns of the plan's design, each 0 under the null
    description: str


@dataclass(frozen=True)
class Plan:
    """`design` and `classes` have an entry for each of `rows`."""

    rows: np.ndarray
    design: np.ndarray
    columns: list[str]  # of obs, that the design is made of
    compared: list[str]  # those of them that are tested
    main: Comparison  # with `parts`, the test of all of them at once
    parts: Sequence[Comparison] = ()
    classes: pd.Categorical | None = None  # in their natural order
    class_column: str | None = None
    formula: str | None = None

    @property
    def outcome(self) -> Outcome:
        return self.main.outcome

    @property
    def comparisons(self) -> list[Comparison]:
        return list(self.parts) or [self.main]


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
    labels = list(dict.fromkeys(str(column(obs, name).name) for name in as_names(label)))
    numbers, entries = [str(column(obs, name).name) for name in as_names(numeric)], entries_of(obs, contrast)
    if (design is not None or not labels) and (labels or positive is not None or negative is not None):
        raise DesignError(
            "A design and a contrast take the place of the label, and both were given.",
            "Leave out {label}, {positive} and {negative}, and name that column in {design}.",
        )
    if not labels:
        rows = rows_with_covariates(obs, as_names(covariates), np.arange(len(obs)))
        plan = _of_formula(obs.iloc[rows], design, entries, numbers)
        return replace(plan, rows=rows[plan.rows])
    if len(labels) > 2:
        raise LabelError(f"At most two labels can be crossed, not {examples(labels)}.", "Use {design}.")
    labelled = np.all([level_names(obs[name]) != "" for name in labels], axis=0)
    rows = rows_with_covariates(obs, as_names(covariates), np.flatnonzero(labelled))
    table, sides = obs[labels].iloc[rows], (as_classes(positive), as_classes(negative))
    if len(labels) == 2:
        plan = _of_crossed(table, *sides, numbers)
    elif (values := as_number(table[labels[0]], labels[0] in numbers, any(sides))) is not None:
        plan = plan_number(Number(name=labels[0], column=labels[0]), np.arange(len(rows)), values, labels)
    else:
        plan = _of_classes(table[labels[0]], *sides)
    if contrast is not None:
        plan = _with_contrasts(plan, table.iloc[plan.rows], entries)
    return replace(plan, rows=rows[plan.rows])


def plan_number(outcome: Outcome, rows: np.ndarray, values: np.ndarray, columns: list[str]) -> Plan:
    """The slope on a number for each of `rows`, which was read from these columns of obs."""
    slope = Comparison(outcome, np.array([[0.0, 1.0]]), f"the change per unit of {outcome.name}")
    return Plan(rows, np.column_stack([np.ones(len(rows)), values - values.mean()]), columns, columns, slope)


def as_number(values: pd.Series, is_named: bool, has_sides: bool) -> np.ndarray | None:
    """`None` if the label holds classes."""
    names, name = level_names(values), values.name
    numbers = np.asarray(pd.to_numeric(names, errors="coerce"), float)
    words, count = set(names[~np.isfinite(numbers)]), len(set(names))
    if is_named and has_sides:
        raise LabelError(
            f"{name!r} is a number, which has no classes.", "Leave out {positive} and {negative}."
        )
    if words and (is_named or (count - len(words) > max(_MOST_DRAWN, 2 * len(words)) and not has_sides)):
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
    if not is_named and count <= min(len(names) / 2, _MOST_DRAWN):
        if isinstance(values.dtype, pd.CategoricalDtype):
            return None
        note(
            f"{name!r} holds {count} different numbers, and is fitted as a straight line.",
            'To compare them as classes, convert it: adata.obs[{column!r}].astype("category").',
            run_remedy="To compare them as classes, pass {categorical:{column}}.",
            column=name,
        )
    return numbers


def _of_classes(values: pd.Series, positives: list[str], negatives: list[str]) -> Plan:
    name, names = str(values.name), level_names(values)
    counts = Counter(names)
    if len(counts) > 2 and not (positives and negatives):
        lone = ~_has_replicates(
            values, names, spared=[matching(each, counts) for each in positives + negatives]
        )
        names, is_left = np.where(lone, "", names), bool(lone.any())
    else:
        is_left = False
    counts, order = Counter(filter(None, names)), in_natural_order(values[names != ""])
    if len(counts) < 2:
        raise LabelError(
            f"The label {name!r} must have two classes or more, but has {len(counts)}: {with_sizes(counts)}.",
            "Choose another {label}.",
        )
    if len(counts) == 2 and not negatives and len(positives) < 2:
        chosen = (
            matching(positives[0], counts) or positives[0] if positives else order[1] if is_left else None
        )
        positives = [positive_class(name, sorted(order), chosen)]
    controls = named_classes(name, counts, "negative", negatives)
    if positives or len(counts) - len(controls) < 2:
        cases, controls = two_sides(name, counts, positives, negatives)
        pools = [controls, cases]
    else:
        require_spelled_alike(name, order)
        pools = [controls] * bool(controls) + [[level] for level in order if level not in controls]
    _require_told_apart([name], [" or ".join(pool) for pool in pools])
    pooled = {level: " or ".join(pool) for pool in pools for level in pool}
    rows = np.flatnonzero([level in pooled for level in names])
    classes = pd.Categorical(
        [pooled[level] for level in names[rows]], [*dict.fromkeys(pooled.values())], True
    )
    if (sizes := classes.value_counts()).min() < 2:
        raise LabelError(
            f"The class {sizes.idxmin()!r} of {name!r} has only one sample, "
            f"{examples(values.index[rows[classes == sizes.idxmin()]])}. Each class needs at least two."
        )
    levels = list(classes.categories)
    parts = list(
        _between(name, dict(zip(levels, np.eye(len(levels)), strict=True)), levels[0] * bool(controls))
    )
    return _of_cells(rows, classes, [name], parts)


def _of_crossed(table: pd.DataFrame, positives: list[str], negatives: list[str], numbers: list[str]) -> Plan:
    labels = [str(name) for name in table.columns]
    if positives or set(labels) & set(numbers):
        raise LabelError(
            f"Crossing {examples(labels)} compares all their classes, so neither has cases or a slope.",
            "Name a control with {negative}, or write the question as {design} and {contrast}.",
        )
    names = np.column_stack([level_names(table[name]) for name in labels])
    are_alike = not set(names[:, 0]).isdisjoint(names[:, 1])  # as "low" and "high" may be in both
    titled = partial(_with_column, always=are_alike)
    joined = np.array([" & ".join(map(titled, labels, pair)) for pair in names], object)
    rows = np.flatnonzero(_has_replicates(pd.Series(joined, table.index, name=" by ".join(labels)), joined))
    orders = [in_natural_order(table[name].iloc[rows]) for name in labels]
    present = set(map(tuple, names[rows]))
    named_classes(" or ".join(labels), Counter(names[rows].ravel()), "negative", negatives)
    cells = [(first, second) for first in orders[0] for second in orders[1] if (first, second) in present]
    parts: list[Comparison] = []
    for own, other in ((0, 1), (1, 0)):
        control = next(filter(None, (matching(each, orders[own]) for each in negatives)), "")
        for level in orders[other]:
            means = {
                c[own]: row for c, row in zip(cells, np.eye(len(cells)), strict=True) if c[other] == level
            }
            found = _between(labels[own], means, control, titled(labels[other], level))
            parts += map(_named_by_column, found) if are_alike else found
    if not parts:
        raise LabelError(
            f"No two classes differ in only one of {examples(labels)}: each tells the same as the other.",
            "Give {label} one of them.",
        )
    _require_told_apart(labels, titles := [" & ".join(map(titled, labels, cell)) for cell in cells])
    additive = np.hstack([np.array(cells, object)[:, [k]] == np.array(orders[k], object) for k in (0, 1)])
    if len(weights := null_space(1.0 * additive.T).T):
        parts.append(_interaction(labels, titles, weights))
    return _of_cells(rows, pd.Categorical(joined[rows], titles, True), labels, parts)


def _with_column(name: str, level: str, *, always: bool) -> str:
    """A bare number, True or yes would not say what it is."""
    is_code = level.replace(".", "").lstrip("-").isdigit() or level.casefold() in (
        "true",
        "false",
        "yes",
        "no",
    )
    return f"{name} {level}" if always or is_code else level


def _named_by_column(part: Comparison) -> Comparison:
    return replace(
        part, outcome=replace(part.outcome, name=f"{part.outcome.column} {part.outcome.name}".strip())
    )


def _require_told_apart(labels: list[str], names: list[str]) -> None:
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise LabelError(
            f"With the classes of {examples(labels)}, the name {twice[0]!r} would stand for two things.",
            "Rename the class that has 'or', '&' or 'vs' in it.",
        )


def _interaction(labels: list[str], cells: list[str], weights: np.ndarray) -> Comparison:
    name = f"interaction of {labels[0]} and {labels[1]}"
    if len(weights) > 1 or len(used := np.flatnonzero(np.abs(weights[0]) > _NEGLIGIBLE)) != 4:
        return Comparison(AnyDifference(name=name), weights, f"any {name}")
    a, b, c, d = (f"[{cells[number]}]" for number in used)
    return Comparison(Outcome(name=name), weights / weights[0, used[-1]], f"({d} - {c}) - ({b} - {a})")


def _has_replicates(values: pd.Series, names: np.ndarray, spared: Collection[str | None] = ()) -> np.ndarray:
    counts = Counter(names)
    lone = np.array([counts[name] == 1 and name not in spared for name in names])
    if lone.mean() > 0.5:
        raise LabelError(
            f"The label {values.name!r} has a value of its own for {lone.sum():,} of the {len(lone):,} samples, "
            f"such as {examples(names[lone], 3)}, so it names samples and not classes.",
            "Give {label} a column whose classes each have at least two samples.",
        )
    if lone.any():
        note(
            f"The class(es) {examples(names[lone], 20)} of {values.name!r} have only one sample, and are left out: "
            f"{examples(values.index[lone], 20)}."
        )
    if (count := len(counts) - lone.sum()) > _MOST_CLASSES:
        raise LabelError(
            f"The label {values.name!r} has {count:,} classes, and at most {_MOST_CLASSES} can be compared.",
            "If it names the patient, pass it as {groups}. For a few of its classes, use {positive} and {negative}.",
        )
    return ~lone


def _between(name: str, means: dict[str, np.ndarray], control: str, within: str = "") -> Iterator[Comparison]:
    """`means` gives each class as a row over the design."""
    if control in means:
        pairs = [(control, level) for level in means if level != control]
    elif len(means) <= _MOST_IN_PAIRS:
        pairs = list(combinations(means, 2))
    else:
        pairs = [("", level) for level in means]
    for negative, positive in pairs:
        rest = means[negative] if negative else (sum(means.values()) - means[positive]) / (len(means) - 1)
        outcome = TwoClasses.of(name, positive, negative or "the rest", within)
        description = f"{positive} against {outcome.negative}" + (f" in {within}" if within else "")
        yield Comparison(outcome, (means[positive] - rest)[None], description)


def _of_cells(rows: np.ndarray, classes: pd.Categorical, labels: list[str], parts: list[Comparison]) -> Plan:
    cells, only = np.eye(len(classes.categories)), labels[0] if len(labels) == 1 else ""
    plan = Plan(
        rows, cells[classes.codes], labels, labels, parts[0], classes=classes, class_column=only or None
    )
    if len(cells) == 2:
        return plan
    _require_told_apart(labels, [part.outcome.name for part in parts])
    name = f"any difference in {' by '.join(labels)}"
    joint = Comparison(AnyDifference(name=name, column=only), cells[1:] - cells[0], name)
    return replace(plan, main=joint, parts=parts)


def _with_contrasts(plan: Plan, table: pd.DataFrame, entries: list[Any]) -> Plan:
    if not plan.parts:
        raise DesignError(
            f"The label {plan.columns[0]!r} gives one comparison, so a contrast would take the place of the label.",
            "Leave out {contrast}, or else {label}.",
        )
    table = table.assign(**{name: _ordered(table[name]) for name in plan.columns})
    formula = read_formula(table, "~ " + " * ".join(f"C({quoted(name)})" for name in plan.columns))
    added = [_in_terms_of(plan.design, read_contrast(formula, entry)) for entry in entries]
    return replace(plan, parts=_distinct([*plan.parts, *added]))


def _of_formula(obs: pd.DataFrame, design: str | None, entries: list[Any], numbers: list[str]) -> Plan:
    text = implied_design(obs, entries) if design is None else design
    named = [name for name in obs.columns if str(name).casefold() in str(text).casefold()]
    obs = obs.astype(dict(with_batch_codes(obs[named], numbers).dtypes))
    formula = read_formula(obs, text)
    asked = [read_contrast(formula, entry) for entry in entries]
    compared = list(dict.fromkeys(name for each in asked for name in each.columns))
    parts = _distinct([_in_terms_of(asked[0].design, each) for each in asked])
    few = [each.column for each in formula.variables if len(np.unique(each.values, axis=0)) <= _MOST_DRAWN]
    shown = next((name for name in (*compared, *reversed(few)) if name in few), None)
    plan = Plan(formula.rows, asked[0].design, formula.columns, compared, parts[0], formula=formula.text)
    if shown is not None:
        plan = replace(plan, classes=_ordered(obs[shown].iloc[formula.rows]), class_column=shown)
    if len(parts) == 1:
        return plan
    description = f"any difference in {', '.join(part.description for part in parts)}"
    outcome = AnyDifference(
        name=f"any of {len(parts)} contrasts", column=compared[0] if len(compared) == 1 else ""
    )
    joint = Comparison(outcome, np.vstack([part.weights for part in parts]), description)
    return replace(plan, main=joint, parts=parts)


def _ordered(values: pd.Series) -> pd.Categorical:
    return pd.Categorical(level_names(values), in_natural_order(values), ordered=True)


def _in_terms_of(design: np.ndarray, asked: Contrast) -> Comparison:
    """The same contrast, over other columns that give the same fit."""
    if np.array_equal(design, asked.design):
        return Comparison(asked.outcome, asked.rows, asked.description)
    on_samples = asked.rows @ np.linalg.pinv(asked.design, rcond=_NEGLIGIBLE)
    if not np.allclose(
        on_samples @ design @ np.linalg.pinv(design, rcond=_NEGLIGIBLE) @ asked.design, asked.rows
    ):
        raise DesignError(
            f"The contrast ({asked.description}) cannot be estimated: a class that it needs has no sample, or is "
            "pooled with another.",
            "Compare within one level, as in 'a[x]:b[y] - a[w]:b[y]'.",
        )
    return Comparison(asked.outcome, on_samples @ design, asked.description)


def _distinct(parts: list[Comparison]) -> list[Comparison]:
    """Each once. "yes vs no" of two columns are two comparisons, and get their columns' names."""
    own: dict[tuple[str, str], Comparison] = {}
    for part in parts:
        own.setdefault((part.outcome.name, part.outcome.column), part)
    counts = Counter(name for name, _ in own)
    return [_named_by_column(part) if counts[name] > 1 else part for (name, _), part in own.items()]
