"""Checks on the values that a selector is fitted on, or predicts for."""

import numpy as np

from ..._numerics.genes import Genes
from ..._numerics.scales import looks_linear
from ..._support.errors import InputError
from ..._support.matrix import Matrix
from ..._support.messages import examples, warn


def require_values(matrix: Matrix, rows: np.ndarray) -> None:
    if matrix.lazy:
        return
    suspects = rows[np.isnan(matrix.values[rows, 0])]
    if empty := [row for row in suspects if np.isnan(matrix.values[row]).all()]:
        raise InputError(
            f"Samples {examples(matrix.sample_names(empty))} have no values.",
            "Drop them.",
            run_remedy="Leave them out with {exclude}.",
        )


def warn_if_linear(genes: Genes) -> None:
    if looks_linear(genes.means[genes.varying]):
        warn(
            "These values look linear, not logged, so a few extreme samples would decide each gene's score.",
            "Run pp.log2 first and pass layer='log2'.",
            run_remedy="If they are, run again with {scale:linear}.",
        )


def warn_if_off_scale(new: Genes) -> None:
    """Catch new samples that were not normalised as the training samples were."""
    some = new.varying[:: max(1, len(new.varying) // 500)]
    if len(some) >= 20 and (distance := np.median(np.abs(new.columns(some)))) > 3:
        warn(
            f"These samples typically lie {distance:.3g} standard deviations from the training samples' gene "
            "means.",
            "Normalise them as those were, with pp.apply, and name that layer.",
            run_remedy="Check that they were measured as those were.",
        )
