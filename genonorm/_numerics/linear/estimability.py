"""The one check that a design can answer its question, for every gene test."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..._support.errors import DesignError
from ..._support.messages import examples
from .model import Model


def require_estimable(
    model: Model, own: Model, covariates: Mapping[str, np.ndarray], *, is_number: bool
) -> None:
    """`model` is `own` with the pairs, and with the covariates as its last columns."""
    if model.estimable and model.df > 0:
        return
    within_pairs = replace(model, nuisance=model.nuisance[:, : own.nuisance.shape[1]])
    if model.paired and not within_pairs.estimable:
        two = "two different values" if is_number else "both sides of what is compared"
        raise DesignError(
            f"No pair holds {two}, so there is nothing to compare within a pair.",
            "For repeated samples of one class, pass that column as {groups} instead.",
        )
    alone = [name for name, columns in covariates.items() if not own.given(columns).estimable]
    if model.df < 1 and not alone:
        raise DesignError(
            f"The design takes all {len(model.tested):,} samples' degrees of freedom, so none is left to "
            "measure noise.",
            "Use fewer terms, or merge their rare levels.",
        )
    alone = alone or [name for name, columns in covariates.items() if _parts(columns, own.basis[:, -1])]
    fault = "tells the same as the number" if is_number else "separates the classes"
    raise DesignError(
        f"The covariate {examples(alone or covariates)} {fault}, which leaves nothing for genes to explain.",
        "Drop it. If it marks repeated samples of a patient, pass it as {groups}. If it is a batch that holds one "
        "class, no method can tell its effect from the phenotype's.",
    )


def _parts(columns: np.ndarray, tested: np.ndarray) -> bool:
    """Whether a column's values on one side of what is tested all lie above those on the other."""
    side = tested > tested.mean()
    return side.any() and any(
        (columns[one].min(axis=0) > columns[~one].max(axis=0)).any() for one in (side, ~side)
    )
