"""A selector's options, checked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._numerics.folds import CV, require_cv
from ..._numerics.mixed.null_model import LINEAR_WEIGHTS, Cohort, NullModel, fit_null
from ..._support.messages import require_choice
from ..._support.parameters import Seed, require_count, require_number


@dataclass(frozen=True)
class Settings:
    """Everything that a selector can be told. Each estimator shows some, and fixes the rest."""

    lambda0: float = 1.0
    lambda1: Any = None
    structure: bool = False
    alpha: float | None = None
    n_genes: int | None = None
    solver: str = "newton"
    rng: Seed = 0
    cv: CV = 5
    linear_kinship: bool = True
    linear_weights: Sequence[float] | None = LINEAR_WEIGHTS  # None is any, for Gaussian labels
    gaussian: bool = False
    warns_of_confounding: bool = True

    def __post_init__(self) -> None:
        require_number("lambda0", self.lambda0)
        require_cv(self.cv)
        require_choice("solver", self.solver, ("newton", "admm"))
        if self.alpha is not None and self.n_genes is not None:
            raise ValueError("alpha and n_genes both set the penalty. Give only one of them.")
        if self.alpha is not None:
            require_number("alpha", self.alpha, most=1)
        if self.n_genes is not None:
            require_count("n_genes", self.n_genes, least=0)

    def fit_null(self, cohort: Cohort) -> NullModel:
        return fit_null(
            cohort, self._given_weights(len(cohort.kinships)), self.structure, self.linear_weights
        )

    def _given_weights(self, n_kinships: int) -> list[float | None]:
        """lambda1 / lambda0 for each kinship, or None where it is to be estimated."""
        if self.lambda1 is None:
            return [None] * n_kinships
        weights = list(self.lambda1) if np.ndim(self.lambda1) else [self.lambda1] + [None] * (n_kinships - 1)
        if len(weights) != n_kinships:
            raise ValueError(
                f"lambda1 has {len(weights)} weight(s) for {n_kinships} kinship(s). Give one for each."
            )
        weights = [None if weight is None or weight != weight else weight for weight in weights]
        for weight in weights:
            require_number("lambda1", 0 if weight is None else weight, zero=True, most=1e6 * self.lambda0)
        return [None if weight is None else float(weight) / self.lambda0 for weight in weights]
