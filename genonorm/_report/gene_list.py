"""The one list of a comparison: which step gives it, and how the other steps grade its genes."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._numerics.mixed.posterior.signals import pip_qvalues
from .._store.results.gene_tables import (
    BEYOND_FACTORS,
    BEYOND_KINSHIP,
    DIFFERS,
    LADDER,
    OWN_SIGNAL,
    GeneTable,
)
from .._store.runs import Run
from .._support.errors import InputError
from .._support.messages import examples

# The factors count as noise that hid real differences if allowing for them lists this many, and this much more.
_LEAST_BEYOND_FACTORS, _LEAST_GAIN = 10, 1.5


@dataclass(frozen=True)
class GeneList:
    """Every array has the order of var."""

    name: str
    passed: pd.DataFrame  # booleans, a column for each step that ran, the weakest evidence first
    order: np.ndarray  # the list, then the genes apart, then the rest

    @property
    def listed(self) -> np.ndarray:
        return self.passed[self.name].to_numpy()

    @property
    def later_steps(self) -> list[str]:
        steps = list(self.passed)
        return steps[steps.index(self.name) + 1 :]

    @property
    def apart(self) -> np.ndarray:
        """The genes that pass a later step, and not the list's own."""
        return self.passed[self.later_steps].to_numpy(bool).any(axis=1) & ~self.listed

    @property
    def evidence(self) -> np.ndarray:
        return np.array([np.nan, *self.passed], object)[_grades(self.passed)]


def gene_list(
    tables: Mapping[str, GeneTable], signals: pd.DataFrame | None, is_control: np.ndarray, run: Run
) -> GeneList:
    passed = _passed(tables, signals, run).mul(~is_control, axis=0).astype(bool)
    name = _chosen(passed.sum(), run.list_step)
    step = tested_at(name)
    grades, rows = _grades(passed), tables[step].order(step)
    listed = passed[name].to_numpy()
    counts = listed | (grades > list(passed).index(name))
    return GeneList(name, passed, rows[np.lexsort((-(grades * counts)[rows], ~listed[rows]))])


def tested_at(step: str) -> str:
    """The step whose p-values a step has. The last has none of its own."""
    return BEYOND_KINSHIP if step == OWN_SIGNAL else step


def _grades(passed: pd.DataFrame) -> np.ndarray:
    return (passed.to_numpy() * np.arange(1, passed.shape[1] + 1)).max(axis=1)


def _passed(tables: Mapping[str, GeneTable], signals: pd.DataFrame | None, run: Run) -> pd.DataFrame:
    passed = {}
    for step, table in tables.items():
        columns = table.columns(step)
        passed[step] = table.frame[columns.qvalue] <= run.fdr
        if run.min_log2fc and columns.effect:
            passed[step] &= table.frame[columns.effect].abs() >= run.min_log2fc
        elif run.min_log2fc and DIFFERS in passed and table.outcome.is_signed:  # that step tested the size
            passed[step] &= passed[DIFFERS]
    if signals is not None:
        # Probes of one gene share its probability, so the rate is controlled over signals.
        likely = signals["genes"][pip_qvalues(signals["probability"].to_numpy()) <= run.fdr]
        # It chooses among the genes beyond the kinship: a signal also holds its lead's unlikely rivals.
        among = passed[BEYOND_KINSHIP]
        passed[OWN_SIGNAL] = among & among.index.isin([gene for members in likely for gene in members])
    return pd.DataFrame(passed)[sorted(passed, key=lambda step: LADDER.index(step) if step in LADDER else -1)]


def _chosen(counts: pd.Series, asked: str) -> str:
    if asked != "auto":
        if asked not in counts:
            raise InputError(
                f"{asked!r} is not a step that ran on this study.",
                "Those that did are {steps}.",
                about="list",
                steps=examples(counts.index, len(counts)),
            )
        return asked
    if DIFFERS not in counts:
        return BEYOND_KINSHIP
    needed = max(_LEAST_BEYOND_FACTORS, _LEAST_GAIN * counts[DIFFERS])
    return BEYOND_FACTORS if counts.get(BEYOND_FACTORS, 0) >= needed else DIFFERS
