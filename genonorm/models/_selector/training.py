"""What a selector is fitted on, checked, and what it keeps of each kinship in order to predict."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from ..._numerics.genes import Genes
from ..._numerics.mixed.ep.covariance import require_dense_fits
from ..._numerics.mixed.kinship.kinds import GivenKinship, Kinship, LinearKinship
from ..._numerics.mixed.kinship.pairs import filled_within, kinship_within
from ..._numerics.mixed.null_model import Cohort
from ..._numerics.scales import looks_linear
from ..._support.errors import InputError
from ..._support.matrix import Matrix
from ..._support.messages import examples, warn
from .._base import unmasked
from .._state import Schema
from .design import Design
from .separation import probit_can_fit


@dataclass(frozen=True)
class KinshipSource:
    """Where a kinship came from. Only one that `tl` made has a recipe and a checksum."""

    from_x: bool = False  # it is G of the selector's genes, so a prediction needs nothing beside X
    training: Any = None  # the training samples' genes, groups, features or names
    left_out: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    recipe: dict[str, Any] = field(default_factory=dict)
    same_layer: bool = False
    checksum: np.ndarray = field(default_factory=lambda: np.empty(0))

    def linear(self) -> LinearKinship:
        return LinearKinship(Genes.standardize(self.training, left_out=self.left_out))


SOURCE = Schema(KinshipSource, from_x="own")


@dataclass(frozen=True)
class Training:
    genes: Genes
    design: Design
    kinships: Sequence[Kinship]
    sources: Sequence[KinshipSource]
    gaussian: bool = False  # whether the labels are fitted as numbers

    def checked(self, matrix: Matrix) -> "Training":
        """Refuse what cannot be fitted. Where covariates are too many for a probit, take the labels as numbers."""
        gaussian = self.design.is_number or not probit_can_fit(self.design) or self.gaussian
        if not self.genes.varying.size:
            raise InputError("Every gene is constant or missing in the training samples.", "Check {layer}.")
        require_values(matrix, self.genes.rows)
        if looks_linear(self.genes.means[self.genes.varying]):
            warn(
                "These values look linear, not logged, so a few extreme samples would decide each gene's score.",
                "Run pp.log2 first and pass layer='log2'.",
                run_remedy="If they are, run again with {scale:linear}.",
            )
        return replace(self, gaussian=gaussian)

    def for_prediction(self) -> Cohort:
        """Without the pairs: a new sample comes alone, and its patient's effect is unknown."""
        return Cohort(self.genes, self.design.y, self.design.unpaired, self.kinships, self.gaussian)

    def for_testing(self) -> Cohort:
        """A probit cannot estimate an effect for each pair. The linear score is the conditional logistic one."""
        if (pairs := self.design.pairs) is None:
            return self.for_prediction()
        kinships = [kinship_within(pairs, kinship) for kinship in self.kinships]
        genes = filled_within(pairs, self.genes)
        return Cohort(genes, self.design.y, self.design.matrix, kinships, gaussian=True)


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


def kernel_list(kernels: Any) -> list[Any]:
    if sparse.issparse(kernels) or getattr(kernels, "ndim", None) == 2:
        raise ValueError("kernels is a list of matrices. For one, pass kernels=[K].")
    return list(kernels)


def given_kinship(kernel: Any, n: int, name: str) -> GivenKinship:
    require_dense_fits(n)
    return GivenKinship.checked(
        np.asarray(kernel.toarray() if sparse.issparse(kernel) else unmasked(kernel), float), n, name
    )
