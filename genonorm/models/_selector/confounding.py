"""The warning that the phenotype cannot be told from what the kinship corrects for."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc

from ..._numerics.linear.model import Clusters
from ..._numerics.mixed.ep.score_test import left_out_margins
from ..._numerics.mixed.kinship.kinds import LinearKinship
from ..._numerics.mixed.null_model import NullModel
from ..._support.errors import ConfoundingWarning
from ..._support.messages import warn
from .design import Design

FDR = 0.1
KNOWN_ONLY = "Name the known confounders with {batch} or {covariates} and add {known_confounders_only:True}"
_MOST_CORRELATION = 0.6
_MOST_ACCURACY = 0.95
_CHANCE = 0.005
_LONG_LIST = 100
_MOST_OF_IT = 0.8


@dataclass(frozen=True)
class Counts:
    """How many genes are listed at `FDR`."""

    corrected: int
    uncorrected: int

    def __str__(self) -> str:
        return (
            f"At a false discovery rate of {FDR}, {self.uncorrected:,} gene(s) are listed without the kinship and "
            f"{self.corrected:,} with it."
        )


def is_spared(null: NullModel, counts: Counts) -> bool:
    """Whether the list survives, and no axis stands above the noise. The first is then the listed genes' own."""
    linear = all(isinstance(kinship, LinearKinship) for kinship in null.cohort.kinships)
    flat = linear and not any(term.values.size for term in null.terms)
    return flat and counts.corrected >= _MOST_OF_IT * counts.uncorrected > 0


def warn_if_confounded(null: NullModel, design: Design, counts: Counts) -> bool:
    if not counts.uncorrected and not counts.corrected:  # no gene is lost, and none is suspect
        return False
    findings = []
    if (correlation := _correlation(null, design.pairs)) >= _MOST_CORRELATION:
        findings.append(f"it correlates {correlation:.2f} with the leading eigenvectors of the kinship")
    # A sample's repeats give its class away, whatever the structure.
    repeats = design.pairs is None and design.groups is not None and np.bincount(design.groups).max() > 1
    if (
        null.corrects
        and not (design.is_number or repeats)
        and (accuracy := _accuracy(null)) >= _MOST_ACCURACY
    ):
        findings.append(f"the kinship alone predicts it with a held-out balanced accuracy of {accuracy:.2f}")
    if counts.uncorrected >= _LONG_LIST and counts.corrected == 0:
        findings.append("the kinship explains every gene that differs")
    if findings:
        warn(
            ConfoundingWarning(
                f"The phenotype cannot be told from a main axis of the data: {'; '.join(findings)}. {counts} "
                "Either the phenotype itself drives that axis, and the correction has removed real signal, so the "
                "list is too short; or batch or population structure is strongly confounded with it, and the "
                "uncorrected genes are suspect. The data cannot say which.",
                "Build the kinship from known confounders (tl.kinship with kind='group' or 'rbf') or from control "
                "genes (mask_var), and read z_unadjusted beside z.",
                run_remedy=KNOWN_ONLY + ", and read z_unadjusted beside z.",
                listed=counts.corrected,
                listed_unadjusted=counts.uncorrected,
            )
        )
    return bool(findings)


def _correlation(null: NullModel, pairs: np.ndarray | None) -> float:
    """The label's largest correlation with a leading axis. Among axes of genes, one due to chance is left out."""
    y = null.cohort.y
    strata = Clusters(np.zeros(len(y), int) if pairs is None else pairs)
    label, freedom, found = strata.whiten(y[:, None])[:, 0], len(y) - len(strata.sizes), [0.0]
    label /= np.linalg.norm(label)
    for term, kinship, axes in zip(null.terms, null.cohort.kinships, null.axes, strict=True):
        along = np.abs(label @ axes)
        if not isinstance(kinship, LinearKinship):
            found += list(along)
            continue
        # A change of normalisation can turn the first two axes within their plane, so they count as one.
        spaces = [(r, 1) for r in along] + ([(np.hypot(*along[:2]), 2)] if term.values.size > 1 else [])
        found += [r for r, size in spaces if _chance(r, size, freedom) * len(spaces) <= _CHANCE]
    return float(max(found))


def _chance(correlation: float, size: int, freedom: int) -> float:
    """That a random direction lies as close to a given space of `size` dimensions."""
    return float(betainc((freedom - size) / 2, size / 2, max(0, 1 - correlation**2))) if freedom > size else 1


def _accuracy(null: NullModel) -> float:
    y, margins = null.cohort.y, left_out_margins(null.problem, null.posterior)
    return float(np.mean([np.mean(sign * margins[y == sign] > 0) for sign in (-1, 1)]))
