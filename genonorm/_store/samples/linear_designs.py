"""A linear model read from obs: two classes, or a formula with a contrast."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._design.contrasts import Contrast, read_contrast
from ..._design.formulas import Formula, longest_name, quoted, read_formula
from ..._numerics.linear.model import Clusters, Model, split_design
from ..._support.errors import DesignError
from ..._support.levels import level_names
from ..._support.messages import examples
from ..._support.parameters import as_names
from ...models._selector.covariates import Encoding
from .design import covariate_table, read_design
from .labels import column, find_column, read_groups

_MOST_CLASSES = 12


@dataclass(frozen=True)
class Question:
    rows: np.ndarray
    model: Model
    groups: np.ndarray | None  # only if some sample is repeated
    unit: float  # takes the tested coefficient to the contrast
    columns: list[str]  # of obs, that were read
    entries: dict[str, Any]  # for the record


def two_classes(
    adata: AnnData, label: str | None, positive: Any, covariates: Any, paired: str | None, groups: Any
) -> Question:
    design = read_design(adata, label, positive, covariates, paired, groups)
    found, repeats = design.label, _repeats(design.groups)
    negative = level_names(adata.obs[found.column])[found.rows[~found.is_positive][0]]
    model = _model(design.unpaired, 1.0 * found.is_positive[:, None], design.pairs, repeats)
    entries = {"label": found.column, "positive": found.positive, "negative": negative}
    entries["contrast"] = f"{found.positive} against {negative}"
    return Question(
        found.rows, model, repeats, 1.0, design.columns, entries | {"is_positive": found.is_positive}
    )


def from_formula(
    adata: AnnData, design: str | None, contrast: Any, covariates: Any, paired: str | None, groups: Any
) -> Question:
    formula = formula_of(adata.obs, design, contrast)
    asked, rows = read_contrast(formula, contrast), formula.rows
    nuisance, tested, unit = split_design(asked.design, asked.rows)
    names = [str(column(adata.obs, name).name) for name in as_names(covariates)]
    if names:
        table = covariate_table(adata, names).iloc[rows]
        nuisance = np.hstack([nuisance, Encoding.learn(table).design(table)])
    blocks = [str(column(adata.obs, name).name) for name in (paired, groups) if isinstance(name, str)]
    pairs, repeats = read_groups(adata, paired, rows), _repeats(read_groups(adata, groups, rows))
    model = _model(nuisance, tested, pairs, repeats)
    if not model.estimable:
        others = dict.fromkeys([*formula.columns, *names, *blocks])
        raise DesignError(
            f"The contrast ({asked.description}) cannot be estimated from {examples(others, 10)}: another term "
            "tells the same, or a combination of levels that it needs has no sample.",
            "Drop that term from {design}, or compare within one level, as in 'a[x]:b[y] - a[w]:b[y]'. "
            "For patients who lie within one group, use {groups}.",
        )
    if model.df < 1:
        raise DesignError(
            f"The design takes all {len(rows):,} samples' degrees of freedom, so no residual one is left to "
            "measure noise.",
            "Use fewer terms, or merge their rare levels.",
        )
    entries = {"design": formula.text, "contrast": asked.description, "classes": main_column(formula, asked)}
    return Question(rows, model, repeats, unit, [*formula.columns, *names, *blocks], entries)


def formula_of(obs: pd.DataFrame, design: str | None, contrast: Any) -> Formula:
    return read_formula(obs, _implied_design(obs, contrast) if design is None else design)


def main_column(formula: Formula, asked: Contrast) -> str | None:
    """The column of classes that is tested, or else the design's last one."""
    few = [each.column for each in formula.variables if len(np.unique(each.values, axis=0)) <= _MOST_CLASSES]
    return next((name for name in (*asked.columns, *reversed(few)) if name in few), None)


def _implied_design(obs: pd.DataFrame, contrast: Any) -> str:
    """The columns that a contrast names, crossed."""
    if isinstance(contrast, list | tuple):
        contrast = ", ".join(map(str, contrast[:1] if len(contrast) == 3 else contrast))
    text, names, end = re.sub(r"\[[^\]]*\]", "[]", str(contrast)), [], 0
    for word in re.finditer(r"`|[^\W\d]\w*", text):
        if word.start() >= end and (found := longest_name(text, word.start(), lambda n: find_column(obs, n))):
            name, end = found
            names.append(f"C({quoted(name)})" if text[end : end + 1] == "[" else quoted(name))
    if not names:
        raise DesignError(
            f"The contrast {contrast!r} names no column of the samples, and there is no design.",
            "Pass {design}. The columns are: {columns}.",
            columns=examples(obs.columns, 30) or "none",
        )
    return "~ " + " * ".join(dict.fromkeys(names))


def _repeats(groups: np.ndarray | None) -> np.ndarray | None:
    return groups if groups is not None and np.bincount(groups).max() > 1 else None


def _model(
    nuisance: np.ndarray, tested: np.ndarray, pairs: np.ndarray | None, groups: np.ndarray | None
) -> Model:
    if pairs is not None and groups is not None:  # the clusters are needed for the groups
        return Model(np.hstack([nuisance, pairs[:, None] == np.unique(pairs)]), tested)
    return Model(nuisance, tested, None if pairs is None else Clusters(pairs))
