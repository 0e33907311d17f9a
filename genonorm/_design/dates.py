"""Reading the dates that a column of samples holds, however they are written."""

import re
import warnings

import numpy as np
import pandas as pd

_DAY_AND_MONTH = re.compile(r"\d{1,2}([-/.])\d{1,2}\1\d{2}")
_DATE = re.compile(
    r"\d{4}[-/.]\d{1,2}[-/.]\d|(19|20)\d\d-\d\d$|\d{1,2}([-/.])\d{1,2}\2\d{2}|"
    r".{0,12}?(?<![a-z])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}[-/., ]*\d",
    re.IGNORECASE,
)
_SPREADSHEET_DAYS = (25_569, 73_051)  # 1970 and 2100, as spreadsheets count


def days_of_numbers(values: pd.Series) -> pd.Series | None:
    """Dates written as 20050623, or as a spreadsheet's serial numbers."""
    numbers = pd.Series(np.floor(values.to_numpy(float, na_value=np.nan)))
    if numbers.dropna().between(*_SPREADSHEET_DAYS).all():
        return pd.to_datetime(numbers, unit="D", origin="1899-12-30")
    days = pd.to_datetime(numbers.map("{:.0f}".format), format="%Y%m%d", errors="coerce")
    return days if days.count() == numbers.count() else None


def days_of_texts(values: pd.Series) -> tuple[pd.Series, bool] | None:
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
