"""The batches that a run allows for: those that were named, and those that are tied to the outcome."""

from dataclasses import replace

import pandas as pd
from anndata import AnnData

from .._design.batch_terms import batches_of
from .._formats.tables.columns import storable_name
from .._store.runs import add_sample_choice
from .._support.parameters import as_names
from .question import Question


def with_tied_batches(adata: AnnData, question: Question) -> Question:
    """Each that is found gets a column of categories, so that every step can be given it by name."""
    if not question.finds_batches:
        return question
    obs = adata.obs.astype(dict.fromkeys(as_names(question.paired), "category"))
    others, names = [*question.terms, *question.covariates, *as_names(question.paired)], [*question.batch]
    for batch in batches_of(obs, question.batch, question.compared, others)[len(names) :]:
        name = batch.column
        if batch.period or len(set(batch.levels) - {""}) < obs[name].nunique():  # a date with the time of day
            name = storable_name(f"{name}_{batch.period or 'day'}", adata.obs.columns)
        adata.obs[name] = pd.Categorical([level or None for level in batch.levels])
        add_sample_choice(adata, "batch", batch.sentence, column=name)
        names.append(name)
    return replace(question, batch=tuple(names))
