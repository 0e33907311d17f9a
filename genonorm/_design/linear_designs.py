"""The linear model of a plan, with its covariates and batches, and with one row for each unit of replication."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .._numerics.linear.correlation import is_identified, within_df
from .._numerics.linear.estimability import require_estimable
from .._numerics.linear.model import Clusters, Model
from .._numerics.replicates import joined, merge_rows
from .._support.columns import column
from .._support.errors import DesignError
from .._support.levels import group_codes, level_names
from .._support.messages import examples, note, warn
from ..models._selector.covariates import Encoding
from .batches import (
    Batch,
    adds_to,
    as_matrix,
    batches_of,
    can_fit,
    fitted_anyway,
    indicators,
    is_named_like_a_batch,
)
from .covariates import holds_numbers, read_covariates
from .outcomes import Number
from .plans import Plan
from .repeats import representatives, split

_MOST_UNPAIRED = 0.2  # with more samples alone in their group, a pairing would waste them


@dataclass(frozen=True)
class LinearDesign:
    plan: Plan
    units: np.ndarray  # for each of the plan's rows, its row in the model: repeats share one
    model: Model
    contrasts: list[np.ndarray]  # over the model's tested columns: the plan's main comparison, then its parts
    groups: np.ndarray | None  # of the model's rows, which share a correlation
    columns: list[str]  # of obs, that were read
    batches: dict[str, list[str]]  # their names, by how they entered the model


def linear_design(
    obs: pd.DataFrame,
    plan: Plan,
    covariates: list[str],
    batch: Any,
    paired: str | None,
    groups: np.ndarray | None,
    *,
    numeric: Collection[str],
    merge: bool,
) -> LinearDesign:
    """`groups` are whole numbers from 0 for the plan's rows."""
    obs, (own, contrasts) = obs.iloc[plan.rows], plan.tested
    pairs = None if paired is None else group_codes(level_names(column(obs, paired)))
    known = fitted_anyway(obs, [*plan.columns, *covariates], paired)
    batches = batches_of(obs, batch, obs[plan.compared], known)
    roles, groups = _batch_roles(batches, plan, fitted_anyway(obs, covariates, paired), groups)
    table = read_covariates(obs, covariates, slice(None), numeric)
    terms = {str(name): Encoding.learn(table[[name]]).design(table[[name]])[:, 1:] for name in table.columns}
    terms |= {each.name: indicators(each.levels) for each in batches if each.name in roles["fitted"]}
    model, units = own, np.arange(len(obs))
    if terms:
        model = own.given(np.hstack([np.ones((len(obs), 1)), *terms.values()]))
    if merge and (owners := [codes for codes in (groups, pairs) if codes is not None]):
        units = _units(obs, plan, list(table), owners)
    if len(first := representatives(units)) < len(obs):
        model = Model(merge_rows(model.nuisance, units), merge_rows(model.tested, units))
        pairs, groups = (None if codes is None else codes[first] for codes in (pairs, groups))
        note(
            f"Repeats of one individual and condition count once: {len(obs):,} samples are averaged to {len(first):,}.",
            "To count each sample, pass {groups:none}.",
        )
    model, groups = _with_clusters(model, pairs, groups)
    _require_estimable(model, plan, terms)
    if model.clusters and (lone := obs.index[model.clusters.sizes[model.clusters.codes][units] == 1]).size:
        note(
            f"{len(lone):,} sample(s) have no partner, so they add nothing to the comparison within pairs: "
            f"{examples(lone)}."
        )
    read = [*plan.columns, *covariates, *(each.column for each in batches)]
    return LinearDesign(plan, units, model, contrasts, groups, read, roles)


def _batch_roles(
    batches: list[Batch], plan: Plan, others: pd.DataFrame, groups: np.ndarray | None
) -> tuple[dict[str, list[str]], np.ndarray | None]:
    """A batch is a term; or else a group that counts once, if that leaves some to measure the noise by."""
    own, roles = plan.tested[0], defaultdict[str, list[str]](list)
    known = np.hstack([own.nuisance, as_matrix(others)])
    for batch in sorted(batches, key=lambda batch: -len(set(batch.levels))):  # plates hold their sites
        name, columns = batch.name, indicators(batch.levels)
        if columns.shape[1] == len(known) or not adds_to(known, columns):
            continue
        wider = joined([group_codes(batch.levels), *([] if groups is None else [groups])])
        if can_fit(columns, own.tested, known):
            roles["fitted"].append(name)
            known = np.hstack([known, columns])
            if (blank := others.index[batch.levels == ""]).size:
                note(f"{name} is empty for {examples(blank)}, which is fitted as one more batch.")
        elif groups is not None and wider.max() == groups.max():
            continue
        elif wider.max() > np.linalg.matrix_rank(plan.design[representatives(wider)]):
            roles["batches_as_repeats"].append(name)
            groups = wider
            note(f"{name} cannot be fitted beside what is compared, so its samples count as repeats.")
        else:
            roles["batches_left_out"].append(name)
            cause = f"The test leaves out the batch {name!r}, which cannot be told from what is compared."
            warn(cause, "Confirm the genes in samples that were processed together.")
    return roles, groups


def _units(obs: pd.DataFrame, plan: Plan, covariates: list[str], owners: list[np.ndarray]) -> np.ndarray:
    """A whole individual if what is compared never varies within one; or else each of its conditions."""
    whole = split(*owners)
    units = split(whole, *(level_names(obs[name]) for name in plan.compared))
    others = [level_names(obs[name]) for name in (*plan.columns, *covariates) if is_a_condition(obs[name])]
    return whole if units.max() == whole.max() else split(units, *others)


def is_a_condition(values: pd.Series) -> bool:
    """Repeats of one specimen may differ in their batch, or in a measure such as the RNA's quality."""
    is_measure = holds_numbers(values) and 3 * values.nunique() > max(len(values), 6)
    return not is_measure and not is_named_like_a_batch(values.name)


def _with_clusters(
    model: Model, pairs: np.ndarray | None, groups: np.ndarray | None
) -> tuple[Model, np.ndarray | None]:
    """What is left of a group is a pairing, unless some comparison lies between groups."""
    if groups is not None and pairs is not None and split(groups, pairs).max() == groups.max():
        groups = None  # each lies within a pair
    if groups is None or (sizes := np.bincount(groups)).max() == 1:
        return replace(model, clusters=None if pairs is None else Clusters(pairs)), None
    if pairs is not None:
        model = model.given(pairs[:, None] == np.unique(pairs))
    paired = replace(model, clusters=Clusters(groups))
    is_within = paired.estimable and paired.df > 0
    if is_within and (np.mean(sizes[groups] == 1) <= _MOST_UNPAIRED or not is_identified(model, groups)):
        note("What is compared varies within individuals, so each is compared with itself.")
        return paired, None
    if model.estimable and model.df > 0 and within_df(model, groups) == model.df:
        raise _too_few_individuals(len(sizes))
    return model, groups


def _too_few_individuals(count: int) -> DesignError:
    return DesignError(
        f"Too few groups are compared: the samples are repeats of {count:,} individuals, which leaves nothing to "
        "measure how individuals vary.",
        "Check {groups}: it should name the patient or animal, with several in each class.",
    )


def _require_estimable(model: Model, plan: Plan, terms: dict[str, np.ndarray]) -> None:
    own = plan.tested[0]
    if not model.estimable and not own.estimable:
        raise DesignError(
            f"The contrast ({plan.main.description}) cannot be estimated from {examples(plan.columns, 10)}: another "
            "term tells the same, or a combination of levels that it needs has no sample.",
            "Drop that term from {design}, or compare within one level, as in 'a[x]:b[y] - a[w]:b[y]'. "
            "For patients who lie within one group, use {groups}.",
        )
    if model.df < 1 and not model.paired and len(model.tested) < len(plan.rows):
        raise _too_few_individuals(len(model.tested))
    require_estimable(model, own, terms, is_number=isinstance(plan.outcome, Number))
