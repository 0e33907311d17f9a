"""Reading a study's design from obs, once, for whichever gene test follows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from anndata import AnnData

from ..._design.classes import as_number
from ..._design.covariates import read_covariates, rows_with_covariates
from ..._support.columns import find_column
from ..._support.errors import DesignError, LabelError
from ..._support.levels import level_names
from ..._support.messages import examples, note
from ..._support.parameters import as_names
from ...models._selector.design import Design, holds_both
from .labels import Label, label_column, read_groups, read_label, require_one_column, training_rows


@dataclass(frozen=True, kw_only=True)
class ObsDesign(Design):
    """A design, and where in obs it came from."""

    label: Label
    paired_column: str | None
    groups_column: str | None  # also None for groups given as values

    @property
    def rows(self) -> np.ndarray:
        return self.label.rows

    @property
    def columns(self) -> list[str]:
        """Every obs column that was read, for a fingerprint."""
        names = [self.label.column, *self.covariates.columns, self.paired_column, self.groups_column]
        return [name for name in names if name is not None]


def read_design(
    adata: AnnData,
    label: str | None,
    positive: Any = None,
    covariates: Any = (),
    paired: str | None = None,
    groups: Any = None,
    *,
    train: Any = None,
    numeric: bool | None = False,
) -> ObsDesign:
    """The checked design of the labelled samples. A sample without a pair or a group is one of its own."""
    name, names, rows = label_column(adata, label), as_names(covariates), training_rows(adata, train)
    labelled = rows[level_names(adata.obs[name])[rows] != ""]
    if len(rows := rows_with_covariates(adata.obs, names, labelled)) < len(labelled):
        train = np.isin(np.arange(adata.n_obs), rows)
    values = adata.obs[name].iloc[rows]
    outcome = None if numeric is False else as_number(values, bool(numeric), positive is not None)
    if outcome is not None:
        phenotype = Label(name, name, "", "", rows, np.empty(0, bool))  # a number has no classes
    elif numeric:
        raise LabelError(f"The label {name!r} needs samples with a number, not all the same.")
    else:
        outcome = (phenotype := read_label(adata, name, positive, train)).is_positive
    table = read_covariates(adata.obs, names, rows)
    require_one_column(paired)
    pairs, repeats = (read_groups(adata, each, rows) for each in (paired, groups))
    paired, groups = (find_column(adata.obs, each) for each in (paired, groups))
    if name in (*table.columns, paired):
        raise DesignError(
            f"{name!r} is the label, so as a covariate or as the pairs it separates the classes and "
            "leaves nothing for genes to explain.",
            "Name it as the label only.",
        )
    design = ObsDesign(
        outcome, table, pairs, repeats, label=phenotype, paired_column=paired, groups_column=groups
    )
    design.check()
    _note_pairs(design)
    return design


def _note_pairs(design: ObsDesign) -> None:
    if design.pairs is None:
        return
    if design.absorbed:
        note(f"The pairs already account for {examples(design.absorbed)}, which adds nothing within a pair.")
    if (lone := ~holds_both(design.pairs, design.outcome)[design.pairs]).any():
        other = "with another value" if design.is_number else "of the other class"
        note(
            f"{lone.sum():,} sample(s) have no partner {other} in {design.paired_column!r}, so they add "
            f"nothing to the comparison within pairs: {examples(design.covariates.index[lone])}."
        )
