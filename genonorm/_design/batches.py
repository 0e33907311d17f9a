"""Which columns record a batch or a date, and which of those a test fits without being asked."""

import re
import warnings
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._numerics.quality.ties import rank, tie
from .._support.columns import column_names, is_none, subject_of, words
from .._support.levels import level_names
from .._support.messages import note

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
_DAY_AND_MONTH = re.compile(r"\d{1,2}([-/.])\d{1,2}\1\d{2}")
_DATE = re.compile(
    r"\d{4}[-/.]\d{1,2}[-/.]\d|(19|20)\d\d-\d\d$|\d{1,2}([-/.])\d{1,2}\2\d{2}|"
    r".{0,12}?(?<![a-z])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}[-/., ]*\d",
    re.IGNORECASE,
)
_SPREADSHEET_DAYS = (25_569, 73_051)  # 1970 and 2100, as spreadsheets count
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
            days, in_order = _days_of_texts(values) or (None, False)
        elif is_date:
            days = _days_of_numbers(values)
        is_technical = is_batch or bool(_LABORATORY_DATE.search(str(name)))
        if days is not None:
            levels = level_names(days.dt.strftime("%Y-%m-%d"))
            yield Batch(str(name), levels, days if in_order else None, is_technical=is_technical)
        elif is_batch or is_date:
            yield Batch(str(name), level_names(values), is_technical=is_technical)


def _days_of_numbers(values: pd.Series) -> pd.Series | None:
    """Dates written as 20050623, or as a spreadsheet's serial numbers."""
    numbers = pd.Series(np.floor(values.to_numpy(float, na_value=np.nan)))
    if numbers.dropna().between(*_SPREADSHEET_DAYS).all():
        return pd.to_datetime(numbers, unit="D", origin="1899-12-30")
    days = pd.to_datetime(numbers.map("{:.0f}".format), format="%Y%m%d", errors="coerce")
    return days if days.count() == numbers.count() else None


def _days_of_texts(values: pd.Series) -> tuple[pd.Series, bool] | None:
    """Each value's day, if most are dates, and whether days can be told from months."""
    codes, distinct = pd.factorize(values)
    texts = [str(text).strip() for text in distinct]
    dated = [text if _DATE.match(text) else None for text in texts]
    if not texts or 2 * dated.count(None) > len(texts):
        return None
    leading = [
        [int(part) for part in re.split(r"\D", text)[:2]] for text in texts if _DAY_AND_MONTH.match(text)
    ]
    day_first, month_first = (any(parts[place] > 12 for parts in leading) for place in (0, 1))
    days = pd.Series([_day(text, day_first) for text in dated] + [pd.NaT], dtype="datetime64[s]").iloc[codes]
    return None if days.isna().all() else (days, not leading or day_first != month_first)


def _day(text: str | None, day_first: bool) -> object:
    if text is None:
        return pd.NaT
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of a time zone that it does not know, which leaves the day as it is
        moment = pd.to_datetime(
            text, errors="coerce", format="mixed", dayfirst=day_first and bool(_DAY_AND_MONTH.match(text))
        )
    return pd.NaT if pd.isna(moment) or moment.year < 1900 else moment.tz_localize(None).normalize()


def batches_of(obs: pd.DataFrame, batch: Any, outcome: pd.DataFrame, known: pd.DataFrame) -> list[Batch]:
    """What a step's `batch` stands for: the named columns, and any other batch that is still tied to the outcome."""
    if is_none(obs, batch):
        return []
    named = named_batches(obs, batch)
    known = known.assign(**{each.column: each.levels for each in named})
    known = known.drop(columns=list(outcome), errors="ignore")
    for each in (found := default_batches(obs, outcome, known)):
        note(each.sentence, "To fit no batch, pass {batch:none}.")
    return named + found


def named_batches(obs: pd.DataFrame, names: Any) -> list[Batch]:
    return [Batch(name, level_names(obs[name])) for name in column_names(obs, names)]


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
            if tied and comparable and adds_to(fitted, columns) and can_fit(columns, tested, fitted):
                chosen.append(grouping)
                fitted = np.hstack([fitted, columns])
                break
    return chosen


def adds_to(known: np.ndarray, batch: np.ndarray) -> bool:
    return rank(known, batch) > rank(known)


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


def fitted_anyway(obs: pd.DataFrame, names: Sequence[str], paired: str | None) -> pd.DataFrame:
    """These columns, and the pairs as categories."""
    pairs = column_names(obs, paired)
    return obs[list(dict.fromkeys([*names, *pairs]))].astype(dict.fromkeys(pairs, "category"))
