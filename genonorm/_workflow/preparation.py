"""Preparing a study once for all its comparisons: its samples and batches, their checks, and its log2 values."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import pp, tl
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
from .._store.results.quality import COLUMNS, has_flags
from .._store.samples.repeats import MERGED, holds_pairs
from .._store.values.genes import is_genotypes
from .._store.values.layers import read_layer
from .._store.values.probes import has_probes
from .._store.values.scale import has_own_scale, read_scale
from .._support.errors import InputError
from .._support.levels import level_names
from .._support.messages import examples, note, stage, warn
from ..pp._merge_replicates import merge
from ..pp._steady import normalize
from .study import Study

_FEWEST_GENES = 20  # among fewer, zeros alone may be a measurement


def prepare(study: Study) -> None:
    settings = study.settings
    stage("Looking for the scale, repeats and batches")
    if is_genotypes(study.adata):
        pp.set_scale(study.adata, settings.scale, missing=settings.missing)
        _add_tied_batches(study)
        return
    _drop_empty_samples(study)
    pp.set_scale(study.adata, settings.scale, missing=settings.missing)
    _merge_repeats(study)
    _add_tied_batches(study)
    adata, question = study.adata, study.question
    study.logged = logged_layer(adata, question.label, question.design)
    if has_probes(adata):
        note("Computing RMA, which gives log2 values.")
        pp.rma(adata)
        study.logged = "rma"
    named = {*question.terms, *question.covariates, *question.batch, question.paired, question.groups}
    if not has_flags(adata) and (taken := [name for name in COLUMNS if name in {*named, *question.compared}]):
        cause = f"The checks of the samples write a column {taken[0]!r} of their own."
        raise InputError(cause, "Rename yours.")
    stage("Checking the samples")
    tl.sample_qc(adata, label=question.label, batch=question.batch, sex=settings.sex, layer=study.logged)
    stage("Normalising")
    study.comparable = _comparable_layer(adata, study.logged, settings.normalization)


def _drop_empty_samples(study: Study) -> None:
    """Those without values, or with zeros alone."""
    adata, values = study.adata, read_layer(study.adata, None).values
    rows = np.flatnonzero(~_has_values(values[:, :_FEWEST_GENES]))  # which nearly always settles it
    if adata.n_vars < _FEWEST_GENES or not rows.size or not (rows := rows[~_has_values(values[rows])]).size:
        return
    names = adata.obs_names[rows]
    if 2 * len(names) >= adata.n_obs:
        raise InputError(
            f"{len(names):,} of the {adata.n_obs:,} samples have no values but 0: {examples(names)}.",
            "Check the input, or leave them out with {exclude}.",
        )
    study.adata = adata[~adata.obs_names.isin(names)].copy()
    sentence = f"{len(names):,} empty sample(s), with no value but 0, were left out: {examples(names, 20)}."
    study.run.add_choice("empty", sentence, names)
    warn(sentence)


def _has_values(values: Any) -> np.ndarray:
    return np.asarray((abs(values) > 0).any(axis=1))


def _merge_repeats(study: Study) -> None:
    """The question then names the column, if any, by which the remaining samples belong together."""
    adata, question = study.adata, study.question
    conditions = [name for name in (*question.terms, *question.covariates) if is_a_condition(adata.obs[name])]
    by = [*conditions, *question.batch]
    study.adata = merged = merge(
        adata, question.groups_option, question.compared, question.paired, by, copy=False
    )
    record = merged.uns[MERGED]
    for kind, choice in record["choices"].items():
        study.run.add_choice(kind, choice["sentence"], choice["samples"])
    person, condition = record.get("person"), record.get("condition")
    is_paired = person is not None and not question.paired and holds_pairs(merged, person, question.compared)
    question.batch = tuple(name for name in question.batch if person or name != question.groups)
    question.groups = person
    if condition and _can_fit_condition(study, condition):
        question.covariates += (condition,)
    elif condition and (is_paired or question.paired):  # or else the test would average them after all
        question.paired, question.groups, question.finds_repeats = question.paired or person, None, False
        return
    if is_paired and question.is_two_classes:
        question.paired, question.groups = person, None


def _can_fit_condition(study: Study, name: str) -> bool:
    """Of a column that the user did not name, and that tells apart samples of one individual and class. It says so."""
    adata, question = study.adata, study.question
    obs = adata.obs[combined_levels(adata.obs[list(question.compared)]) != ""]
    known = [column for column in (*question.terms, *question.covariates) if column not in question.compared]
    adata.obs[name] = pd.Categorical(level_names(adata.obs[name]))
    levels = indicators(level_names(obs[name]))
    is_fitted = can_fit(levels, outcome_matrix(obs[list(question.compared)]), as_matrix(obs[known]))
    sentence = f"Samples of one individual and class differ by {name!r}, so they were not merged. It " + (
        "was fitted as a covariate." if is_fitted else "could not be fitted beside what is compared."
    )
    study.run.add_choice("condition", sentence, column=name)
    warn(sentence, "To compare by it too, add it to {label}.")
    return is_fitted


def _add_tied_batches(study: Study) -> None:
    """Each that is found gets a column of categories, so that every step can be given it by name."""
    obs, question = study.adata.obs, study.question
    if not question.finds_batches:
        return
    known = fitted_anyway(obs, [*question.terms, *question.covariates], question.paired)
    for batch in batches_of(obs, question.batch, obs[list(question.compared)], known)[len(question.batch) :]:
        name = batch.column
        if batch.period or len(set(batch.levels) - {""}) < obs[name].nunique():  # a date with the time of day
            name = storable_name(f"{name}_{batch.period or 'day'}", obs.columns)
        study.adata.obs[name] = as_categories(batch.levels)
        study.run.add_choice("batch", batch.sentence, column=name)
        question.batch += (name,)


def logged_layer(adata: AnnData, label: str | None, design: str | None = None) -> str | None:
    """The layer that is in log2, once `pp.set_scale` has settled what X holds: X itself, or a new one."""
    if has_own_scale(adata, "auto"):
        return None
    scale = read_scale(adata)
    if scale.is_counts:
        pp.filter_counts(adata, None if design else label, design=design)
        pp.log_cpm(adata)
        return "log_cpm"
    if scale.is_linear or scale.needs_converting:
        pp.log2(adata)
        return "log2"
    return None


def _comparable_layer(adata: AnnData, logged: str | None, normalization: str | None) -> str | None:
    """Fold changes need log2 values that have not seen the labels, which rules out SUQUAN and a fixed target."""
    if normalization == "none" or logged == "rma" or read_scale(adata).cannot_be_logs:
        return logged
    if normalization == "median" and logged != "log_cpm":
        pp.quantile_normalize(adata, target="median", layer=logged)
        return "qn_median"
    normalize(adata, logged, "steady", copy=False, always=False)
    return "steady" if "steady" in adata.uns else logged
