"""Covariates that separate the classes, for which a probit model has no finite fit."""

import numpy as np
import pandas as pd

from ..._support.errors import DesignError
from ..._support.messages import examples, note, warn
from .design import Design

_SAMPLES_PER_COLUMN = 4  # with fewer of the rarer class, covariates of pure noise can separate the classes
_REMEDY = "it, or model it as a kinship (kind='group' or 'rbf')."
_RUN_REMEDY = "it, or name it with {batch}."


def probit_can_fit(design: Design) -> bool:
    """False where covariates separate the classes by their sheer number. Any other separation is reported."""
    names, signed = np.array(["", *design.encoding.names], object), design.signs[:, None] * design.unpaired
    if len(names) == 1 or not (decided := _separated(signed)).any():
        return True
    culprits = list(pd.unique(names[1:]))
    rarer = min(np.sum(design.is_positive), np.sum(~design.is_positive))
    if decided.all() and _SAMPLES_PER_COLUMN * len(names) > rarer:
        alone = [name for name in culprits if _separated(signed[:, np.isin(names, ["", name])]).all()]
        if not alone:
            note(
                f"{len(names) - 1} covariate columns are too many for a probit model of {len(signed):,} samples, "
                "so the labels are fitted as numbers, in a linear mixed model."
            )
            return False
        culprits = alone
    for name in list(culprits):  # keep only those that it takes
        if _separated(signed[:, np.isin(names, ["", *culprits]) & (names != name)]).sum() == decided.sum():
            culprits.remove(name)
    if decided.all():
        raise DesignError(
            f"The covariate {examples(culprits)} separates the classes, which leaves nothing for genes to explain.",
            f"Drop {_REMEDY}",
            run_remedy=f"Drop {_RUN_REMEDY}",
        )
    warn(
        f"The covariate {examples(culprits)} separates the classes in part: it alone decides the class of "
        f"{decided.sum():,} samples, so they add nothing to the gene tests.",
        f"To use them: drop {_REMEDY}",
        run_remedy=f"To use them: drop {_RUN_REMEDY}",
    )
    return True


def _separated(signed: np.ndarray) -> np.ndarray:
    """The samples that some direction of the covariates gets right while it gets none wrong."""
    from scipy.optimize import linprog

    decided = np.zeros(len(signed), bool)
    while not decided.all():
        gain = signed[~decided].sum(axis=0)
        best = linprog(-gain, A_ub=-signed, b_ub=np.zeros(len(signed)), bounds=(-1, 1))
        if not (found := (signed @ best.x > 1e-6) & ~decided).any():
            break
        decided |= found
    return decided
