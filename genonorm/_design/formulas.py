"""A design formula over obs. No text of the user's is evaluated: formulaic sees made-up names and operators."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd

from .._support.columns import column, find_column
from .._support.errors import DesignError
from .._support.levels import level_names
from .._support.messages import examples, note
from ..models._selector.covariates import Encoding, as_table

_AS_CATEGORIES = ("C", "factor")
_FUNCTIONS = {"log": np.log, "log2": np.log2, "log10": np.log10, "sqrt": np.sqrt}
_CALL = re.compile(rf"({'|'.join([*_AS_CATEGORIES, *_FUNCTIONS])})\(\s*")
_OPERATOR = re.compile(r"(?:\*\*|\^)\s*[2-4](?![\w.])|[-+*:/()]|[01](?![\w.])")
_MOST_TERMS = 200


@dataclass(frozen=True)
class Variable:
    name: str  # as the formula has it, such as "log2(dose)"
    column: str
    levels: tuple[str, ...]  # the baseline first; none for a number
    values: np.ndarray  # one column of numbers, or a column of 0 and 1 for each level


@dataclass(frozen=True)
class Formula:
    """`rows` are the samples that have a value for every variable. A term is the numbers of its variables."""

    text: str
    rows: np.ndarray
    variables: list[Variable]
    terms: list[tuple[int, ...]]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(variable.column for variable in self.variables))

    def matrix(self) -> np.ndarray:
        """A column for every level and every combination of levels, so that no baseline is special."""
        ones = np.ones((len(self.rows), 1))
        parts = [[self.variables[number].values for number in term] for term in self.terms]
        return np.hstack([reduce(crossed, part, ones) for part in parts])

    def coefficients(self) -> pd.DataFrame:
        """The usual design matrix, in which each first level is a baseline, named as formulaic names it."""
        import formulaic

        table = pd.DataFrame(index=range(len(self.rows)))
        for number, variable in enumerate(self.variables):
            codes, count = variable.values.argmax(axis=1), len(variable.levels)
            table[f"v{number}"] = pd.Categorical(codes, range(count)) if count else variable.values[:, 0]
        terms = [":".join(f"v{number}" for number in term) or "1" for term in self.terms]
        matrix = formulaic.model_matrix(" + ".join(["0", *terms]), table, context={})

        def spelled(found: re.Match[str]) -> str:
            variable = self.variables[int(found[1])]
            return variable.name + (f"[{found[2]}{variable.levels[int(found[3])]}]" if found[3] else "")

        names = [re.sub(r"v(\d+)(?:\[(T\.|)(\d+)\])?", spelled, name) for name in matrix.columns]
        return pd.DataFrame(np.asarray(matrix, float), columns=names)


def crossed(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first[:, :, None] * second[:, None, :]).reshape(len(first), -1)


def longest_name(text: str, start: int, find: Callable[[str], str | None]) -> tuple[str, int] | None:
    """What `find` makes of the longest run of whole words at `start` that it knows, and where that run ends."""
    if text[start : start + 1] == "`" and (end := text.find("`", start + 1)) > 0:
        return (name, end + 1) if (name := find(text[start + 1 : end])) else None
    for word in reversed(list(re.finditer(r"[\w.]+|\S", text[start : start + 300]))):
        if name := find(text[start : start + word.end()]):
            return name, start + word.end()
    return None


def skip_spaces(text: str, place: int) -> int:
    return len(text) - len(text[place:].lstrip())


def quoted(name: str) -> str:
    return name if name.isidentifier() else f"`{name}`"


def read_formula(obs: pd.DataFrame, text: str) -> Formula:
    if not isinstance(text, str):
        raise DesignError(
            f"The design must be a formula, such as '~ group + age', not {type(text).__name__}."
        )
    tokens = list(_tokens(obs, text))
    used = list(dict.fromkeys(token for token in tokens if isinstance(token, tuple)))
    terms = _terms(text, [token if isinstance(token, str) else f"v{used.index(token)}" for token in tokens])
    kept = sorted({number for term in terms for number in term})
    used, terms = [used[number] for number in kept], [tuple(map(kept.index, term)) for term in terms]
    complete = np.ones(len(obs), bool)
    for name in dict.fromkeys(name for _, name in used):
        if (missing := level_names(column(obs, name)) == "").any():
            note(
                f"{missing.sum():,} sample(s) have no {name!r}, and are left out: {examples(obs.index[missing])}."
            )
        complete &= ~missing
    if not complete.any():
        raise DesignError(f"No sample has a value for every column of the design {text!r}.")
    rows = np.flatnonzero(complete)
    return Formula(text, rows, [_variable(obs[name].iloc[rows], function) for function, name in used], terms)


def _tokens(obs: pd.DataFrame, text: str) -> Iterator[str | tuple[str, str]]:
    """Operators as text, and each variable as its function and its column."""

    def find(name: str) -> str | None:
        return find_column(obs, name)

    place = text.index("~") + 1 if text.lstrip().startswith("~") else 0
    while (place := skip_spaces(text, place)) < len(text):
        operator, call = _OPERATOR.match(text, place), _CALL.match(text, place)
        named = longest_name(text, place, find)
        inner = longest_name(text, call.end(), find) if call else None
        if call and inner and text[inner[1] :].lstrip().startswith(")"):
            yield "C" if call[1] in _AS_CATEGORIES else call[1], inner[0]
            place = text.index(")", inner[1]) + 1
        elif named and not call and not (operator and operator.end() >= named[1]):
            yield "", named[0]
            place = named[1]
        elif operator:
            yield operator[0]
            place = operator.end()
        else:
            raise _unknown(obs, text, call.end() if call and not inner else place)


def _unknown(obs: pd.DataFrame, text: str, place: int) -> DesignError:
    word = re.match(r"`[^`]*`|[\w.]+\(?|\S|", text[place:])
    name = word[0].strip("`") if word else ""
    if "~" in text[place:] and not text.lstrip().startswith("~"):
        return DesignError(f"The design {text!r} has something before its '~'.", "Start it with '~'.")
    if name.endswith("(") or not re.search(r"\w", name):
        return DesignError(
            f"The design {text!r} holds {name!r}, which a formula cannot use: it is never run as code.",
            "Use column names, + - * : / and brackets, and C(), log(), log2(), log10() or sqrt() of one column.",
        )
    return DesignError(
        f"The design {text!r} names {name!r}, which is not a column of the samples.",
        "The columns are: {columns}.",
        columns=examples(obs.columns, 30) or "none",
    )


def _terms(text: str, tokens: list[str]) -> list[tuple[int, ...]]:
    import formulaic

    safe, terms = " ".join(tokens), None
    if 2 ** tokens.count("*") <= _MOST_TERMS and not re.search(r"[\d)] [\dv(]", safe):
        try:
            terms = [[str(factor) for factor in term.factors] for term in formulaic.Formula(safe)]
        except (formulaic.errors.FormulaicError, RecursionError, TypeError):
            terms = None
    if not tokens or not terms or any("0" in term for term in terms):
        raise DesignError(
            f"The design {text!r} is not a formula that can be read.",
            "Join column names with +, and with * for an interaction, as in '~ group * time + age'.",
        )
    return [tuple(int(factor[1:]) for factor in term if factor != "1") for term in terms]


def _variable(values: pd.Series, function: str) -> Variable:
    name, names = str(values.name), level_names(values)
    if len(set(names)) < 2:
        raise DesignError(f"The column {name!r} is the same for every sample used.", "Drop it from {design}.")
    shown, table = f"{function}({name})" if function else name, as_table(values, len(values))
    if function == "C" or pd.api.types.infer_dtype(values) == "boolean" or Encoding.learn(table).levels[0]:
        if function in _FUNCTIONS:
            raise DesignError(f"The design takes {shown}, but {name!r} does not hold numbers.")
        levels = tuple(dict.fromkeys(level_names(_in_order(values))))
        return Variable(shown, name, levels, 1.0 * (names[:, None] == np.array(levels, object)))
    numbers = table.to_numpy(float)
    with np.errstate(all="ignore"):
        numbers = _FUNCTIONS[function](numbers) if function else numbers
    if (bad := ~np.isfinite(numbers[:, 0])).any():
        raise DesignError(f"{shown} is not a number for {examples(values.index[bad])}.")
    if (count := len(set(names))) > 2:
        remedy = "To compare its values as classes, write C({name}) in {design}." * (2 * count <= len(names))
        cause = f"{shown} has {count:,} different values, and is fitted as a straight line."
        note(cause, remedy, name=quoted(name))
    return Variable(shown, name, (), numbers)


def _in_order(values: pd.Series) -> pd.Series:
    return values.sort_values(key=(lambda texts: texts.astype(str)) if values.dtype == object else None)
