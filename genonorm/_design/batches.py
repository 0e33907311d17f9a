"""Which columns record a batch, and which of those a test fits without being asked."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._numerics.quality.ties import rank, tie
from .._support.columns import subject_of, words
from .._support.levels import level_names
from .dates import days_of_numbers, days_of_texts

MOST_CLASSES = 12  # more distinct numbers are a measurement

_BATCHES = {"plate", "lane", "run", "slide", "sentrix", "chip"}
_BATCH_NAME = re.compile(
    r"batch|btch|flow.?cell|lib(rary)?.?prep|^(study(.?site)?|cent(re|er)|sequencer)$", re.IGNORECASE
)
_DATE_WORDS = {"date", "scandate", "rundate", "datum", "scanned"}
_LABORATORY_DATE = re.compile(
    r"scan|hyb|process|extract|isolat|seq|run|prep|array|^dat(e|um)$", re.IGNORECASE
)
# These dates are the patient's or the archive's, and leave no mark on an array.
_OTHER_DATES = re.compile(
    r"birth|dob|dod|death|died|diagnos|follow|relapse|recur|progress|surgery|contact|event|remission|"
    r"update|submi|release|public|status",
    re.IGNORECASE,
)
_TIED = 0.05  # a tie that chance explains this well cannot bring a gene onto a list
_SEQUENCER = "sequencer"  # the column that a GEO series on several has
_PERIODS = {"month": "M", "quarter": "Q", "year": "Y"}


@dataclass(frozen=True)
class Batch:
    column: str
    levels: np.ndarray  # each sample's, as text; empty if it is not known
    days: pd.Series | None = None  # of a date whose order is certain
    period: str = ""  # into which the days are grouped
    is_technical: bool = True  # the date of a visit or a biopsy may be part of the question

    @property
    def name(self) -> str:
        return f"{self.column}_{self.period}" if self.period else self.column

    @property
    def sentence(self) -> str:
        """Says why it was fitted without being named."""
        how = f"by {self.period}, " if self.period else ""
        why = "the samples were read on several" if self.column == _SEQUENCER else "it is tied to the outcome"
        return f"The column {self.column!r} was fitted as a batch, {how}since {why}."

    def groupings(self) -> Iterator["Batch"]:
        """Itself, and then ever longer periods of a date."""
        yield self
        if self.days is not None:
            for period, code in _PERIODS.items():
                yield Batch(self.column, level_names(self.days.dt.to_period(code)), period=period)


def is_named_like_a_batch(name: object) -> bool:
    return subject_of(name) in _BATCHES or bool(_BATCH_NAME.search(str(name)))


def holds_batch_codes(values: pd.Series) -> bool:
    """Whether these are whole numbers that repeat, in a column named like a batch: categories, not a quantity."""
    if not (is_named_like_a_batch(values.name) and values.dtype.kind in "iuf"):
        return False
    numbers = values.dropna()
    return bool((numbers % 1 == 0).all() and numbers.nunique() <= 2 / 3 * len(numbers))


def recorded_batches(obs: pd.DataFrame, named: Collection[str] = ()) -> Iterator[Batch]:
    """The `named` columns, the dates, and the columns whose names say that they are batches."""
    for name, values in obs.items():
        is_batch = name in named or is_named_like_a_batch(name)
        if not is_batch and _OTHER_DATES.search(str(name)):
            continue
        is_date, days, in_order = bool(_DATE_WORDS.intersection(words(name))), None, True
        if values.dtype.kind not in "biuf":
            days, in_order = days_of_texts(values) or (None, False)
        elif is_date:
            days = days_of_numbers(values)
        is_technical = is_batch or bool(_LABORATORY_DATE.search(str(name)))
        if days is not None:
            levels = level_names(days.dt.strftime("%Y-%m-%d"))
            yield Batch(str(name), levels, days if in_order else None, is_technical=is_technical)
        elif is_batch or is_date:
            yield Batch(str(name), level_names(values), is_technical=is_technical)


def default_batches(obs: pd.DataFrame, outcome: pd.DataFrame, known: pd.DataFrame) -> list[Batch]:
    """The batches in `obs` that are tied to the outcome, and within which most samples can still be compared.

    `known` holds what is fitted anyway. A sample with a missing outcome does not count. Sequencers always differ,
    so they need no tie.
    """
    candidates = obs.drop(columns=[*outcome, *known], errors="ignore")
    if not (recorded := [batch for batch in recorded_batches(candidates) if batch.is_technical]):
        return []
    classes = combined_levels(outcome)
    if not (rows := classes != "").any():
        return []
    tested, fitted = outcome_matrix(outcome[rows]), as_matrix(known[rows])
    chosen = []
    for batch in sorted(recorded, key=lambda batch: -len(set(batch.levels[rows]))):
        for grouping in batch.groupings():
            columns = indicators(grouping.levels[rows])
            tied = batch.column == _SEQUENCER or tie(tested, columns, fitted).pvalue < _TIED
            comparable = share_compared(grouping.levels[rows], classes[rows]) > 0.5
            if (
                tied
                and comparable
                and rank(fitted, columns) > rank(fitted)
                and can_fit(columns, tested, fitted)
            ):
                chosen.append(grouping)
                fitted = np.hstack([fitted, columns])
                break
    return chosen


def can_fit(batch: np.ndarray, tested: np.ndarray, known: np.ndarray) -> bool:
    """Whether the batch leaves every tested difference, and a degree of freedom."""
    whole = rank(known, batch, tested)
    return whole < len(known) and whole - rank(known, batch) == rank(known, tested) - rank(known)


def share_compared(levels: np.ndarray, classes: np.ndarray) -> float:
    """The share of samples whose batch holds another value of the outcome."""
    return float(np.mean(pd.Series(classes).groupby(levels).transform("nunique") > 1))


def combined_levels(table: pd.DataFrame) -> np.ndarray:
    """Each row's values as one text, which is empty if any is missing."""
    rows = zip(*(level_names(values) for _, values in table.items()), strict=True)
    return np.array([", ".join(row) if all(row) else "" for row in rows] or ["all"] * len(table), object)


def indicators(levels: np.ndarray) -> np.ndarray:
    codes, distinct = pd.factorize(levels)
    return np.asarray(codes[:, None] == np.arange(len(distinct)), float)


def outcome_matrix(outcome: pd.DataFrame) -> np.ndarray:
    """A few whole numbers may be classes, and a batch must then leave each of them."""
    few = [name for name, values in outcome.items() if values.nunique() <= min(MOST_CLASSES, len(values) / 2)]
    return as_matrix(outcome.astype(dict.fromkeys(few, "category")))


def as_matrix(table: pd.DataFrame) -> np.ndarray:
    """An intercept, the numbers in standard deviations, and an indicator of each category."""
    columns = [np.ones((len(table), 1))]
    for _, values in table.items():
        if values.dtype.kind in "iuf" and not holds_batch_codes(values):
            numbers = values.astype(float)
            columns.append(((numbers - numbers.mean()) / numbers.std()).fillna(0).to_numpy()[:, None])
        else:
            columns.append(indicators(level_names(values)))
    return np.hstack(columns)
