"""How batches enter a linear model: as terms, or else as groups whose samples count once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._numerics.linear.model import split_design
from .._numerics.quality.ties import rank
from .._numerics.replicates import joined
from .._support.columns import column, is_none
from .._support.levels import group_codes, level_names
from .._support.messages import examples, note, warn
from .._support.parameters import as_names
from .batches import Batch, as_matrix, can_fit, default_batches, indicators
from .plans import Plan
from .repeats import representatives


@dataclass(frozen=True)
class BatchTerms:
    fitted: list[Batch]  # each with a level for every one of the plan's rows
    groups: np.ndarray | None
    columns: list[str]  # of obs, that were read
    unfitted: dict[str, list[str]]  # for the record: the batches that count as repeats, and those left out


def batches_of(obs: pd.DataFrame, batch: Any, outcome: Sequence[str], others: Sequence[str]) -> list[Batch]:
    """What a step's `batch` stands for: the named columns, and any other batch that is still tied to the outcome.

    `others` are the columns that are fitted anyway.
    """
    if is_none(obs, batch):
        return []
    named = [Batch(str(column(obs, name).name), level_names(column(obs, name))) for name in as_names(batch)]
    known = obs[[name for name in dict.fromkeys(others) if name not in outcome]]
    found = default_batches(
        obs, obs[list(outcome)], known.assign(**{each.column: each.levels for each in named})
    )
    for each in found:
        note(each.sentence, "To fit no batch, pass {batch:none}.")
    return named + found


def batch_terms(
    obs: pd.DataFrame,
    plan: Plan,
    batch: Any,
    covariates: Sequence[str],
    paired: str | None,
    groups: np.ndarray | None,
) -> BatchTerms:
    """`groups` are whole numbers from 0 for the plan's rows."""
    obs = obs.iloc[plan.rows]
    names = [str(column(obs, name).name) for name in (*covariates, *as_names(paired))]
    if paired is not None:
        obs = obs.astype({names[-1]: "category"})
    if not (batches := batches_of(obs, batch, plan.compared, [*plan.columns, *names])):
        return BatchTerms([], groups, [], {})
    own = split_design(plan.design, [each.weights for each in (plan.main, *plan.parts)])[0]
    known, fitted = np.hstack([own.nuisance, as_matrix(obs[list(dict.fromkeys(names))])]), []
    unfitted: dict[str, list[str]] = {}
    for each in sorted(
        batches, key=lambda each: -len(set(each.levels))
    ):  # plates hold the sites that they lie in
        columns = indicators(each.levels)
        if columns.shape[1] == len(obs) or rank(known, columns) == rank(known):
            continue
        if can_fit(columns, own.tested, known):
            fitted.append(each)
            known = np.hstack([known, columns])
            if (blank := obs.index[each.levels == ""]).size:
                note(f"{each.name} is empty for {examples(blank)}, which is fitted as one more batch.")
        elif (wider := _as_groups(each, groups, plan.design)) is None:
            unfitted.setdefault("batches_left_out", []).append(each.name)
        elif wider is not groups:
            groups = wider
            unfitted.setdefault("batches_as_repeats", []).append(each.name)
    return BatchTerms(fitted, groups, [each.column for each in batches], unfitted)


def _as_groups(batch: Batch, groups: np.ndarray | None, design: np.ndarray) -> np.ndarray | None:
    """Each batch then counts as one observation, if that leaves some to measure the noise by. If not, `None`."""
    wider = joined([group_codes(batch.levels), *([] if groups is None else [groups])])
    if groups is not None and wider.max() == groups.max():
        return groups
    if wider.max() + 1 > np.linalg.matrix_rank(design[representatives(wider)]) + 1:
        note(f"{batch.name} cannot be fitted beside what is compared, so its samples count as repeats.")
        return wider
    cause = f"The test leaves out the batch {batch.name!r}, which cannot be told from what is compared."
    warn(cause, "Confirm the genes in samples that were processed together.")
    return None
