"""The null model: the phenotype as the design and the kinships explain it, with no gene of its own."""

from dataclasses import dataclass

import numpy as np

from ..._numerics.mixed.ep.propagation import Posterior, Problem, propagate
from ..._numerics.mixed.kinship.weights import Term, estimate_terms, refined_terms
from ..._numerics.mixed.lasso.cohort import Cohort
from ..._support.parallel import serial_blas
from .settings import Settings


@dataclass(frozen=True)
class NullModel:
    cohort: Cohort
    terms: list[Term]
    problem: Problem
    posterior: Posterior

    @property
    def weights(self) -> np.ndarray:
        """A row for each kinship: its weight, and that of its leading axes."""
        return np.array([(term.weight, term.structure) for term in self.terms]).reshape(-1, 2)

    @property
    def corrects(self) -> bool:
        return not all(term.unused for term in self.terms)


def fit_null(cohort: Cohort, settings: Settings) -> NullModel:
    given = settings.given_weights(len(cohort.kinships))
    with serial_blas():
        terms, rough = estimate_terms(
            cohort.problem(None), cohort.kinships, given, settings.structure, settings.linear_weights
        )
        if settings.continuous_weights:
            terms = refined_terms(cohort.problem(None), cohort.kinships, given, terms)
        problem = cohort.problem(terms)
        return NullModel(cohort, terms, problem, propagate(problem, cavity=rough.cavity))
