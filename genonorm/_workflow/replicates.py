"""The samples that a run analyses: none that is empty, and one for each specimen."""

from dataclasses import replace

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import pp
from .._design.batches import as_matrix, can_fit, combined_levels, indicators
from .._design.linear_designs import is_a_condition
from .._store.runs import add_sample_choice, read_run, store_run
from .._store.samples.repeats import MERGED, holds_pairs
from .._store.values.layers import read_layer
from .._support.errors import DataWarning, InputError
from .._support.levels import level_names
from .._support.messages import examples, warn
from .question import Question

_FEWEST_GENES = 20  # among fewer, zeros alone may be a measurement


def without_empty_samples(adata: AnnData) -> AnnData:
    """Those without values, or with zeros alone."""
    values = read_layer(adata, None).values
    empty = np.asarray(((values != 0) & ~np.isnan(values)).sum(axis=1)) == 0
    if adata.n_vars < _FEWEST_GENES or not empty.any():
        return adata
    names = adata.obs_names[empty]
    if 2 * len(names) >= adata.n_obs:
        raise InputError(
            f"{len(names):,} of the {adata.n_obs:,} samples have no values but 0: {examples(names)}.",
            "Check the input, or leave them out with {exclude}.",
        )
    adata = adata[~empty].copy()
    sentence = f"{len(names):,} empty sample(s), with no value but 0, were left out: {examples(names, 20)}."
    add_sample_choice(adata, "empty", sentence, names)
    warn(sentence)
    return adata


def with_repeats_merged(adata: AnnData, question: Question) -> tuple[AnnData, Question]:
    """The question then names the column, if any, by which the remaining samples belong together."""
    run, groups = read_run(adata), question.groups if question.finds_repeats else "none"
    conditions = [name for name in (*question.terms, *question.covariates) if is_a_condition(adata.obs[name])]
    merged = pp.merge_replicates(
        adata, groups, label=question.compared, paired=question.paired, by=[*conditions, *question.batch]
    )
    store_run(merged, run)
    record = merged.uns[MERGED]
    for kind, choice in record["choices"].items():
        add_sample_choice(merged, kind, choice["sentence"], choice["samples"])
    if condition := record.get("condition"):
        question = _with_condition(merged, question, condition)
    if (person := record.get("person")) is None:
        batches = tuple(name for name in question.batch if name != question.groups)
        return merged, replace(question, groups=None, batch=batches)
    if question.is_two_classes and not question.paired and holds_pairs(merged, person, question.compared):
        return merged, replace(question, paired=person, groups=None)
    return merged, replace(question, groups=person)


def _with_condition(adata: AnnData, question: Question, name: str) -> Question:
    """A column that the user did not name tells apart samples of one individual and class."""
    obs = adata.obs[combined_levels(adata.obs[list(question.compared)]) != ""]
    known = [column for column in (*question.terms, *question.covariates) if column not in question.compared]
    adata.obs[name] = pd.Categorical(level_names(adata.obs[name]))
    levels = indicators(level_names(obs[name]))
    is_fitted = can_fit(levels, as_matrix(obs[list(question.compared)]), as_matrix(obs[known]))
    sentence = f"Samples of one individual and class differ by {name!r}, so they were not merged. It " + (
        "was fitted as a covariate." if is_fitted else "could not be fitted beside what is compared."
    )
    add_sample_choice(adata, "condition", sentence, column=name)
    warn(DataWarning(sentence, "To compare by it too, name it as a second {label}."))
    if is_fitted:
        return replace(question, covariates=(*question.covariates, name))
    return replace(question, finds_repeats=question.paired is None)
