"""A design formula over obs. No text of the user's is evaluated: formulaic sees made-up names and operators."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, reduce
from typing import TypeVar

import numpy as np
import pandas as pd
from scipy.linalg import khatri_rao

from .._support.columns import column, find_column
from .._support.errors import DesignError
from .._support.levels import level_names
from .._support.messages import examples, note
from ..models._selector.covariates import Encoding, as_table

_FUNCTIONS = {"log": np.log, "log2": np.log2, "log10": np.log10, "sqrt": np.sqrt}
_CALL = re.compile(rf"(C|factor|{'|'.join(_FUNCTIONS)})\(\s*(.*?)\s*\)")
_OPERATOR = re.compile(r"(?:\*\*|\^)\s*[2-4](?![\w.])|[-+*:/()]|[01](?![\w.])")
_BACKTICKS = re.compile(r"(^|[(\[])`([^`]*)`(?=$|[)\[\]])")  # around a whole name
_MOST_TERMS = 200

Meaning = TypeVar("Meaning")


@dataclass(frozen=True)
class Variable:
    name: str  # as the formula has it, such as "log2(dose)"
    column: str
    levels: tuple[str, ...]  # the baseline first; none for a number
    values: np.ndarray  # one column of numbers, or a column of 0 and 1 for each level

    def spelled(self, level: int | None) -> str:
        return self.name if level is None else f"{self.column}[{self.levels[level]}]"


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
        return np.hstack(self.crossed([variable.values for variable in self.variables], len(self.rows)))

    def crossed(self, values: list[np.ndarray], n_rows: int) -> list[np.ndarray]:
        """Each term's columns, for these values of the variables."""
        ones = np.ones((1, n_rows))
        return [reduce(khatri_rao, (values[number].T for number in term), ones).T for term in self.terms]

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


def longest_name(text: str, find: Callable[[str], Meaning | None]) -> tuple[Meaning | None, int]:
    """What `find` makes of the longest run of whole words that it knows at the start, and that run's length."""
    for word in reversed(list(re.finditer(r"[\w.]+|\S", text[:300]))):
        if meaning := find(_BACKTICKS.sub(r"\1\2", text[: word.end()])):
            return meaning, word.end()
    return None, 0


def with_stand_ins(
    text: str,
    find: Callable[[str], Meaning | None],
    operators: re.Pattern[str],
    unknown: Callable[[str], Exception],
) -> tuple[str, list[Meaning]]:
    """The text with "v0", "v1" and so on for the names that `find` knows, and what each stands for."""
    tokens, meanings = [], list[Meaning]()
    while text := text.lstrip():
        operator, (meaning, length) = operators.match(text), longest_name(text, find)
        if operator and operator.end() >= length:
            tokens.append(operator[0])
        elif meaning and not text.startswith("[", length):
            meanings += [] if meaning in meanings else [meaning]
            tokens.append(f"v{meanings.index(meaning)}")
        else:
            raise unknown(text)
        text = text[max(length, operator.end() if operator else 0) :]
    return " ".join(tokens), meanings


def quoted(name: str) -> str:
    return name if name.isidentifier() else f"`{name}`"


def read_formula(obs: pd.DataFrame, text: str) -> Formula:
    if not isinstance(text, str):
        raise DesignError(
            f"The design must be a formula, such as '~ group + age', not {type(text).__name__}."
        )
    find, unknown = partial(_find_variable, obs), partial(_unknown, obs, text)
    safe, used = with_stand_ins(text.lstrip().removeprefix("~"), find, _OPERATOR, unknown)
    terms = _terms(text, safe)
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


def _find_variable(obs: pd.DataFrame, text: str) -> tuple[str, str] | None:
    """Its function, if any, and its column."""
    if name := find_column(obs, text):
        return "", name
    if (call := _CALL.fullmatch(text)) and (name := find_column(obs, call[2])):
        return call[1].replace("factor", "C"), name
    return None


def _unknown(obs: pd.DataFrame, text: str, rest: str) -> DesignError:
    name = re.findall(r"`[^`]*`|[\w.]+[(\[]?|\S", rest)[0].strip("`")
    if (call := _CALL.match(rest)) and not re.search(r"[+*,(]", call[2]):
        name = call[2].strip("`")
    if "~" in rest and not text.lstrip().startswith("~"):
        return DesignError(f"The design {text!r} has something before its '~'.", "Start it with '~'.")
    if name.endswith(("(", "[")) or not re.search(r"\w", name):
        return DesignError(
            f"The design {text!r} holds {name!r}, which a formula cannot use: it is never run as code.",
            "Use column names, + - * : / and brackets, and C(), log(), log2(), log10() or sqrt() of one column.",
        )
    return DesignError(
        f"The design {text!r} names {name!r}, which is not a column of the samples.",
        "The columns are: {columns}.",
        columns=examples(obs.columns, 30) or "none",
    )


def _terms(text: str, safe: str) -> list[tuple[int, ...]]:
    import formulaic

    terms = []
    if safe and 2 ** safe.split().count("*") <= _MOST_TERMS and not re.search(r"[\d)] [\dv(]", safe):
        with suppress(formulaic.errors.FormulaicError, RecursionError, TypeError):
            terms = [[str(factor) for factor in term.factors] for term in formulaic.Formula(safe)]
    if not terms or any("0" in term for term in terms):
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
        in_order = (values.astype(str) if values.dtype == object else values).argsort(kind="stable")
        levels = tuple(dict.fromkeys(names[in_order]))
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
