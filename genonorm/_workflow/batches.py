"""How a run's batches enter the linear model of its first two steps."""

import numpy as np
import pandas as pd
from anndata import AnnData

from .._formats.tables.columns import storable_name
from .._store.samples.labels import read_label
from .._support.levels import level_names
from .._support.messages import examples, note
from .question import Question

_rank = np.linalg.matrix_rank


def batches_in_a_linear_model(adata: AnnData, question: Question) -> tuple[list[str], list[str]]:
    """The columns to fit as covariates, and the batches that cannot be: they would use up the comparison."""
    if not question.is_two_classes:
        rows, ones = np.arange(adata.n_obs), np.ones((adata.n_obs, 1))
        return [
            _add_usable(adata, name, rows, ones) if "" in level_names(adata.obs[name]) else name
            for name in question.batch
            if name not in question.covariates
        ], []
    label = read_label(adata, None, None)
    obs = adata.obs.iloc[label.rows]
    named = [name for name in (*question.covariates, question.paired) if name is not None]
    columns = [_columns(obs[name], as_categories=name == question.paired) for name in named]
    known = np.column_stack([np.ones(len(obs)), label.is_positive, *columns])
    fixed, others = [], []
    # The finest first: plates hold the sites that they lie in.
    for name in sorted(question.batch, key=lambda name: -obs[name].nunique()):
        if name in named or len(levels := set(level_names(obs[name]))) in (1, len(obs)):
            continue
        wider = np.column_stack([known, _columns(obs[name], as_categories=True)])
        before, rank, without_label = _rank(known), _rank(wider), _rank(np.delete(wider, 1, axis=1))
        if rank == before and rank > without_label:
            continue  # the pairs, covariates or finer batches already hold it
        if rank >= len(obs) or rank == without_label:
            others.append(name)
            continue
        overlaps = rank - before < len(levels) - 1 and question.paired is None
        fixed.append(_add_usable(adata, name, label.rows, known) if overlaps or "" in levels else name)
        known = wider
    return fixed, others


def _add_usable(adata: AnnData, name: str, rows: np.ndarray, known: np.ndarray) -> str:
    """A column with the same effect as the batch, but no empty cell, and no level that repeats `known`."""
    names, before = level_names(adata.obs[name]), _rank(known)
    own: list[str] = []
    for level in sorted(set(names[rows])):
        if _rank(wider := np.column_stack([known, names[rows] == level])) > before + len(own):
            known, own = wider, [*own, level]
    added = storable_name(f"{name}_fitted", adata.obs.columns)
    adata.obs[added] = pd.Categorical([(level or "(empty)") if level in own else "(rest)" for level in names])
    if (blank := adata.obs_names[rows][names[rows] == ""]).size:
        note(
            f"{name} is empty for {examples(blank)}. The first two steps take that as one more batch, in {added!r}."
        )
    else:
        note(
            f"Other terms already tell some of {name}'s batches apart, so the first two steps fit {added!r}."
        )
    return added


def _columns(values: pd.Series, *, as_categories: bool) -> np.ndarray:
    if pd.api.types.is_numeric_dtype(values) and not as_categories:
        numbers = np.nan_to_num(values.to_numpy(float, na_value=np.nan))
        return (numbers - numbers.mean()) / (numbers.std() or 1)
    return pd.get_dummies(level_names(values)).to_numpy(float)
