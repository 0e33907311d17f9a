"""A covariance between new and training samples, dense or as a product that is never formed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..ep.covariance import Whitening


@dataclass(frozen=True)
class Factored:
    """The matrix new @ known.T."""

    new: np.ndarray
    known: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.new), len(self.known)

    def __matmul__(self, other: np.ndarray) -> np.ndarray:
        return self.new @ (self.known.T @ other)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.new @ self.known.T, dtype)


Between = np.ndarray | Factored
Cross = tuple[Between, np.ndarray]  # new x known, and the new samples' diagonal


def weighted_between(terms: Sequence[tuple[float, Between]]) -> Between:
    factored = [(weight, term) for weight, term in terms if isinstance(term, Factored)]
    if len(factored) < len(terms):
        return np.asarray(sum(weight * np.asarray(term) for weight, term in terms))
    return Factored(
        np.hstack([weight * term.new for weight, term in factored]),
        np.hstack([term.known for _, term in factored]),
    )


def unexplained(cross: Cross, whitening: Whitening) -> np.ndarray:
    """k** - k*' P k*: the variance of new samples' correlated noise that the training labels leave."""
    between, diagonal = cross
    if isinstance(between, Factored):
        whitened = whitening.whiten(between.known)
        explained = np.einsum("ij,ij->i", between.new @ (whitened.T @ whitened), between.new)
    else:
        explained = np.sum(whitening.whiten(between.T) ** 2, axis=0)
    return np.maximum(diagonal - explained, 0)
