"""The samples that a run analyses: none that is empty, one for each specimen, and the batches that they came in."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._design.batches import (
    as_matrix,
    batches_of,
    can_fit,
    combined_levels,
    fitted_anyway,
    indicators,
    outcome_matrix,
)
from .._design.classes import as_categories
from .._design.linear_designs import is_a_condition
from .._formats.tables.columns import storable_name
from .._store.runs import add_sample_choice, read_run, store_run
from .._store.samples.repeats import MERGED, holds_pairs
from .._store.values.layers import read_layer
from .._support.errors import InputError
from .._support.levels import level_names
from .._support.messages import examples, warn
from ..pp._merge_replicates import merge
from .question import Question

_FEWEST_GENES = 20  # among fewer, zeros alone may be a measurement


def without_empty_samples(adata: AnnData) -> AnnData:
    """Those without values, or with zeros alone."""
    values = read_layer(adata, None).values
    rows = np.flatnonzero(~_has_values(values[:, :_FEWEST_GENES]))  # which nearly always settles it
    if adata.n_vars < _FEWEST_GENES or not rows.size or not (rows := rows[~_has_values(values[rows])]).size:
        return adata
    names = adata.obs_names[rows]
    if 2 * len(names) >= adata.n_obs:
        raise InputError(
            f"{len(names):,} of the {adata.n_obs:,} samples have no values but 0: {examples(names)}.",
            "Check the input, or leave them out with {exclude}.",
        )
    adata = adata[~adata.obs_names.isin(names)].copy()
    sentence = f"{len(names):,} empty sample(s), with no value but 0, were left out: {examples(names, 20)}."
    add_sample_choice(adata, "empty", sentence, names)
    warn(sentence)
    return adata


def _has_values(values: Any) -> np.ndarray:
    return np.asarray((abs(values) > 0).any(axis=1))


def with_repeats_merged(adata: AnnData, question: Question) -> tuple[AnnData, Question]:
    """The question then names the column, if any, by which the remaining samples belong together."""
    run, groups = read_run(adata), question.groups_option
    conditions = [name for name in (*question.terms, *question.covariates) if is_a_condition(adata.obs[name])]
    by = [*conditions, *question.batch]
    merged = merge(adata, groups, question.compared, question.paired, by, copy=False)
    store_run(merged, run)
    record = merged.uns[MERGED]
    for kind, choice in record["choices"].items():
        add_sample_choice(merged, kind, choice["sentence"], choice["samples"])
    person, condition = record.get("person"), record.get("condition")
    is_paired = person is not None and not question.paired and holds_pairs(merged, person, question.compared)
    batches = tuple(name for name in question.batch if person or name != question.groups)
    question = replace(question, groups=person, batch=batches)
    if condition and _can_fit_condition(merged, question, condition):
        question = replace(question, covariates=(*question.covariates, condition))
    elif condition and (is_paired or question.paired):  # or else the test would average them after all
        return merged, replace(question, paired=question.paired or person, groups=None, finds_repeats=False)
    if is_paired and question.is_two_classes:
        question = replace(question, paired=person, groups=None)
    return merged, question


def _can_fit_condition(adata: AnnData, question: Question, name: str) -> bool:
    """Of a column that the user did not name, and that tells apart samples of one individual and class. It says so."""
    obs = adata.obs[combined_levels(adata.obs[list(question.compared)]) != ""]
    known = [column for column in (*question.terms, *question.covariates) if column not in question.compared]
    adata.obs[name] = pd.Categorical(level_names(adata.obs[name]))
    levels = indicators(level_names(obs[name]))
    is_fitted = can_fit(levels, outcome_matrix(obs[list(question.compared)]), as_matrix(obs[known]))
    sentence = f"Samples of one individual and class differ by {name!r}, so they were not merged. It " + (
        "was fitted as a covariate." if is_fitted else "could not be fitted beside what is compared."
    )
    add_sample_choice(adata, "condition", sentence, column=name)
    warn(sentence, "To compare by it too, add it to {label}.")
    return is_fitted


def with_tied_batches(adata: AnnData, question: Question) -> Question:
    """Each that is found gets a column of categories, so that every step can be given it by name."""
    if not question.finds_batches:
        return question
    obs, names = adata.obs, [*question.batch]
    known = fitted_anyway(obs, [*question.terms, *question.covariates], question.paired)
    for batch in batches_of(obs, question.batch, obs[list(question.compared)], known)[len(names) :]:
        name = batch.column
        if batch.period or len(set(batch.levels) - {""}) < obs[name].nunique():  # a date with the time of day
            name = storable_name(f"{name}_{batch.period or 'day'}", adata.obs.columns)
        adata.obs[name] = as_categories(batch.levels)
        add_sample_choice(adata, "batch", batch.sentence, column=name)
        names.append(name)
    return replace(question, batch=tuple(names))
