"""What a run is asked: the samples, the phenotype and the confounders, checked against the data."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._design.batches import holds_batch_codes
from .._design.classes import as_categories, class_sizes
from .._design.outcomes import Number, Outcome, TwoClasses
from .._design.plans import Plan
from .._formats.tables.columns import storable_name
from .._store.samples.labels import Label, read_follow_up, read_plan, store_label, users_column
from .._support.columns import find_column, is_none
from .._support.errors import DesignError, InputError, LabelError, NotFoundError
from .._support.levels import level_name, level_names, matching
from .._support.messages import examples, journal, note


@dataclass
class Question:
    """The options that say what to compare, most of which name obs columns.

    Once settled it has its `outcome`, and `label` is the one column that holds the classes or the number, if any.
    """

    label: Any = None
    positive: Any = None
    negative: Any = None
    design: str | None = None
    contrast: Any = None
    batch: tuple[str, ...] = ()
    covariates: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    paired: str | None = None
    groups: str | None = None
    numeric: tuple[str, ...] = ()
    time: str | None = None
    event: str | None = None
    event_value: Any = None
    finds_repeats: bool = True
    finds_batches: bool = True
    outcome: Outcome | None = None
    compared: tuple[str, ...] = ()  # the columns that hold the outcome
    terms: tuple[str, ...] = ()  # those, and any other of the design
    comparing: Mapping[str, Any] = field(default_factory=dict)  # the keywords that ask tl.differential for it

    @property
    def is_two_classes(self) -> bool:
        """Of a label. A formula's contrast of two classes has other samples in its fit."""
        return isinstance(self.outcome, TwoClasses) and self.design is None and self.contrast is None

    @property
    def is_number(self) -> bool:
        return isinstance(self.outcome, Number) and self.design is None and self.contrast is None

    @property
    def groups_option(self) -> str | None:
        """What to give a step as its `groups`."""
        return self.groups if self.finds_repeats else "none"

    def rows(self, adata: AnnData) -> np.ndarray:
        """The samples that have a label."""
        return np.flatnonzero(level_names(adata.obs[self.label]) != "")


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


def settle(adata: AnnData, question: Question) -> None:
    """Put the question in the data's own spelling. The label goes into uns, and categories are made so in obs."""
    if not adata.obs.columns.size:
        raise InputError(
            "The input says nothing about its samples.",
            "Give a sample sheet with {samples}, and name the phenotype's column with {label}.",
        )
    if is_none(adata.obs, question.groups):
        question.groups, question.finds_repeats = None, False
    if is_none(adata.obs, question.batch):
        question.batch, question.finds_batches = (), False
    for option in ("batch", "covariates", "categorical", "numeric"):
        names = (_named_column(adata, option, name) for name in getattr(question, option))
        setattr(question, option, tuple(dict.fromkeys(names)))
    question.paired = _named_column(adata, "paired", question.paired)
    question.groups = _named_column(adata, "groups", question.groups)
    for name in {*question.categorical, *question.batch}:
        if pd.api.types.is_numeric_dtype(adata.obs[name]):
            adata.obs[name] = as_categories(level_names(adata.obs[name]))
    if question.time or question.event:
        _settle_survival(adata, question)
    else:
        _settle_plan(adata, question)
    for name in question.covariates:
        if not pd.api.types.is_numeric_dtype(values := adata.obs[name]):
            levels = sorted(class_sizes(values))
            note(f"The covariate {name} is taken as {len(levels)} categories: {examples(levels)}.")
        elif not holds_batch_codes(values):  # the test says what it makes of those
            note(f"The covariate {name} is taken as a number.")


def _settle_survival(adata: AnnData, question: Question) -> None:
    others = (question.label, question.positive, question.negative, question.design, question.contrast)
    if any(given is not None for given in others) or question.paired:
        raise LabelError(
            "A time and an event take the place of the label, and of a design.",
            "Leave out {label}, {positive}, {negative}, {design}, {contrast} and {paired}. To adjust for a column, "
            "name it with {covariates}.",
        )
    _forget_label(adata)
    outcome = read_follow_up(adata, question.time, question.event, question.event_value).outcome
    question.outcome, question.compared = outcome, (outcome.time, outcome.event)


def _settle_plan(adata: AnnData, question: Question) -> None:
    if question.event_value is not None:
        raise LabelError("An event's value needs a time and an event.", "Name them with {time} and {event}.")
    asked = {
        name: getattr(question, name) for name in ("label", "positive", "negative", "design", "contrast")
    }
    with journal(silent=True) as guessed:  # the test says it again, unless it is given the pooled label
        plan = read_plan(adata, **asked, numeric=question.numeric)
    for option in ("batch", "covariates") if plan.formula is None else ():
        own = {name for label in plan.columns for name in (label, users_column(adata, label))}
        for name in own.intersection(getattr(question, option)):
            raise DesignError(f"{name!r} is the label itself.", "Name a confounder instead.", about=option)
    question.outcome, question.design = plan.outcome, plan.formula
    if question.is_two_classes and len(plan.columns) == 1:
        for message in guessed.notes:
            note(message)
        label = store_label(adata, plan.columns[0], _classes(adata, plan))
        question.paired = question.paired and _pairs_column(adata, question.paired, label)
        question.label = label.column
        question.compared = question.terms = (label.column,)
    else:
        _forget_label(adata)
        question.label = _main_column(adata, plan)
        question.compared, question.terms = tuple(plan.compared), tuple(plan.columns)
        question.comparing = asked | {"label": None if plan.formula else plan.columns}


def _classes(adata: AnnData, plan: Plan) -> pd.Categorical:
    """Of every sample."""
    return pd.Series(plan.classes, plan.rows).reindex(range(adata.n_obs)).values


def _forget_label(adata: AnnData) -> None:
    """The input's own would be taken for this question's."""
    for entry in ("label", "positive"):
        adata.uns.pop(entry, None)


def _main_column(adata: AnnData, plan: Plan) -> str | None:
    """Crossed labels get a column of their own, for the checks of the samples and for the figures."""
    if plan.class_column or plan.classes is None:
        return plan.class_column or plan.outcome.column or None
    adata.obs[added := storable_name("_by_".join(plan.compared), adata.obs.columns)] = _classes(adata, plan)
    return added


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
    adata.obs[added] = as_categories(patients)
    note(
        f"No value of {name!r} is in both classes, so {len(both):,} pairs are made without what each class's "
        f"values share, as of {examples(names[patients == both[0]], 2)}. They are in the column {added!r}.",
        "If these are not pairs, give {paired} another column.",
    )
    return added


def _shared_start(texts: Iterable[str]) -> str:
    """Up to the first digit, since a patient's number may begin as the others do by chance."""
    letters = map(set, zip(*texts, strict=False))
    return "".join(map(min, takewhile(lambda own: len(own) == 1 and not min(own).isdigit(), letters)))


def _named_column(adata: AnnData, option: str, wanted: str | None) -> Any:
    if wanted is None or (name := find_column(adata.obs, wanted)) is not None:
        return wanted and name
    raise NotFoundError(
        f"{wanted!r} is not a column of the samples.",
        "The columns are {columns}." if adata.obs.columns.size else "Give a sheet with {samples}.",
        about=option,
        columns=examples(adata.obs.columns, 40),
    )
