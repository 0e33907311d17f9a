"""The Cox model without genes, with one row for each patient, and the linear model of what it leaves."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._numerics.linear.model import Model
from .._numerics.replicates import first_rows, merge_rows
from .._numerics.survival.cox import Cox
from .._support.columns import is_none
from .._support.errors import DesignError
from .._support.messages import examples, note, warn
from ..models._selector.covariates import Encoding
from .batches import default_batches, indicators, named_batches
from .covariates import read_covariates
from .follow_up import FollowUp
from .linear_designs import LinearDesign
from .plans import plan_number
from .repeats import representatives, split

_EVENTS_PER_TERM = 5
_MOST_UNLIKE = 0.02  # of the samples: so few repeats cannot change a test, even if they count apart


@dataclass(frozen=True)
class SurvivalDesign(LinearDesign):
    """Its linear model is that of the martingale residuals."""

    cox: Cox
    n_events: int
    n_terms: int  # with the gene


def survival_design(
    obs: pd.DataFrame,
    follow_up: FollowUp,
    covariates: Sequence[str],
    strata: Any,
    groups: np.ndarray | None,
    numeric: Sequence[str] = (),
) -> SurvivalDesign:
    """`groups` are whole numbers from 0 for the rows of `follow_up`."""
    obs, own = obs.iloc[follow_up.rows], [follow_up.outcome.time, follow_up.outcome.event]
    batches = [] if is_none(obs, strata) else named_batches(obs, strata)
    table = read_covariates(obs, covariates, slice(None), numeric)
    if twice := [name for name in (*table.columns, *(batch.name for batch in batches)) if name in own]:
        cause = f"{twice[0]!r} is the outcome itself, so it cannot be adjusted for."
        raise DesignError(cause, "Name it once.")
    units = _patients(follow_up, groups, obs.index)
    first = representatives(units)
    times, events = follow_up.times[first], follow_up.events[first]
    terms = merge_rows(Encoding.learn(table).design(table)[:, 1:], units)
    n_events, n_terms = int(events.sum()), terms.shape[1] + 1
    _check_events(n_events, n_terms)

    def model() -> tuple[Cox, np.ndarray]:
        codes = split(np.zeros(len(first)), *(batch.levels[first] for batch in batches))
        return Cox(times, events, terms, codes), codes

    if not is_none(obs, strata):
        residuals = pd.DataFrame({"survival ": model()[0].residuals[units]}, obs.index)
        known = table.assign(**{batch.column: batch.levels for batch in batches})
        for batch in default_batches(obs, residuals, known):
            batches.append(batch)
            cause = f"The batch {batch.name!r} goes with survival, so patients are compared only within it."
            note(
                cause,
                "To prevent that, pass {strata:none}.",
                run_remedy="To fit no batch, pass {batch:none}.",
            )
    (cox, codes), names = model(), [batch.name for batch in batches]
    linear = Model(np.hstack([indicators(codes), terms]), cox.residuals[:, None])
    if not linear.estimable or linear.df < 1 or np.abs(cox.residuals).max() < 1e-3:
        raise DesignError(
            f"The covariates and strata ({examples([*table.columns, *names]) or 'none'}) "
            f"leave nothing for a gene to explain among {len(first):,} patients.",
            "Use fewer, or merge their rare levels.",
        )
    plan = plan_number(follow_up.outcome, follow_up.rows, cox.residuals[units], own)
    read = [*own, *covariates, *(batch.column for batch in batches)]
    roles = {"fitted": names}
    return SurvivalDesign(plan, units, linear, [np.eye(1)], None, read, roles, cox, n_events, n_terms)


def _patients(follow_up: FollowUp, groups: np.ndarray | None, samples: pd.Index) -> np.ndarray:
    if groups is None or len(set(groups)) == len(groups):
        return np.arange(len(samples))
    units = pd.factorize(groups)[0]
    first = first_rows(units)
    unlike = (follow_up.times != follow_up.times[first]) | (follow_up.events != follow_up.events[first])
    named = examples(samples[units == units[unlike.argmax()]])
    cause = f"The samples {named} are taken for one patient's, but differ in their time or event."
    if unlike.mean() > _MOST_UNLIKE:
        raise DesignError(
            cause,
            "Keep the samples from the start of follow-up. If they are different patients, check {groups}; "
            "a hospital or a batch belongs in {strata}.",
            run_remedy="Keep the samples from the start of follow-up. If they are different patients, check "
            "{groups}; a hospital belongs in {batch}.",
        )
    if unlike.any():
        warn(f"{cause} Such samples count as separate patients.", "Check the sample sheet.")
        units = split(units, follow_up.times, follow_up.events)
    if (count := units.max() + 1) < len(units):
        cause = f"Repeats of one patient count once: {len(units):,} samples are averaged to {count:,}."
        note(cause, "To count each sample, pass {groups:none}.")
    return units


def _check_events(n_events: int, n_terms: int) -> None:
    if n_events <= n_terms:
        raise DesignError(
            f"There are too few events: {n_events} cannot support a Cox model with {n_terms} term(s).",
            "Check {event}" + (", or use fewer {covariates}." if n_terms > 1 else "."),
        )
    if n_events < _EVENTS_PER_TERM * n_terms:
        warn(
            f"There are only {n_events} events for {n_terms} term(s) of the Cox model, so its p-values run small "
            "and its hazard ratios large.",
            "Use fewer {covariates}." if n_terms > 1 else "",
        )
