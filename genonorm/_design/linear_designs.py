"""The linear model of a plan, with its covariates, and with one row for each unit of replication."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from .._numerics.linear.correlation import is_identified, within_df
from .._numerics.linear.estimability import require_estimable
from .._numerics.linear.model import Clusters, Model, split_design
from .._numerics.replicates import merge_rows
from .._support.columns import column
from .._support.errors import DesignError
from .._support.levels import level_names
from .._support.messages import examples, note
from ..models._selector.covariates import Encoding
from .batches import Batch, indicators, is_named_like_a_batch
from .covariates import holds_numbers, read_covariates
from .outcomes import Number
from .plans import Plan

_MOST_UNPAIRED = 0.2  # with more samples alone in their group, a pairing would waste them


@dataclass(frozen=True)
class LinearDesign:
    plan: Plan
    units: np.ndarray  # for each of the plan's rows, its row in the model: repeats share one
    model: Model
    contrasts: list[np.ndarray]  # over the model's tested columns: the plan's main comparison, then its parts
    groups: np.ndarray | None  # of the model's rows, which share a correlation
    columns: list[str]  # of obs, that were read


def linear_design(
    obs: pd.DataFrame,
    plan: Plan,
    covariates: Sequence[str] = (),
    pairs: np.ndarray | None = None,
    groups: np.ndarray | None = None,
    *,
    batches: Sequence[Batch] = (),
    numeric: Collection[str] = (),
    merge: bool = True,
) -> LinearDesign:
    """`pairs` and `groups` are whole numbers from 0 for the plan's rows. An empty batch is one more batch."""
    table = read_covariates(obs, covariates, plan.rows, numeric)
    terms = {str(name): Encoding.learn(table[[name]]).design(table[[name]])[:, 1:] for name in table.columns}
    terms |= {batch.name: indicators(batch.levels) for batch in batches}
    own, contrasts = split_design(plan.design, [each.weights for each in (plan.main, *plan.parts)])
    model, units = own, np.arange(len(plan.rows))
    if terms:
        model = own.given(np.hstack([np.ones((len(units), 1)), *terms.values()]))
    if merge and (groups is not None or pairs is not None):
        units = _units(obs.iloc[plan.rows], plan, [str(name) for name in table.columns], pairs, groups)
    if units.max() + 1 < len(units):
        first = np.unique(units, return_index=True)[1]
        model = Model(merge_rows(model.nuisance, units), merge_rows(model.tested, units))
        pairs, groups = (None if codes is None else codes[first] for codes in (pairs, groups))
        note(
            f"Repeats of one individual and condition count once: {len(units):,} samples are averaged to "
            f"{len(first):,}.",
            "To count each sample, pass {groups:none}.",
        )
    model, groups = _with_clusters(model, pairs, groups)
    read = [str(column(obs, name).name) for name in covariates]
    design = LinearDesign(plan, units, model, contrasts, groups, [*plan.columns, *read])
    _require_estimable(design, own, terms)
    if (
        model.clusters is not None
        and (lone := (model.clusters.sizes[model.clusters.codes] == 1)[units]).any()
    ):
        note(
            f"{lone.sum():,} sample(s) have no partner, so they add nothing to the comparison within pairs: "
            f"{examples(obs.index[plan.rows[lone]])}."
        )
    return design


def _units(
    obs: pd.DataFrame, plan: Plan, covariates: list[str], pairs: np.ndarray | None, groups: np.ndarray | None
) -> np.ndarray:
    """A whole individual if what is compared never varies within one; or else each of its conditions."""
    owners = [codes for codes in (groups, pairs) if codes is not None]
    whole = _combined(owners)
    if _combined([whole, *(level_names(obs[name]) for name in plan.compared)]).max() == whole.max():
        return whole
    others = [name for name in (*plan.columns, *covariates) if is_a_condition(obs[name])]
    return _combined([whole, *(level_names(obs[name]) for name in (*plan.compared, *others))])


def is_a_condition(values: pd.Series) -> bool:
    """Repeats of one specimen may differ in their batch, or in a measure such as the RNA's quality."""
    is_measure = holds_numbers(values) and 3 * values.nunique() > max(len(values), 6)
    return not is_measure and not is_named_like_a_batch(values.name)


def _combined(keys: list[np.ndarray]) -> np.ndarray:
    return pd.MultiIndex.from_arrays(keys).factorize()[0]


def _with_clusters(
    model: Model, pairs: np.ndarray | None, groups: np.ndarray | None
) -> tuple[Model, np.ndarray | None]:
    """What is left of a group is a pairing, unless some comparison lies between groups."""
    if groups is not None and pairs is not None and _combined([groups, pairs]).max() == groups.max():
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


def _require_estimable(design: LinearDesign, own: Model, terms: dict[str, np.ndarray]) -> None:
    """`own` is the plan's model for each sample, without the covariates' `terms` or the pairs."""
    model, plan = design.model, design.plan
    if not model.estimable and not own.estimable:
        raise DesignError(
            f"The contrast ({plan.main.description}) cannot be estimated from {examples(plan.columns, 10)}: another "
            "term tells the same, or a combination of levels that it needs has no sample.",
            "Drop that term from {design}, or compare within one level, as in 'a[x]:b[y] - a[w]:b[y]'. "
            "For patients who lie within one group, use {groups}.",
        )
    if model.df < 1 and not model.paired and len(model.tested) < len(design.units):
        raise _too_few_individuals(len(model.tested))
    require_estimable(model, own, terms, is_number=isinstance(plan.outcome, Number))
