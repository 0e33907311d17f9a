"""The one list of a comparison: which step gives it, and how the other steps grade its genes."""

from collections.abc import Mapping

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


class GeneList:
    """`passed` and `signs` have a column for each step that ran, the weakest evidence first.

    They, `listed` and `evidence` have the order of var. `order` gives places in it: the list, then the genes `apart`,
    which pass a later step and not the list's own, then the rest.
    """

    def __init__(
        self, tables: Mapping[str, GeneTable], signals: pd.DataFrame | None, is_control: np.ndarray, run: Run
    ) -> None:
        self.passed = _passed(tables, signals, run).mul(~is_control, axis=0).astype(bool)
        self.name, steps = _chosen(self.passed.sum(), run.list_step), list(self.passed)
        self.signs = pd.DataFrame({step: _signs(tables, tested_at(step)) for step in steps})
        self.later_steps = steps[steps.index(self.name) + 1 :]
        self.listed = self.passed[self.name].to_numpy()
        grades = (self.passed.to_numpy() * np.arange(1, len(steps) + 1)).max(axis=1)
        self.evidence = np.array([np.nan, *steps], object)[grades]
        leads, own = grades > steps.index(self.name), tested_at(self.name)
        rows = tables[own].order(own)
        self.order = rows[np.lexsort((-(grades * leads)[rows], ~self.listed[rows]))]
        self.apart = self.order[self.listed.sum() : leads.sum()]


def tested_at(step: str) -> str:
    """The step whose p-values a step has. The last has none of its own."""
    return BEYOND_KINSHIP if step == OWN_SIGNAL else step


def _signs(tables: Mapping[str, GeneTable], step: str) -> pd.Series:
    """The direction that a step's own test found. 0 is none."""
    table, columns = tables[step], tables[step].columns(step)
    return np.sign(table.frame[columns.effect or columns.statistic].fillna(0)) * table.outcome.is_signed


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
    if asked in counts:
        return asked
    if asked != "auto":
        cause, steps = f"{asked!r} is not a step that ran on this study.", examples(counts.index, len(counts))
        raise InputError(cause, "Those that did are {steps}.", about="list", steps=steps)
    if DIFFERS not in counts:
        return BEYOND_KINSHIP
    needed = max(_LEAST_BEYOND_FACTORS, _LEAST_GAIN * counts[DIFFERS])
    return BEYOND_FACTORS if counts.get(BEYOND_FACTORS, 0) >= needed else DIFFERS
