"""The comparisons between the classes of one label, or of two that are crossed."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pandas as pd
from scipy.linalg import null_space

from .._support.errors import LabelError
from .._support.levels import level_names, matching
from .._support.messages import examples, note
from .classes import class_sizes, in_natural_order, named_classes, pooled, require_told_apart, two_classes
from .outcomes import AnyDifference, Outcome, TwoClasses
from .plans import Comparison, Plan

_MOST_IN_PAIRS, _MOST_CLASSES = 6, 60
_CODE = re.compile(r"-*[\d.]*\d[\d.]*|true|false|yes|no", re.IGNORECASE)  # alone, it would not say what it is


def plan_classes(values: pd.Series, positives: list[str], negatives: list[str]) -> Plan:
    name, counts = str(values.name), class_sizes(values)
    if len(counts) > 2 and not (positives and negatives):
        values = values.where(
            _has_replicates(values, [matching(each, counts) for each in positives + negatives])
        )
    order = in_natural_order(values)
    if len(counts) > 2 == len(order) and not negatives:
        positives = positives or order[1:]
    controls = named_classes(name, class_sizes(values), "negative", negatives)
    others = [[level] for level in order if level not in controls]
    if positives or len(order) < 3 or len(others) < 2:
        classes = two_classes(values, positives, negatives)
    else:
        classes = pooled(values, [controls, *others] if controls else others)
    titles = list(classes.categories)
    cells = dict(zip(titles, titles, strict=True))
    return _of_cells(classes, [name], list(_between(name, cells, titles, titles[0] if controls else "")))


def plan_crossed(table: pd.DataFrame, negatives: list[str]) -> Plan:
    labels = [str(name) for name in table.columns]
    first, second = (level_names(table[name]) for name in labels)
    are_alike = not set(first).isdisjoint(second)  # as "low" and "high" may be in both

    def titled(name: str, level: str) -> str:
        return f"{name} {level}" if are_alike or _CODE.fullmatch(level) else level

    title_of = {cell: " & ".join(map(titled, labels, cell)) for cell in zip(first, second, strict=True)}
    joined = pd.Series([title_of[cell] for cell in zip(first, second, strict=True)], table.index)
    kept = _has_replicates(joined.rename(" by ".join(labels)))
    negatives = named_classes(
        " or ".join(labels), Counter([*first[kept], *second[kept]]), "negative", negatives
    )
    orders, present = [in_natural_order(table[name][kept]) for name in labels], set(joined[kept])
    cells = {cell: title_of[cell] for cell in product(orders[0], orders[1]) if title_of.get(cell) in present}
    titles, parts = list(cells.values()), list[Comparison]()
    require_told_apart(labels, titles)
    for own, other in ((0, 1), (1, 0)):
        control = next(filter(None, (matching(each, orders[own]) for each in negatives)), "")
        for level in orders[other]:
            within = {cell[own]: title for cell, title in cells.items() if cell[other] == level}
            found = _between(labels[own], within, titles, control, titled(labels[other], level))
            parts += [part.named_by_column() if are_alike else part for part in found]
    if not parts:
        raise LabelError(
            f"No two classes differ in only one of {examples(labels)}: each tells the same as the other.",
            "Give {label} one of them.",
        )
    additive = [[float(cell[k] == level) for cell in cells] for k in (0, 1) for level in orders[k]]
    if len(weights := null_space(additive).T):
        parts.append(_interaction(labels, titles, weights))
    return _of_cells(pd.Categorical(joined.where(kept), titles), labels, parts)


def _interaction(labels: list[str], cells: list[str], weights: np.ndarray) -> Comparison:
    name = f"interaction of {labels[0]} and {labels[1]}"
    if len(weights) > 1 or len(used := np.flatnonzero(np.abs(weights[0]) > 1e-8)) != 4:
        return Comparison(AnyDifference(name=name), weights, f"any {name}")
    a, b, c, d = (f"[{cells[number]}]" for number in used)
    return Comparison(Outcome(name=name), weights / weights[0, used[-1]], f"({d} - {c}) - ({b} - {a})")


def _has_replicates(values: pd.Series, spared: Collection[str | None] = ()) -> np.ndarray:
    counts = Counter(names := level_names(values))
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


def _between(
    name: str, cells: dict[str, str], titles: list[str], control: str, within: str = ""
) -> Iterator[Comparison]:
    """`cells` has, for each level of the column `name`, its class among the plan's `titles`."""
    means = {level: np.eye(len(titles))[titles.index(title)] for level, title in cells.items()}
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
        sides = (cells[negative], cells[positive]) if within and negative else None
        yield Comparison(outcome, (means[positive] - rest)[None], description, sides)


def _of_cells(classes: pd.Categorical, labels: list[str], parts: list[Comparison]) -> Plan:
    rows, cells = np.flatnonzero(classes.notna()), np.eye(len(classes.categories))
    classes, only = classes[rows], labels[0] if len(labels) == 1 else ""
    plan = Plan(rows, cells[classes.codes], labels, labels, parts[0], (), classes, only or None)
    if len(cells) == 2:
        return plan
    require_told_apart(labels, [part.outcome.name for part in parts])
    name = f"any difference in {' by '.join(labels)}"
    joint = Comparison(AnyDifference(name=name, column=only), cells[1:] - cells[0], name)
    return replace(plan, main=joint, parts=parts)
