"""Whether a model's calls and scores go with the time to an event."""

import warnings
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._design.follow_up import FollowUp
from .._numerics.auc import Z95
from .._numerics.survival.concordance import concordance
from .._support.errors import InputError
from .._support.messages import warn

HALVES = ("lower half", "upper half")


@dataclass(frozen=True, repr=False)
class Survival:
    """The samples that score high against those that score low.

    `groups` names the two, the low one first: by their calls, or by the median score.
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
    concordance_interval: tuple[float, float]
    curves: pd.DataFrame

    @property
    def _measures(self) -> dict[str, str]:
        ratio = with_interval(self.hazard_ratio, self.hazard_ratio_interval, 2)
        return {
            "concordance": with_interval(self.concordance, self.concordance_interval),
            "hazard ratio": f"{ratio}, {self.groups[1]} against {self.groups[0]}",
            "log-rank p": f"{self.logrank_pvalue:.3g}",
        }

    def __repr__(self) -> str:
        title = f"Survival ({self.time}): {self.n_events:,} events among {self.n_samples:,} samples"
        return listing(title, self._measures)


def listing(title: str, measures: dict[str, str]) -> str:
    width = max(map(len, measures))
    return "\n".join([title, *(f"  {name:{width}}  {text}" for name, text in measures.items())])


def with_interval(value: float, interval: tuple[float, float], digits: int = 3) -> str:
    low, high = interval
    span = f" (95% interval {low:.{digits}f} to {high:.{digits}f})" if low < high else ""
    return "cannot be estimated" if np.isnan(value) else f"{value:.{digits}f}{span}"


def survival(follow_up: FollowUp, scores: np.ndarray, groups: tuple[str, str] = HALVES) -> Survival:
    """`scores` are those of all samples, or NaN. Any `groups` but the halves lie on either side of 0."""
    from statsmodels.duration.survfunc import survdiff

    outcome, follow_up = follow_up.outcome, follow_up.among(np.flatnonzero(~np.isnan(scores)))
    times, events, scores = follow_up.times, follow_up.events, scores[follow_up.rows]
    if not events.any():
        raise InputError(
            f"None of the {len(times):,} samples with a score, a time and an event had the event {outcome.event!r}.",
            "Check {time} and {event}.",
        )
    high = scores > (np.median(scores) if groups == HALVES else 0)
    statistic = pvalue = np.nan
    if high.any() and not high.all():
        with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):  # at no event were both at risk
            statistic, pvalue = survdiff(times, events, high)
    ratio, lowest, highest = _hazard_ratio(times, events, high)
    curves = [_curve(times[high == up], events[high == up], groups[up]) for up in np.unique(high).tolist()]
    agreement = concordance(times, events, scores)
    return Survival(
        time=outcome.time,
        event=outcome.event,
        n_samples=len(times),
        n_events=int(events.sum()),
        groups=groups,
        logrank_statistic=float(statistic),
        logrank_pvalue=float(pvalue),
        hazard_ratio=ratio,
        hazard_ratio_interval=(lowest, highest),
        concordance=agreement.value,
        concordance_interval=agreement.interval,
        curves=pd.concat(curves, ignore_index=True),
    )


def _hazard_ratio(times: np.ndarray, events: np.ndarray, high: np.ndarray) -> list[float]:
    from statsmodels.duration.hazard_regression import PHReg

    # The likelihood has a maximum only if each group has an event while the other is still at risk.
    for own in (high, ~high):
        if own.all() or not own.any() or not (times[own & events] <= times[~own].max()).any():
            warn(
                "One group has no event while the other is followed, so the hazard ratio cannot be estimated."
            )
            return [np.nan] * 3
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        fit = PHReg(times, high[:, None].astype(float), status=events, ties="efron").fit()
    return np.exp(fit.params[0] + np.array([0, -Z95, Z95]) * fit.bse[0]).tolist()


def _curve(times: np.ndarray, events: np.ndarray, group: str) -> pd.DataFrame:
    table = pd.Series(events).groupby(times).agg(["size", "sum"]).astype(int)
    at_risk = table["size"][::-1].cumsum()[::-1]
    columns = {"group": group, "time": table.index, "survival": (1 - table["sum"] / at_risk).cumprod()}
    counts = {"at_risk": at_risk, "events": table["sum"], "censored": table["size"] - table["sum"]}
    return pd.DataFrame(columns | counts)
