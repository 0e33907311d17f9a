"""The columns that flags name, and the two classes that the label is reduced to."""

import logging
from argparse import Namespace
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from .._formats.tables.columns import storable_name
from .._store.labels import read_label
from .._support.levels import level_names
from .._support.messages import examples

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Phenotype:
    column: str
    positive: str
    negative: str
    n_positive: int
    n_negative: int
    n_unlabelled: int

    def __str__(self) -> str:
        rest = f"; {self.n_unlabelled:,} left out without a label" if self.n_unlabelled else ""
        return (
            f"{self.column}: {self.n_positive:,} cases ({self.positive}) against "
            f"{self.n_negative:,} controls ({self.negative}){rest}"
        )


def matching(wanted: str, names: Collection[str]) -> str | None:
    """The name as it was typed, or else the only one that differs from it just in case or spacing."""
    if wanted in names:
        return wanted
    alike = [name for name in names if name.casefold().split() == wanted.casefold().split()]
    return alike[0] if len(alike) == 1 else None


def find_column(adata: AnnData, flag: str, wanted: str) -> str:
    if (name := matching(wanted, adata.obs.columns)) is None:
        choices = (
            f"The columns are {examples(adata.obs.columns, 40)}"
            if adata.obs.columns.size
            else "There are none: give a sample sheet with --samples"
        )
        raise KeyError(f"{flag} {wanted!r} is not a column of the samples. {choices}.")
    return name


def choose_phenotype(adata: AnnData, options: Namespace) -> Phenotype:
    """Record the label in uns, where every step and any later run on the result will find it."""
    if not adata.obs.columns.size:
        raise ValueError(
            f"{options.input} says nothing about its samples. Give a sample sheet with --samples, and name the "
            "phenotype's column with --label."
        )
    name = adata.uns.get("label")
    if options.label is not None:
        name = matching(options.label, adata.obs.columns) or options.label
    positive = options.positive[0] if options.positive else None
    if isinstance(name, str) and name in adata.obs:
        counts = Counter(level for level in level_names(adata.obs[name]) if level)
        if len(counts) > 2 or options.negative or len(options.positive) > 1:
            cases, controls = _two_sides(name, counts, options.positive, options.negative)
            positive = " or ".join(cases)
            if len(counts) > 2:
                name = _add_two_class_column(adata, name, cases, controls)
        elif positive is not None:
            positive = matching(positive, counts) or positive
    label = read_label(adata, name, positive)
    adata.uns["label"], adata.uns["positive"] = label.column, label.positive
    negative = level_names(adata.obs[label.column])[label.rows[~label.is_positive][0]]
    n_positive, n_labelled = int(label.is_positive.sum()), len(label.rows)
    phenotype = Phenotype(
        label.column, label.positive, negative, n_positive, n_labelled - n_positive, adata.n_obs - n_labelled
    )
    _log.info("Label %s.", phenotype)
    return phenotype


def _two_sides(
    name: str, counts: Counter[str], positive: Sequence[str], negative: Sequence[str]
) -> tuple[list[str], list[str]]:
    found = ", ".join(f"{level!r} ({count})" for level, count in counts.most_common(12))
    found += " ..." if len(counts) > 12 else ""

    def levels(flag: str, values: Sequence[str]) -> list[str]:
        for value in values:
            if matching(value, counts) is None:
                raise ValueError(f"{flag} {value!r} is not a class of {name!r}, which has {found or 'none'}.")
        return list(dict.fromkeys(str(matching(value, counts)) for value in values))

    cases, controls = levels("--positive", positive), levels("--negative", negative)
    if both := [level for level in cases if level in controls]:
        raise ValueError(f"{examples(both)} cannot be both --positive and --negative.")
    # Only a single class is implied: pooling the rest would count "unknown" and typing slips as controls.
    if len(rest := [level for level in counts if level not in cases + controls]) == 1:
        cases, controls = cases or rest, controls or rest
    if not cases or not controls:
        raise ValueError(
            f"The label {name!r} has {len(counts)} classes: {found}. Name the cases with --positive and the "
            "controls with --negative. Each can be repeated, and samples of any other class are left out."
        )
    return cases, controls


def _add_two_class_column(adata: AnnData, name: str, cases: list[str], controls: list[str]) -> str:
    levels = level_names(adata.obs[name])
    codes = np.select([np.isin(levels, controls), np.isin(levels, cases)], [0, 1], -1)
    if left_out := sorted(set(levels[codes < 0]) - {""}):
        _log.info("Samples whose %s is %s are left out of the fit.", name, examples(left_out, 12))
    added = storable_name(f"{name}_compared", adata.obs.columns)
    adata.obs[added] = pd.Categorical.from_codes(codes, [" or ".join(controls), " or ".join(cases)])
    return added
