"""The checks that keep a selector's user from being fooled."""

import logging
from collections.abc import Sequence

import numpy as np

from .._numerics.genes import Genes
from .._numerics.mixed.ep import Posterior
from .._numerics.mixed.kinships import Kinship, is_built_from
from .._numerics.mixed.noise import Term
from .._numerics.ranks.targets import looks_linear
from .._support.errors import ConfoundingWarning
from .._support.matrix import Matrix
from .._support.messages import examples, warn

_log = logging.getLogger(__name__)

_FEWEST_GENES = 100
_MOST_CORRELATION = 0.6
_MOST_ACCURACY = 0.95


def warn_if_confounded(y: np.ndarray, axes: np.ndarray, terms: Sequence[Term], null: Posterior) -> None:
    label = (y - y.mean()) / np.linalg.norm(y - y.mean())
    # A change of normalisation can turn the first two axes within their plane, so they count as one.
    planes = [np.linalg.norm(label @ term.vectors[:, :2]) for term in terms if term.values.size]
    correlation = max([*np.abs(label @ axes), *planes], default=0)
    findings = []
    if correlation >= _MOST_CORRELATION:
        findings.append(f"it correlates {correlation:.2f} with the leading eigenvectors of the kinship")
    if not all(term.unused for term in terms):
        accuracy = np.mean([np.mean(sign * null.cavity[0, y == sign] > 0) for sign in (-1, 1)])
        if accuracy >= _MOST_ACCURACY:
            findings.append(
                f"the kinship alone predicts it with a balanced leave-one-out accuracy of {accuracy:.2f}"
            )
    if findings:
        warn(
            ConfoundingWarning(
                f"The phenotype cannot be told from a main axis of the data: {', and '.join(findings)}. Either the "
                "phenotype itself drives that axis, and the correction has removed real signal, so the list is too "
                "short; or batch or population structure is strongly confounded with it, and the uncorrected genes "
                "are suspect. The data cannot say which. Build the kinship from known confounders (tl.kinship with "
                "kind='group' or 'rbf') or from control genes (mask_var), and read z_unadjusted beside z."
            )
        )


def note_if_few_genes(genes: Genes, terms: Sequence[Term], kinships: Sequence[Kinship]) -> None:
    own = any(
        is_built_from(kinship, genes) and not term.unused
        for term, kinship in zip(terms, kinships, strict=True)
    )
    if own and len(genes.varying) < _FEWEST_GENES:
        _log.warning(
            "The kinship is built from only %d genes, so each is tested against a kinship that holds much of its "
            "own signal, and true genes can be lost. Build the kinship from known confounders (tl.kinship with "
            "kind='group' or 'rbf') or from control genes (mask_var).",
            len(genes.varying),
        )


def require_values(matrix: Matrix, rows: np.ndarray) -> None:
    if matrix.lazy:
        return
    suspects = rows[np.isnan(matrix.values[rows, 0])]
    if empty := [row for row in suspects if np.isnan(matrix.values[row]).all()]:
        raise ValueError(f"Samples {examples(matrix.sample_names(empty))} have no values. Drop them.")


def warn_if_linear(genes: Genes) -> None:
    if looks_linear(genes.means):
        warn(
            "These values look linear, not logged, so a few extreme samples would decide each gene's score. "
            "Run pp.log2 first and pass layer='log2'."
        )


def warn_if_off_scale(new: Genes) -> None:
    """Catch new samples that were not normalised as the training samples were."""
    some = new.varying[:: max(1, len(new.varying) // 500)]
    if len(some) >= 20 and (distance := np.median(np.abs(new.columns(some)))) > 3:
        warn(
            f"These samples typically lie {distance:.3g} standard deviations from the training samples' gene means. "
            "Normalise them as those were, with pp.apply, and name that layer."
        )
