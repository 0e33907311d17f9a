"""What is asked of a formula: a difference of means, a slope, an interaction, or several at once.

``group[B]`` is the model's mean for B, averaged evenly over the levels of other columns and at the mean of other
numbers. So a contrast means the same with or without an intercept, and whichever level is the baseline.
"""

import ast
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from .._support.columns import find_column
from .._support.errors import DesignError
from .._support.levels import level_name, level_names, matching
from .._support.messages import examples, note
from .formulas import Formula, Variable, longest_name, quoted, with_stand_ins
from .outcomes import AnyDifference, Number, Outcome, TwoClasses
from .plans import Comparison

# A product fixes some variables, each at a level's number or, as None, to its slope. A row is a weighted sum of
# products, in which a plain number is the product that fixes nothing.
Product = dict[int, int | None]
Row = list[tuple[float, Product]]

_SYMBOL = re.compile(r"[-+*/(),:]|(?:\d+\.?\d*|\.\d+)(?![\w.])")


@dataclass(frozen=True, kw_only=True)
class Contrast(Comparison):
    design: np.ndarray  # whose columns the weights are for
    columns: list[str]  # of obs, that it compares

    def over(self, design: np.ndarray) -> Comparison:
        """The same comparison, over other columns that give the same fit."""
        if np.array_equal(design, self.design):
            return self
        weights = self.weights @ np.linalg.pinv(self.design, rcond=1e-8) @ design
        if not np.allclose(weights @ np.linalg.pinv(design, rcond=1e-8) @ self.design, self.weights):
            raise DesignError(
                f"The contrast ({self.description}) cannot be estimated: a class that it needs has no sample, or is "
                "pooled with another.",
                "Compare within one level, as in 'a[x]:b[y] - a[w]:b[y]'.",
            )
        return replace(self, weights=weights, design=design)


def entries_of(obs: pd.DataFrame, contrast: Any) -> list[Any]:
    """Each contrast of a list. Weights are one contrast, and so is a column with two of its levels, baseline last."""
    if not isinstance(contrast, list | tuple) or not contrast:
        return [contrast]
    if len(contrast) == 3 and (name := find_column(obs, contrast[0])):
        levels = [level_name(item) for item in contrast[1:]]
        are_levels = all(matching(level, set(level_names(obs[name]))) for level in levels)
        columns = (longest_name(level.lstrip("( "), partial(find_column, obs))[0] for level in levels)
        if are_levels or not any(columns):
            return [" - ".join(f"{quoted(name)}[{level}]" for level in levels)]
    if isinstance(contrast[0], str | Mapping) or any(isinstance(item, str) for item in np.ravel(contrast[0])):
        return [entry for item in contrast for entry in entries_of(obs, item)]
    return [contrast]


def implied_design(obs: pd.DataFrame, contrasts: list[Any]) -> str:
    """The columns that the contrasts name, crossed."""
    typed = ", ".join(map(str, contrasts))
    text, names, end = re.sub(r"\[[^\]]*\]", "[]", typed), [], 0
    for word in re.finditer(r"`|[^\W\d]\w*", text):
        name, length = longest_name(text[word.start() :], partial(find_column, obs))
        if name and word.start() >= end:
            end = word.start() + length
            names.append(f"C({quoted(name)})" if text[end : end + 1] == "[" else quoted(name))
    if not names:
        raise DesignError(
            f"The contrast {typed!r} names no column of the samples, and there is no design.",
            "Pass {design}. The columns are: {columns}.",
            columns=examples(obs.columns, 30) or "none",
        )
    return "~ " + " * ".join(name for name in dict.fromkeys(names) if f"C({name})" not in names)


def read_contrast(formula: Formula, contrast: Any) -> Contrast:
    if contrast is None:
        last = [formula.variables[number] for number in formula.terms[-1]]
        names = [quoted(each.name) if each.name == each.column else each.name for each in last]
        contrast = ":".join(names) or "Intercept"
        if sum(map(bool, formula.terms)) > 1:
            note(f"The design's last term, {contrast}, is tested.", "For another, pass {contrast}.")
    if not isinstance(contrast, str):
        return _of_coefficients(formula, contrast)
    if ("[T." in contrast or contrast == "Intercept") and contrast in formula.coefficients().columns:
        return _of_coefficients(formula, {contrast: 1})
    rows = _read_rows(formula, contrast)
    vectors = np.array([sum(weight * _vector(formula, fixed) for weight, fixed in row) for row in rows])
    if not np.abs(vectors).max(axis=1).all():
        raise DesignError(
            f"The contrast {contrast!r} is zero whatever the data, in the design {formula.text!r}.",
            "Compare different things. An interaction needs its term in {design}, as in '~ a * b'.",
        )
    used = list(dict.fromkeys(number for row in rows for _, fixed in row for number in fixed))
    description, outcome = _described(formula, contrast, rows, [formula.variables[number] for number in used])
    # Beside an interaction, other programs give a main effect at the baseline, so say that this one is not.
    if others := {number for term in formula.terms if {*used} <= {*term} for number in term} - {*used}:
        description += f", averaged over {' and '.join(formula.variables[n].name for n in sorted(others))}"
    columns = [formula.variables[number].column for number in used]
    return Contrast(outcome, vectors, description, design=formula.matrix(), columns=columns)


def _of_coefficients(formula: Formula, contrast: Any) -> Contrast:
    design = formula.coefficients()
    names = list(design.columns)
    try:
        if isinstance(contrast, Mapping | pd.Series) and set(contrast.keys()) <= set(names):
            contrast = [contrast.get(name, 0) for name in names]
        rows = np.atleast_2d(np.asarray(contrast, float))
    except (TypeError, ValueError):
        rows = np.empty((0, 0))
    if rows.shape[1:] != (len(names),) or not np.isfinite(rows).all() or not rows.any(axis=1).all():
        raise DesignError(
            f"A contrast of numbers needs a weight, not all zero, for each of the {len(names)} coefficients: "
            f"{examples(names, 30)}.",
            "Or write it as text, such as 'group[B] - group[A]'.",
        )
    sums = (" ".join(f"{w:+g} {name}" for w, name in zip(row, names, strict=True) if w) for row in rows)
    parts = [part for name in design.columns[rows.any(axis=0)] for part in name.split(":")]
    columns = [each.column for each in formula.variables if each.name in (p.partition("[")[0] for p in parts)]
    description, numbers = ", ".join(sums), {each.name for each in formula.variables if not each.levels}
    kind = AnyDifference if len(rows) > 1 else Number if numbers.intersection(parts) else Outcome
    outcome = kind(name=description.removeprefix("+1 "))
    return Contrast(outcome, rows, description, design=design.to_numpy(), columns=columns)


def _vector(formula: Formula, fixed: Product) -> np.ndarray:
    """The design's row for a product. A slope leaves out the terms that its variable is not in."""
    values = []
    for number, variable in enumerate(formula.variables):
        count = len(variable.levels)
        if number in fixed:
            values.append(np.eye(1, count or 1, fixed[number] or 0))
        else:
            values.append(np.full((1, count), 1 / count) if count else variable.values.mean(0, keepdims=True))
    slopes = {number for number, level in fixed.items() if level is None}
    parts = zip(formula.terms, formula.crossed(values, 1), strict=True)
    return np.concatenate([columns[0] * (slopes <= set(term)) for term, columns in parts])


def _described(
    formula: Formula, text: str, rows: list[Row], variables: list[Variable]
) -> tuple[str, Outcome]:
    name = variables[0].column if len(variables) == 1 else ""
    if len(rows) > 1:
        description = f"any difference in {text.strip()}"
        return description, AnyDifference(name=description, column=name)
    row = sorted(rows[0], key=lambda item: -item[0])
    description, weights = _written(formula, row), [weight for weight, _ in row]
    if slopes := " and ".join(each.name for each in variables if not each.levels):
        if name and weights == [1]:
            return f"the change per unit of {description}", Number(name=slopes, column=name)
        within: Row = [(w, {n: level for n, level in fixed.items() if level is not None}) for w, fixed in row]
        return description, Number(name=f"{slopes} ({_written(formula, within)})".removesuffix(" ()"))
    if name and weights == [1, -1]:
        positive, negative = (variables[0].levels[level or 0] for _, fixed in row for level in fixed.values())
        return description, TwoClasses.of(name, positive, negative)
    return description, Outcome(name=description, column=name)


def _written(formula: Formula, row: Row) -> str:
    parts = []
    for weight, fixed in row:
        named = ":".join(formula.variables[number].spelled(level) for number, level in fixed.items())
        parts += ["-" if weight < 0 else "+", named if abs(weight) == 1 else f"{abs(weight):.4g} * {named}"]
    return " ".join(parts).removeprefix("+ ")


def _read_rows(formula: Formula, text: str) -> list[Row]:
    """Python's parser reads the arithmetic between stand-ins for the names. Nothing is run."""
    safe, meanings = with_stand_ins(text, _finder(formula), _SYMBOL, partial(_unknown, formula))
    try:
        rows = _evaluate(ast.parse(safe.replace(":", "*"), mode="eval").body, meanings)
    except (ValueError, SyntaxError, RecursionError, MemoryError):
        rows = []
    if not rows or not all(fixed for row in rows for _, fixed in row):
        raise DesignError(
            f"The contrast {text!r} cannot be read.",
            "Write a column, an interaction such as 'a:b', or a difference such as 'group[B] - group[A]'. "
            "Commas join several into one F test.",
        )
    if any(abs(sum(w for w, fixed in row if None not in fixed.values())) > 1e-9 for row in rows):
        raise DesignError(
            f"The contrast {text!r} is not a difference: the weights of its means do not add up to 0.",
            "Subtract what to compare with, as in 'group[B] - group[A]' or '(group[B] + group[C]) / 2 - group[A]'.",
        )
    return rows


def _finder(formula: Formula) -> Callable[[str], list[Row] | None]:
    """It knows columns and their levels; and levels as in R, 'groupB' or 'B', where that can mean only one."""
    exact: dict[str, list[Row]] = {}
    short: dict[str, list[list[Row]]] = {}
    for number, variable in enumerate(formula.variables):
        later = range(1, len(variable.levels))
        whole: list[Row] = [[(1.0, {number: level}), (-1.0, {number: 0})] for level in later]
        exact[variable.name] = whole or [[(1.0, {number: None})]]
        if variable.levels:
            exact.setdefault(variable.column, whole)
        for level, name in enumerate(variable.levels):
            mean: list[Row] = [[(1.0, {number: level})]]
            for owner, mark in product({variable.name, variable.column}, ("", "'", '"')):
                exact[f"{owner}[{mark}{name}{mark}]"] = mean
            for spelling in (variable.column + name, name):
                short.setdefault(spelling, []).append(mean)
    known = {name: means[0] for name, means in short.items() if len(means) == 1} | exact

    def find(name: str) -> list[Row] | None:
        owner, bracket, level = name.partition("[")
        found = matching(name, known) or matching(owner.replace("/", "_") + bracket + level, known)
        return known[found] if found else None

    return find


def _evaluate(node: ast.expr, meanings: list[list[Row]]) -> list[Row]:
    rows = partial(_evaluate, meanings=meanings)
    match node:
        case ast.Name(name):
            return meanings[int(name[1:])]
        case ast.Constant(int(number) | float(number)):
            return [[(number, {})]]
        case ast.Tuple(parts):
            return [row for part in parts for row in rows(part)]
        case ast.UnaryOp(sign, operand):
            return _times([[(-1 if isinstance(sign, ast.USub) else 1, {})]], rows(operand))
        case ast.BinOp(left, ast.Mult(), right):
            return _times(rows(left), rows(right))
        case ast.BinOp(left, ast.Div(), ast.Constant(int(number) | float(number))) if number:
            return _times(rows(left), [[(1 / number, {})]])
        case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
            (first,), (second,) = rows(left), rows(right)
            # 'a + b' might mean both columns, and must not pass for the sum of their effects.
            sides = (left, first), (right, second)
            if not any(isinstance(side, ast.Name) and len(row) > 1 for side, row in sides):
                return [first + [(-w if isinstance(sign, ast.Sub) else w, fixed) for w, fixed in second]]
    raise ValueError


def _times(first: list[Row], second: list[Row]) -> list[Row]:
    pairs = [list(product(one, other)) for one, other in product(first, second)]
    if any(a.keys() & b.keys() for row in pairs for (_, a), (_, b) in row):
        raise ValueError
    return [[(v * w, a | b) for (v, a), (w, b) in row] for row in pairs]


def _unknown(formula: Formula, rest: str) -> DesignError:
    word = re.findall(r"(?:`[^`]*`|[\w.]+)(?:\[[^\]]*\])?|\S", rest)[0]
    choices = [each.spelled(at) for each in formula.variables for at in (None, *range(len(each.levels)))]
    return DesignError(
        f"The contrast names {word!r}, which is not in the design {formula.text!r}.",
        "It can name: {choices}. A column of numbers has levels only inside C().",
        choices=examples(choices, 30) or "'Intercept'",
    )
