"""Whether a model's calls and scores go with the time to an event."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from .._numerics.auc import Z95
from .._store.samples.labels import column
from .._support.errors import DataWarning, InputError
from .._support.levels import level_names
from .._support.messages import examples, note, warn

_HAPPENED = "1 true yes y dead died deceased death event relapse relapsed recurred recurrence progressed"
_NOT_YET = "0 false no n alive living censored"
_EVENTS = dict.fromkeys(_HAPPENED.split(), 1.0) | dict.fromkeys(_NOT_YET.split(), 0.0) | {"": np.nan}
_CODED_CLASSES = ("1", "0", "true", "false", "yes", "no")  # "called True" would tell a reader nothing
_NO_VALUE = ("", "na", "n/a", "nan", "--")


@dataclass(frozen=True, repr=False)
class Survival:
    """The samples that score high against those that score low.

    `groups` names the two, the low one first: by their calls or, if all are called alike, by the median score.
    `hazard_ratio` is the high group's against the low one's, from a Cox model with Efron's ties, and NaN if it has
    no finite estimate. `concordance` is Harrell's C of the score: above 0.5, a higher score means an earlier event.
    `curves` has the Kaplan-Meier estimates: ``group``, ``time``, ``survival``, ``at_risk``, ``events``, ``censored``.
    """

    time: str
    event: str
    n_samples: int
    n_events: int
    groups: tuple[str, str]
    logrank_statistic: float
    logrank_pvalue: float
    hazard_ratio: float
    hazard_ratio_interval: tuple[float, float]
    concordance: float
    curves: pd.DataFrame

    def __repr__(self) -> str:
        low, high = self.hazard_ratio_interval
        ratio = f"{self.hazard_ratio:.2f} (95% interval {low:.2f} to {high:.2f})"
        return (
            f"Survival ({self.time}): {self.n_events:,} events among {self.n_samples:,} samples\n"
            f"  hazard ratio  {ratio if np.isfinite(self.hazard_ratio) else 'cannot be estimated'}, "
            f"{self.groups[1]} against {self.groups[0]}\n"
            f"  log-rank p    {self.logrank_pvalue:.3g}\n"
            f"  concordance   {self.concordance:.3f}"
        )


def read_follow_up(adata: AnnData, time: str | None, event: str | None) -> pd.DataFrame | None:
    """The time and the event as numbers, under their columns' names, with NaN where they are unknown."""
    if time is None and event is None:
        return None
    if time is None or event is None:
        raise InputError("Survival needs both a time and an event.", "Pass {time} and {event}.")
    given, happened = column(adata.obs, time), column(adata.obs, event)
    if given.name == happened.name:
        raise InputError(
            f"The time and the event are both the column {time!r}.", "Correct {time} or {event}."
        )
    texts = pd.Series(level_names(given), adata.obs_names)
    times = pd.to_numeric(texts, errors="coerce").astype(float)
    if (unread := texts[~np.isfinite(times) & ~texts.str.lower().isin(_NO_VALUE)]).size:
        raise InputError(
            f"The time {time!r} must be a number, but holds {examples(unread.unique())}.",
            "Give the time since the start of follow-up, and leave it empty where it is unknown.",
        )
    if (negative := times.index[times < 0]).size:
        raise InputError(
            f"The time {time!r} is negative for {examples(negative)}.",
            "Give the time since the start of follow-up, and leave it empty where it is unknown.",
        )
    return pd.DataFrame({given.name: times, happened.name: _events(happened)})


def _events(happened: pd.Series) -> list[float]:
    levels = ["" if level.lower() in _NO_VALUE else level for level in level_names(happened)]
    # cBioPortal writes "1:DECEASED", and GEO "relapse: no".
    said = {level: level[0] if level[:2] in ("0:", "1:") else level.rpartition(":")[2] for level in levels}
    words = {level: text.strip().lower() for level, text in said.items()}
    if unknown := sorted(level for level, word in words.items() if word not in _EVENTS):
        raise InputError(
            f"The event {happened.name!r} holds {examples(unknown)}.",
            "Code it as 1 or True where the event happened, and 0 or False where follow-up ended without it.",
        )
    if events := [level for level, word in words.items() if _EVENTS[word] == 1]:
        cause = f"In {happened.name!r}, {examples(events)} is taken to mean that the event happened."
        if "censor" in str(happened.name).lower():
            warn(
                DataWarning(
                    cause, "If it means censored, as the name suggests, give a column of the opposite."
                )
            )
        else:
            note(cause)
    return [_EVENTS[words[level]] for level in levels]


def _check_left_out(follow_up: pd.DataFrame) -> None:
    time, event = follow_up.columns
    partly = follow_up[follow_up.isna().sum(axis=1) == 1]
    if not (follow_up.dropna()[event] == 0).any() and (partly[event] != 1).any():
        raise InputError(
            f"Every sample with both a time and an event had the event, and {len(partly):,} others have only one of "
            f"{time!r} and {event!r}. Without the patients who had no event, survival would be wrong.",
            "Give those the time of their last follow-up, and the event 0.",
        )
    if (unknown := follow_up.index[follow_up.isna().any(axis=1)]).size:
        note(
            f"{len(unknown):,} sample(s) lack a time or an event, and are left out of survival: {examples(unknown)}."
        )


def survival(follow_up: pd.DataFrame, scores: np.ndarray, classes: tuple[str, str]) -> Survival:
    from statsmodels.duration.survfunc import survdiff

    _check_left_out(follow_up)
    time, event = follow_up.columns
    known = follow_up.notna().all(axis=1).to_numpy() & ~np.isnan(scores)
    (times, events), scores = follow_up.to_numpy()[known].T, scores[known]
    if not events.any():
        raise InputError(
            f"None of the {known.sum():,} samples with a score, a time and an event had the event {event!r}.",
            "Check {time} and {event}, or leave them out.",
        )
    if classes[1].lower() in _CODED_CLASSES:
        classes = ("control", "case")
    high, groups = scores > 0, (f"called {classes[0]}", f"called {classes[1]}")
    if high.all() or not high.any():
        high, groups = scores > np.median(scores), ("lower half", "upper half")
        note("Every sample has the same call, so the survival curves split them at the median score.")
    with np.errstate(all="ignore"):
        try:
            statistic, pvalue = survdiff(times, events, high) if high.any() else (np.nan, np.nan)
        except np.linalg.LinAlgError:  # at no event were both groups at risk
            statistic, pvalue = np.nan, np.nan
    ratio, *interval = _hazard_ratio(times, events, high)
    curves = [
        _curve(times[high == side], events[high == side], groups[side]) for side in np.unique(high).tolist()
    ]
    return Survival(
        *(time, event, len(times), int(events.sum()), groups, float(statistic), float(pvalue)),
        *(
            ratio,
            (interval[0], interval[1]),
            concordance(times, events, scores),
            pd.concat(curves, ignore_index=True),
        ),
    )


def _hazard_ratio(times: np.ndarray, events: np.ndarray, high: np.ndarray) -> list[float]:
    from statsmodels.duration.hazard_regression import PHReg

    # The likelihood has a maximum only if each group has an event while the other is still at risk.
    for own in (high, ~high):
        if own.all() or not (times[own & (events > 0)] <= times[~own].max()).any():
            warn(
                "One group has no event while the other is followed, so the hazard ratio cannot be estimated."
            )
            return [np.nan] * 3
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        fit = PHReg(times, high[:, None].astype(float), status=events, ties="efron").fit()
    return np.exp(fit.params[0] + np.array([0, -Z95, Z95]) * fit.bse[0]).tolist()


def _curve(times: np.ndarray, events: np.ndarray, group: str) -> pd.DataFrame:
    from statsmodels.duration.survfunc import SurvfuncRight

    table = pd.Series(events).groupby(times).agg(["size", "sum"]).astype(int)
    with np.errstate(all="ignore"):
        estimate = SurvfuncRight(times, events)
    steps = np.searchsorted(estimate.surv_times, table.index, side="right")
    columns = {"group": group, "time": table.index, "survival": np.r_[1.0, estimate.surv_prob][steps]}
    counts = {"at_risk": table["size"][::-1].cumsum()[::-1], "events": table["sum"]}
    return pd.DataFrame(columns | counts | {"censored": table["size"] - table["sum"]})


def concordance(times: np.ndarray, events: np.ndarray, scores: np.ndarray) -> float:
    """Of the pairs whose order of events is known, the share in which the earlier scores higher; ties count half."""
    agreement = pairs = 0.0
    for sample in np.flatnonzero(events):
        later = scores[(times > times[sample]) | ((times == times[sample]) & (events == 0))]
        agreement += np.sum(later < scores[sample]) + np.sum(later == scores[sample]) / 2
        pairs += len(later)
    return float(agreement / pairs) if pairs else np.nan
