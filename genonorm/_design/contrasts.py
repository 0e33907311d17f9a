"""What is asked of a formula: a difference of means, a slope, an interaction, or several at once.

``group[B]`` is the model's mean for B, averaged evenly over the levels of other columns and at the mean of other
numbers. So a contrast means the same with or without an intercept, and whichever level is the baseline.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from .._support.columns import find_column
from .._support.errors import DesignError
from .._support.levels import level_name, level_names, matching
from .._support.messages import examples, note
from .formulas import Formula, Variable, crossed, longest_name, quoted, skip_spaces
from .outcomes import AnyDifference, Number, Outcome, TwoClasses

# A product fixes some variables, each at a level's number or, as None, to its slope. A row is a weighted sum of
# products, in which a plain number is the product that fixes nothing.
Product = dict[int, int | None]
Row = list[tuple[float, Product]]

_SYMBOL = re.compile(r"[-+*/(),:]|(?:\d+\.?\d*|\.\d+)(?![\w.])")
_QUOTED_COLUMN = re.compile(r"`([^`]*)`(\[[^`]*?\](?=\s*(?:[-+*/:,)]|$))|\[`[^`]*`\])")
_PRODUCT, _BRACKET = re.compile(r"(m\d+) [:*] (m\d+)"), re.compile(r"\(([^()]*m[^()]*)\)")


@dataclass(frozen=True)
class Contrast:
    design: np.ndarray
    rows: np.ndarray  # each a combination of the design's coefficients that is 0 under the null
    description: str
    columns: list[str]  # of obs, that it compares
    outcome: Outcome


def entries_of(obs: pd.DataFrame, contrast: Any) -> list[Any]:
    """Each contrast of a list. Weights are one contrast, and so is a column with two of its levels, baseline last."""
    if not isinstance(contrast, list | tuple) or not contrast:
        return [contrast]
    if len(contrast) == 3 and (name := find_column(obs, contrast[0])):
        levels = [level_name(item) for item in contrast[1:]]
        are_levels = all(matching(level, set(level_names(obs[name]))) for level in levels)
        if are_levels or not any(_names_a_column(obs, level) for level in levels):
            return [" - ".join(f"{quoted(name)}[{level}]" for level in levels)]
    if isinstance(contrast[0], str | Mapping) or any(isinstance(item, str) for item in np.ravel(contrast[0])):
        return [entry for item in contrast for entry in entries_of(obs, item)]
    return [contrast]


def implied_design(obs: pd.DataFrame, contrasts: list[Any]) -> str:
    """The columns that the contrasts name, crossed."""
    typed = ", ".join(map(str, contrasts))
    text, names, end = re.sub(r"\[[^\]]*\]", "[]", typed), [], 0
    for word in re.finditer(r"`|[^\W\d]\w*", text):
        if word.start() >= end and (found := longest_name(text, word.start(), lambda n: find_column(obs, n))):
            name, end = found
            names.append(f"C({quoted(name)})" if text[end : end + 1] == "[" else quoted(name))
    if not names:
        raise DesignError(
            f"The contrast {typed!r} names no column of the samples, and there is no design.",
            "Pass {design}. The columns are: {columns}.",
            columns=examples(obs.columns, 30) or "none",
        )
    return "~ " + " * ".join(name for name in dict.fromkeys(names) if f"C({name})" not in names)


def _names_a_column(obs: pd.DataFrame, text: str) -> bool:
    return longest_name(text.lstrip("( "), 0, lambda name: find_column(obs, name)) is not None


def read_contrast(formula: Formula, contrast: Any) -> Contrast:
    if contrast is None:
        contrast = ":".join(quoted(formula.variables[n].name) for n in formula.terms[-1]) or "Intercept"
        if sum(map(bool, formula.terms)) > 1:
            note(f"The design's last term, {contrast}, is tested.", "For another, pass {contrast}.")
    if not isinstance(contrast, str):
        return _of_coefficients(formula, contrast)
    if ("[T." in contrast or contrast == "Intercept") and contrast in formula.coefficients().columns:
        return _of_coefficients(formula, {contrast: 1})
    rows = _Reader(formula, contrast).rows()
    vectors = np.array([sum(weight * _vector(formula, fixed) for weight, fixed in row) for row in rows])
    if not np.abs(vectors).max(axis=1).all():
        raise DesignError(
            f"The contrast {contrast!r} is zero whatever the data, in the design {formula.text!r}.",
            "Compare different things. An interaction needs its term in {design}, as in '~ a * b'.",
        )
    columns = [formula.variables[number].column for row in rows for _, fixed in row for number in fixed]
    description, outcome = _described(formula, contrast, rows)
    return Contrast(formula.matrix(), vectors, description + _averaging(formula, rows), columns, outcome)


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
    return Contrast(design.to_numpy(), rows, description, columns, outcome)


def _vector(formula: Formula, fixed: Product) -> np.ndarray:
    """The design's row for a product. A slope leaves out the terms that its variable is not in."""

    def part(number: int) -> np.ndarray:
        variable = formula.variables[number]
        count = len(variable.levels)
        if number not in fixed:
            return np.full(count, 1 / count) if count else variable.values.mean(axis=0)
        return 1.0 * (np.arange(count) == fixed[number]) if count else np.ones(1)

    one: np.ndarray = np.ones((1, 1))
    slopes = {number for number, level in fixed.items() if level is None}
    return np.concatenate(
        [
            reduce(crossed, (part(n)[None] for n in term), one)[0] * (slopes <= set(term))
            for term in formula.terms
        ]
    )


def _described(formula: Formula, text: str, rows: list[Row]) -> tuple[str, Outcome]:
    variables = [
        formula.variables[number] for number in dict.fromkeys(n for _, fixed in rows[0] for n in fixed)
    ]
    name = variables[0].column if len({n for row in rows for _, fixed in row for n in fixed}) == 1 else ""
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
    def named(fixed: Product) -> str:
        return ":".join(_spelled(formula.variables[number], level) for number, level in fixed.items())

    signed = (
        f"{'-' if w < 0 else '+'} {'' if abs(w) == 1 else f'{abs(w):.4g} * '}{named(f)}" for w, f in row
    )
    return " ".join(signed).removeprefix("+ ")


def _averaging(formula: Formula, rows: list[Row]) -> str:
    """Beside an interaction, other programs give a main effect at the baseline, so say that this one is not."""
    fixed = {number for row in rows for _, each in row for number in each}
    others = {number for term in formula.terms if fixed <= set(term) for number in term} - fixed
    names = " and ".join(formula.variables[number].name for number in sorted(others))
    return f", averaged over {names}" if names else ""


def _spelled(variable: Variable, level: int | None) -> str:
    return variable.name if level is None else f"{variable.column}[{variable.levels[level]}]"


def _quoted_whole(found: re.Match[str]) -> str:
    return f"`{found[1]}{found[2].replace('`', '')}`"


class _Reader:
    """Names become numbered stand-ins, such as "m0". formulaic reads the arithmetic between them, and runs nothing."""

    def __init__(self, formula: Formula, text: str) -> None:
        self.formula, self.text = formula, text
        self.meanings: list[list[Row]] = []
        self.columns: set[str] = set()  # the stand-ins for a whole column of classes
        self.known = self._spellings()

    def rows(self) -> list[Row]:
        text = self._with_stand_ins()
        while found := _PRODUCT.search(text) or _BRACKET.search(text):
            factors = map(self._sum, found.groups())
            text = text[: found.start()] + self._stand_in(reduce(self._times, factors)) + text[found.end() :]
        rows = [row for part in text.removesuffix(",").split(",") for row in self._sum(part)]
        if any(abs(sum(w for w, fixed in row if None not in fixed.values())) > 1e-9 for row in rows):
            raise DesignError(
                f"The contrast {self.text!r} is not a difference: the weights of its means do not add up to 0.",
                "Subtract what to compare with, as in 'group[B] - group[A]' or "
                "'(group[B] + group[C]) / 2 - group[A]'.",
            )
        return rows

    def _spellings(self) -> dict[str, list[Row]]:
        """Columns and their levels; and levels as in R, 'groupB' or 'B', where that can mean only one."""
        exact: dict[str, list[Row]] = {}
        short: dict[str, list[list[Row]]] = {}
        for number, variable in enumerate(self.formula.variables):
            later = range(1, len(variable.levels))
            whole: list[Row] = [[(1.0, {number: level}), (-1.0, {number: 0})] for level in later]
            exact[variable.name] = whole or [[(1.0, {number: None})]]
            if variable.levels:
                exact.setdefault(variable.column, whole)
            for level, name in enumerate(variable.levels):
                mean: list[Row] = [[(1.0, {number: level})]]
                for owner, mark in product({variable.name, variable.column}, ("", "`", "'", '"')):
                    exact[f"{owner}[{mark}{name}{mark}]"] = mean
                for spelling in (variable.column + name, name):
                    short.setdefault(spelling, []).append(mean)
        return {k: v[0] for k, v in short.items() if len(v) == 1 and not _SYMBOL.fullmatch(k)} | exact

    def _stand_in(self, meaning: list[Row]) -> str:
        self.meanings.append(meaning)
        return f"m{len(self.meanings) - 1}"

    def _with_stand_ins(self) -> str:
        text, place, tokens = _QUOTED_COLUMN.sub(_quoted_whole, self.text), 0, []
        while (place := skip_spaces(text, place)) < len(text):
            if (found := longest_name(text, place, self._find)) and not text.startswith("[", found[1]):
                token, place = self._stand_in(self.known[found[0]]), found[1]
                if len(self.known[found[0]][0]) > 1:
                    self.columns.add(token)
            elif symbol := _SYMBOL.match(text, place):
                token, place = symbol[0], symbol.end()
            else:
                raise self._unknown(text[place:])
            tokens.append(token)
        return " ".join(tokens)

    def _find(self, name: str) -> str | None:
        owner, bracket, level = name.partition("[")
        return matching(name, self.known) or matching(owner.replace("/", "_") + bracket + level, self.known)

    def _sum(self, text: str) -> list[Row]:
        from formulaic.errors import FormulaicError
        from formulaic.utils.constraints import LinearConstraints

        names = list(dict.fromkeys(re.findall(r"m\d+", text)))
        try:
            read = LinearConstraints.from_spec(text, names)
            (weights,), (constant,) = read.constraint_matrix.tolist(), read.constraint_values
        except (FormulaicError, RuntimeError, ValueError, SyntaxError, ZeroDivisionError):
            raise self._unreadable() from None
        parts = [
            self._times([[(w, {})]], self.meanings[int(m[1:])]) for w, m in zip(weights, names, strict=True)
        ]
        # 'a + b' might mean both columns, and must not pass for the sum of their effects.
        has_column = any(len(part) > 1 for part in parts) or not self.columns.isdisjoint(names)
        if constant or not parts or (len(parts) > 1 and has_column):
            raise self._unreadable()
        return parts[0] if len(parts) == 1 else [[term for (row,) in parts for term in row]]

    def _times(self, first: list[Row], second: list[Row]) -> list[Row]:
        pairs = [list(product(one, other)) for one, other in product(first, second)]
        if any(a.keys() & b.keys() for row in pairs for (_, a), (_, b) in row):
            raise self._unreadable()
        return [[(v * w, a | b) for (v, a), (w, b) in row] for row in pairs]

    def _unreadable(self) -> DesignError:
        return DesignError(
            f"The contrast {self.text!r} cannot be read.",
            "Write a column, an interaction such as 'a:b', or a difference such as 'group[B] - group[A]'. "
            "Commas join several into one F test.",
        )

    def _unknown(self, rest: str) -> DesignError:
        word = re.match(r"(?:`[^`]*`|[\w.]+)(?:\[[^\]]*\])?|\S", rest)
        choices = [
            _spelled(variable, level)
            for variable in self.formula.variables
            for level in (None, *range(len(variable.levels)))
        ]
        return DesignError(
            f"The contrast names {word[0] if word else ''!r}, which is not in the design {self.formula.text!r}.",
            "It can name: {choices}. A column of numbers has levels only inside C().",
            choices=examples(choices, 30) or "'Intercept'",
        )
