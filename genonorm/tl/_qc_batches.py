"""Warning when the classes were processed apart."""

import re
import warnings
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from .._numerics.quality.ties import decides, tied_as_groups, tied_in_order
from .._store.samples.labels import column
from .._store.samples.phenotypes import users_column
from .._support.errors import DataWarning
from .._support.levels import level_names
from .._support.messages import warn
from ._qc_sex import words

_MOST_CLASSES = 12  # more distinct values are a measurement
_BATCH_WORDS = {"batch", "plate", "lane", "flowcell", "run", "slide", "sentrix", "chip"}
_BATCH_NAME = re.compile(r"batch|btch|flow.?cell|lib(rary)?.?prep|^(study.?site|cent(re|er))$", re.IGNORECASE)
_DATE_WORDS = {"date", "scandate", "rundate", "datum", "scanned"}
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


def warn_if_tied(adata: AnnData, label: str, batch: Sequence[str]) -> list[str]:
    """Warn of each column that is tied to the label, among `batch` and the batches and dates found in obs."""
    phenotype, batch = column(adata.obs, label), [str(column(adata.obs, name).name) for name in batch]
    classes, label = level_names(phenotype), users_column(adata, str(phenotype.name))
    if not 2 <= len(set(classes) - {""}) <= _MOST_CLASSES:
        return []
    tied = []
    for name, levels, times in _candidates(adata.obs.drop(columns=[label, phenotype.name]), batch):
        known = (classes != "") & (levels != "")
        if how := _tie(levels[known], classes[known], None if times is None else times[known]):
            warn(_warning(name, label, how, levels[known], classes[known], named=name in batch))
            tied.append(name)
    return tied


def _candidates(
    obs: pd.DataFrame, batch: Sequence[str]
) -> Iterator[tuple[str, np.ndarray, np.ndarray | None]]:
    """Each column's name, its levels and, for dates whose order is certain, the days as numbers."""
    for name, values in obs.items():
        if name not in batch and _OTHER_DATES.search(str(name)):
            continue
        named = set(words(name))
        if (
            pd.api.types.is_numeric_dtype(values) and named & _DATE_WORDS
        ):  # 20050623, or a spreadsheet's serial
            days = np.floor(values.to_numpy(float, na_value=np.nan))
            yield str(name), level_names(pd.Series(days)), days
        elif (dates := _dates(values)) is not None:
            yield str(name), *dates
        elif name in batch or named & (_BATCH_WORDS | _DATE_WORDS) or _BATCH_NAME.search(str(name)):
            yield str(name), level_names(values), None


def _dates(values: pd.Series) -> tuple[np.ndarray, np.ndarray | None] | None:
    if pd.api.types.is_numeric_dtype(values):
        return None
    codes, distinct = pd.factorize(np.where(values.isna(), None, values.astype(str)))
    texts = [text.strip() for text in distinct]
    dated = [text if _DATE.match(text) else None for text in texts]
    if not texts or 2 * dated.count(None) > len(texts):
        return None
    leading = [
        [int(part) for part in re.split(r"\D", text)[:2]] for text in texts if _DAY_AND_MONTH.match(text)
    ]
    day_first, month_first = (any(parts[place] > 12 for parts in leading) for place in (0, 1))
    days = pd.Series([_day(text, day_first) for text in dated] + [pd.NaT], dtype="datetime64[s]").iloc[codes]
    if days.isna().all():
        return None
    in_order = not leading or day_first != month_first
    times = days.to_numpy().astype(np.int64) if in_order else None
    return days.dt.strftime("%Y-%m-%d").fillna("").to_numpy(object), times


def _day(text: str | None, day_first: bool) -> object:
    if text is None:
        return pd.NaT
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of a time zone that it does not know, which leaves the day as it is
        moment = pd.to_datetime(
            text, errors="coerce", format="mixed", dayfirst=day_first and bool(_DAY_AND_MONTH.match(text))
        )
    return pd.NaT if pd.isna(moment) or moment.year < 1900 else moment.tz_localize(None).normalize()


def _tie(levels: np.ndarray, classes: np.ndarray, times: np.ndarray | None) -> str | None:
    if len(set(levels)) < 2 or len(set(classes)) < 2:
        return None
    batches, codes = pd.factorize(levels)[0], pd.factorize(classes)[0]
    if decides(batches, codes):
        return "wholly"
    if times is not None and tied_in_order(times, codes):
        return "in time"
    return "partly" if tied_as_groups(batches, codes) else None


def _warning(
    name: str, label: str, how: str, levels: np.ndarray, classes: np.ndarray, *, named: bool
) -> DataWarning:
    start = f"The column {name!r} is tied to the label {label!r}"
    if how == "wholly":
        return DataWarning(
            f"{start}: none of its {len(set(levels))} values has samples of two classes. No method can tell a "
            "difference between the classes from one between these batches.",
            "Confirm the genes in samples that were processed together.",
        )
    cause = f"{start}: {_example(levels, classes)}. A gene that differs may be following the batch."
    if named:
        return DataWarning(f"{cause} Allowing for the batch takes some of the real difference with it.")
    if 2 * len(set(levels)) > len(levels):
        return DataWarning(cause, "Group its values into a few batches, such as months, and allow for those.")
    return DataWarning(
        cause,
        "Pass {covariates:{column}} to the test.",
        run_remedy="Pass {batch:{column}} to allow for it.",
        column=name,
    )


def _example(levels: np.ndarray, classes: np.ndarray) -> str:
    """The level that is most lopsided or, where levels are too small to show that, the earlier half."""
    if 2 * len(set(levels)) > len(levels):
        middle = np.sort(levels)[(len(levels) - 1) // 2]
        levels = np.where(levels <= middle, f"{middle} or before", f"after {middle}")
    table = pd.crosstab(levels, classes)
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / len(levels)
    row, side = np.unravel_index(np.argmax((table.to_numpy() - expected) / np.sqrt(expected)), table.shape)
    inside, size = int(table.iat[row, side]), int(table.iloc[row].sum())
    return (
        f"{inside} of the {size} samples with {str(table.index[row])!r} are {str(table.columns[side])!r}, against "
        f"{table.iloc[:, side].sum() - inside} of the other {len(levels) - size}"
    )
