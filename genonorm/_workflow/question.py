"""What a run is asked: the samples, the phenotype and the confounders, checked against the data."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import pp
from .._design.comparisons import plan_comparisons
from .._formats.tables.columns import storable_name
from .._store.samples.labels import Label, find_column, read_label
from .._store.samples.phenotypes import users_column
from .._support.errors import DesignError, Explained, InputError, LabelError, NotFoundError
from .._support.levels import level_name, level_names, matching
from .._support.messages import examples, note


@dataclass(frozen=True)
class Question:
    """Two classes of `label`, or else a `design` and its `contrast`, once settled with their main column as
    `label`. The other fields name obs columns.
    """

    label: str | None = None
    positive: Any = None
    negative: Any = None
    design: str | None = None
    contrast: Any = None
    batch: tuple[str, ...] = ()
    covariates: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    paired: str | None = None
    groups: str | None = None

    @property
    def is_two_classes(self) -> bool:
        return self.design is None and self.contrast is None


def without(adata: AnnData, exclude: Iterable[Any]) -> tuple[AnnData, list[str]]:
    """The data without these samples, and their names as the data spell them."""
    known = set(adata.obs_names)
    typed = [level_name(name) for name in exclude]
    wanted = [
        part.strip() for name in typed for part in ([name] if matching(name, known) else name.split(","))
    ]
    if unknown := [name for name in wanted if name and matching(name, known) is None]:
        raise NotFoundError(
            f"There is no sample {examples(unknown)} to leave out.",
            "Give {exclude} names such as {names}.",
            names=examples(adata.obs_names, 3),
        )
    if not (names := list(dict.fromkeys(str(matching(name, known)) for name in wanted if name))):
        return adata, []
    if len(names) == adata.n_obs:
        raise InputError("Every sample is left out.", "Check {exclude}.")
    note(f"Left out, as you asked: {examples(names, 20)}.")
    return adata[~adata.obs_names.isin(names)].copy(), names


def settle(adata: AnnData, asked: Question) -> Question:
    """The question in the data's own spelling. The label goes into uns, and categories are made so in obs."""
    if not adata.obs.columns.size:
        raise InputError(
            "The input says nothing about its samples.",
            "Give a sample sheet with {samples}, and name the phenotype's column with {label}.",
        )
    several = {
        option: tuple(dict.fromkeys(named_column(adata, option, name) for name in getattr(asked, option)))
        for option in ("batch", "covariates", "categorical")
    }
    single = {option: named_column(adata, option, getattr(asked, option)) for option in ("paired", "groups")}
    settled: dict[str, Any] = several | single
    question = replace(asked, **settled)
    for name in {*question.categorical, *question.batch}:
        if pd.api.types.is_numeric_dtype(adata.obs[name]):
            adata.obs[name] = pd.Categorical([level or None for level in level_names(adata.obs[name])])
    if not question.is_two_classes:
        if any(given is not None for given in (asked.label, asked.positive, asked.negative)):
            raise LabelError(
                "A design and its contrast take the place of the label.",
                "Leave out {label}, {positive} and {negative}, or else {design} and {contrast}.",
            )
        for entry in ("label", "positive"):  # the input's own would be taken for this question's
            adata.uns.pop(entry, None)
        plan = plan_comparisons(adata.obs, design=asked.design, contrast=asked.contrast)
        return replace(question, design=plan.formula, label=plan.class_column)
    pp.set_label(adata, asked.label, positive=asked.positive, negative=asked.negative)
    label = read_label(adata, None, None)
    for option in ("batch", "covariates"):
        for name in {label.column, users_column(adata, label.column)}.intersection(several[option]):
            raise DesignError(f"{name!r} is the label itself.", "Name a confounder instead.", about=option)
    for name in question.covariates:
        _describe_covariate(name, adata.obs[name].iloc[label.rows])
    paired = question.paired and _pairs_column(adata, question.paired, label)
    return replace(question, label=label.column, positive=label.positive, negative=None, paired=paired)


def _pairs_column(adata: AnnData, name: str, label: Label) -> str:
    """Patients are often written with their class, as P1_T and P1_N. Then this makes a column without it."""
    names = level_names(adata.obs[name])
    sides = [label.rows[(label.is_positive == side) & (names[label.rows] != "")] for side in (True, False)]
    if set(names[sides[0]]) & set(names[sides[1]]):
        return name
    patients = np.full(adata.n_obs, "", object)
    for rows in sides:
        start, end = _shared_start(names[rows]), _shared_start(text[::-1] for text in names[rows])[::-1]
        patients[rows] = [text.removeprefix(start).removesuffix(end) for text in names[rows]]
    if len(both := sorted(set(patients[sides[0]]) & set(patients[sides[1]]) - {""})) < 2:
        return name
    added = storable_name(f"{name}_pair", adata.obs.columns)
    adata.obs[added] = pd.Categorical([patient or None for patient in patients])
    note(
        Explained(
            f"No value of {name!r} is in both classes, so {len(both):,} pairs are made without what each class's "
            f"values share, as of {examples(names[patients == both[0]], 2)}. They are in the column {added!r}.",
            "If these are not pairs, give {paired} another column.",
        )
    )
    return added


def _shared_start(texts: Iterable[str]) -> str:
    """Up to the first digit, since a patient's number may begin as the others do by chance."""
    alike = takewhile(
        lambda column: len(set(column)) == 1 and not column[0].isdigit(), zip(*texts, strict=False)
    )
    return "".join(column[0] for column in alike)


def named_column(adata: AnnData, option: str, wanted: str | None) -> Any:
    if wanted is None or (name := find_column(adata.obs, wanted)) is not None:
        return wanted and name
    raise NotFoundError(
        f"{wanted!r} is not a column of the samples.",
        "The columns are {columns}." if adata.obs.columns.size else "Give a sheet with {samples}.",
        about=option,
        columns=examples(adata.obs.columns, 40),
    )


def _describe_covariate(name: str, values: pd.Series) -> None:
    if pd.api.types.is_numeric_dtype(values):
        note(Explained(f"The covariate {name} is taken as a number."))
    else:
        levels = sorted(set(level_names(values)) - {""})
        note(f"The covariate {name} is taken as {len(levels)} categories: {examples(levels)}.")
