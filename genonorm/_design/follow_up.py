"""Times and events as people write them, read as numbers."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._support.errors import InputError
from .._support.levels import level_name, level_names, matching
from .._support.messages import examples, note
from .outcomes import Survival

_UNKNOWN = re.compile(
    r"\[?(|na|n/a|nan|null|nd|\?|\.|'?-+|unknown|missing|not (available|applicable|reported|evaluated|known))\]?"
)
_NOT_YET = re.compile(
    r"alive|living|censor|free\b|remission|surviv(ed|or)|^(ned|awd)$|^(non?|not|without)\W+\w"
)
_HAPPENED = re.compile(r"dead|died|deceased|death|event|relaps|recur|progress|metasta|expired|^dod$")
_CODES = ({"0": False, "1": True}, {"1": False, "2": True}, {"no": False, "yes": True})
_SPELLINGS = {"true": "yes", "false": "no", "y": "yes", "n": "no", "t": "yes", "f": "no"}
# Under such a heading, 1 or yes may as well mean that nothing happened.
_TWO_FACED = re.compile(r"(^|[^a-z])cens|censor|cnsr|alive|living|surviv(e|or|ing)|(free|survival)[^a-z]*$")
_LEGEND = re.compile(r"\b([012])\s*[=:]\s*([a-z][a-z -]*)")


@dataclass(frozen=True)
class FollowUp:
    """Of the samples that have both a time and an event."""

    rows: np.ndarray
    times: np.ndarray
    events: np.ndarray  # True where follow-up ended in the event
    outcome: Survival

    def among(self, rows: np.ndarray) -> "FollowUp":
        kept = np.isin(self.rows, rows)
        return FollowUp(self.rows[kept], self.times[kept], self.events[kept], self.outcome)


def follow_up_from(time: pd.Series, event: pd.Series, event_value: Any = None) -> FollowUp:
    """`event_value` is the value, or the values, by which `event` says that it happened."""
    if time.name == event.name:
        raise InputError(
            f"The time and the event are both the column {time.name!r}.", "Correct {time} or {event}."
        )
    name, times, levels = str(event.name), _times(time), _levels(event)
    happened = _event_levels(name, sorted(set(levels) - {""}), event_value)
    events, known = np.isin(levels, happened), ~np.isnan(times) & (levels != "")
    if not events[known].any():
        raise InputError(
            f"There are no events: none of the {known.sum():,} samples with a value in both {time.name!r} and "
            f"{event.name!r} had one.",
            "Check {time} and {event}, and name the event's value with {event_value}.",
        )
    partly = np.isnan(times) != (levels == "")
    if events[known].all() and (partly & ~events).any():
        raise InputError(
            f"Every sample with both a time and an event had the event, and {partly.sum():,} others have only one of "
            f"{time.name!r} and {event.name!r}. Without the patients who had no event, survival would be wrong.",
            "Give those the time of their last follow-up, and the event 0.",
        )
    if np.ptp(times[known]) == 0:
        raise InputError(f"The time {time.name!r} is the same for every sample.", "Check {time}.")
    others = sorted(set(levels[known & ~events]))
    rest = f", and {examples(others)} that follow-up ended without it" if others else ""
    cause = f"In {name!r}, {examples(happened)} is taken to mean that the event happened{rest}."
    note(cause, "To change that, pass {event_value}.")
    if not known.all():
        note(
            f"{np.sum(~known):,} sample(s) lack a time or an event, and are left out of survival: "
            f"{examples(time.index[~known])}."
        )
    value = " or ".join(happened)
    outcome = Survival(name="survival", column=name, time=str(time.name), event=name, event_value=value)
    return FollowUp(np.flatnonzero(known), times[known], events[known], outcome)


def _levels(values: pd.Series) -> np.ndarray:
    names = level_names(values)
    return np.where([bool(_UNKNOWN.fullmatch(_last_part(name))) for name in names], "", names)


def _last_part(text: str) -> str:
    """GEO writes "relapse: no", and cBioPortal "1:DECEASED"."""
    return text.rpartition(":")[2].strip().casefold()


def _times(time: pd.Series) -> np.ndarray:
    if time.dtype.kind == "m":
        time = time / pd.Timedelta(days=1)
    texts = pd.Series(_levels(time), time.index, object)
    plain = texts.str.replace(r"^[^\d:]+:\s*", "", regex=True)
    if plain.str.fullmatch(r"\d+,(\d{1,2}|\d{4,})|0,\d+").any():  # "1,200" alone could be either
        plain = plain.str.replace(",", ".")
    times = pd.to_numeric(plain, errors="coerce").to_numpy(float)
    remedy = "Give the time since the start of follow-up, and leave it empty where it is unknown."
    if (unread := texts[~np.isfinite(times) & (texts != "")]).size:
        raise InputError(
            f"The time {time.name!r} must be a number, but holds {examples(unread.unique())}.", remedy
        )
    if (negative := time.index[times < 0]).size:
        raise InputError(f"The time {time.name!r} is negative for {examples(negative)}.", remedy)
    return times


def _event_levels(column: str, levels: list[str], event_value: Any) -> list[str]:
    if event_value is not None:
        return _named_levels(column, levels, event_value)
    if (meanings := _meanings(column, levels)) is None:
        raise InputError(
            f"The event {column!r} holds {examples(levels)}, and it is not clear which means that it happened.",
            "Name that value with {event_value}; all others then mean that follow-up ended without it.",
        )
    return [level for level, meaning in zip(levels, meanings, strict=True) if meaning]


def _named_levels(column: str, levels: list[str], event_value: Any) -> list[str]:
    happened = set()
    for value in event_value if np.ndim(event_value) else [event_value]:
        name = level_name(value)
        found = [matching(part, levels) for part in ([name] if name in levels else name.split(" or "))]
        alike = [level for level in levels if name.casefold() in (_last_part(level), _code(level))]
        if not (chosen := [level for level in found if level] or alike):
            raise InputError(
                f"There are no events: {column!r} has no value {name!r}.",
                "Give {event_value} one of {levels}.",
                levels=examples(levels, 10),
            )
        happened.update(chosen)
    return sorted(happened)


def _code(level: str) -> str:
    word = found[1] if (found := re.match(r"([012])\s*[:=]", level)) else _last_part(level).removesuffix(".0")
    return _SPELLINGS.get(word, word)


def _in_words(text: str) -> bool | None:
    text = text.replace("_", " ")
    return False if _NOT_YET.search(text) else True if _HAPPENED.search(text) else None


def _meanings(column: str, levels: list[str]) -> list[bool | None] | None:
    """Whether each level is the event: by its own words, by a legend in the heading, or by a usual code."""
    codes, heading = [_code(level) for level in levels], column.casefold()
    words = [_in_words(_last_part(level)) for level in levels]
    if None not in words:
        return words
    if True in words and all(word or code in ("no", "none") for word, code in zip(words, codes, strict=True)):
        return [bool(word) for word in words]
    legend = {code: said for code, text in _LEGEND.findall(heading) if (said := _in_words(text)) is not None}
    if len(codes) == 2 and len(told := [code for code in codes if code in legend]) == 1:
        return [legend[told[0]] == (code == told[0]) for code in codes]
    if legend.keys() >= set(codes):
        return [legend[code] for code in codes]
    if not _TWO_FACED.search(heading):
        for usual in _CODES:
            if usual.keys() >= set(codes):
                return [usual[code] for code in codes]
    return None
