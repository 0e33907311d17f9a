"""The kinds of kinship. Each holds its samples' data, so that any fit can rebuild it on its own samples.

`subset(rows)` is the kinship of those samples alone. `cross(kinship.data(rows))`, or `cross` of new samples'
data, gives their kinship with its samples, and with themselves.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ...._support.cached_property import once
from ...._support.errors import InputError
from ...._support.levels import group_codes
from ...genes import Genes
from ...gram import gram_type
from ..ep.covariance import Covariance, Dense, LowRank, is_low_rank, require_dense_fits
from .cross_covariance import Cross, Factored


@dataclass(frozen=True)
class LinearKinship:
    """G = X X' / p over standardised genes."""

    genes: Genes
    known: Covariance | None = None  # G, if it is at hand

    @property
    def n_genes(self) -> int:
        return max(1, len(self.genes.varying))

    @property
    def is_dense(self) -> bool:
        return not is_low_rank(self.n_genes, len(self.genes.rows))

    @once
    def covariance(self) -> Covariance:
        if self.known is not None:
            return self.known
        if not self.is_dense:
            return LowRank(self.genes.columns(self.genes.varying) / np.sqrt(self.n_genes))
        require_dense_fits(n := len(self.genes.rows))
        gram = (self.genes if gram_type(n) is np.float64 else replace(self.genes, dtype=np.float32)).gram()
        gram /= self.n_genes
        return Dense(gram)

    def with_matrix(self, matrix: np.ndarray) -> "LinearKinship":
        """Spare the Gram product if `matrix` is this kinship, as two random quadratic forms tell."""
        n = len(self.genes.rows)
        if matrix.shape != (n, n) or matrix.dtype != np.float64 or not self.is_dense:
            return self
        probes = np.random.default_rng(0).standard_normal((2, n))
        products = self.genes.dot(probes)
        gap = products @ products.T / self.n_genes - probes @ matrix @ probes.T
        is_same = np.abs(gap).max() < n * (1e-7 if gram_type(n) is np.float32 else 1e-12)
        return LinearKinship(self.genes, Dense(matrix)) if is_same else self

    def subset(self, rows: np.ndarray) -> "LinearKinship":
        return LinearKinship(self.genes.subset(rows))

    def data(self, rows: np.ndarray) -> Any:
        return self.genes.values, self.genes.rows[rows]

    def cross(self, data: tuple[Any, np.ndarray | None]) -> Cross:
        new, varying = self.genes.like(*data), self.genes.varying
        if not self.is_dense:
            columns = new.columns(varying)
            norms = np.einsum("ij,ij->i", columns, columns)
            return Factored(columns / self.n_genes, self.genes.columns(varying)), norms / self.n_genes
        products, norms = self.genes.cross(new)
        return products / self.n_genes, norms / self.n_genes


@dataclass(frozen=True)
class _OfSamples:
    samples: np.ndarray  # a row or an entry for each

    def subset(self, rows: np.ndarray) -> Self:
        return replace(self, samples=self.samples[rows])

    def data(self, rows: np.ndarray) -> Any:
        return self.samples[rows]


class RbfKinship(_OfSamples):
    """exp(-d^2 / 2), with d^2 the mean squared difference over the samples' standardised features."""

    @once
    def covariance(self) -> Covariance:
        require_dense_fits(len(self.samples))
        return Dense(self.between(self.samples, self.samples))

    def between(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        from scipy.spatial.distance import cdist

        scale = Genes.standardize(self.samples)
        first, second = (scale.like(features).columns(scale.varying) for features in (first, second))
        return np.exp(-cdist(first, second, "sqeuclidean") / (2 * max(1, len(scale.varying))))

    def cross(self, data: np.ndarray) -> Cross:
        return self.between(data, self.samples), np.ones(len(data))


class GroupKinship(_OfSamples):
    """1 between samples that name the same group, and else 0. The empty string is a group of one."""

    @once
    def covariance(self) -> Covariance:
        codes = group_codes(self.samples)
        if is_low_rank(codes.max() + 1, len(codes)):
            return LowRank((codes[:, None] == np.arange(codes.max() + 1)).astype(float))
        require_dense_fits(len(codes))
        return Dense((codes[:, None] == codes).astype(float))

    def cross(self, data: np.ndarray) -> Cross:
        codes = group_codes(np.concatenate([data, self.samples]))
        new, known = codes[: len(data), None], codes[len(data) :, None]
        if is_low_rank(len(groups := np.unique(known)), len(known)):
            return Factored(1.0 * (new == groups), 1.0 * (known == groups)), np.ones(len(data))
        return 1.0 * (new == known.T), np.ones(len(data))


@dataclass(frozen=True)
class GivenKinship(_OfSamples):
    """The samples are some rows of a matrix that the user made."""

    whole: Covariance

    @classmethod
    def checked(cls, matrix: np.ndarray, n: int, name: str) -> "GivenKinship":
        if matrix.shape != (n, n):
            raise InputError(
                f"{name} has shape {matrix.shape}, but {n:,} samples need a kinship of {(n, n)}."
            )
        if not np.isfinite(matrix).all():
            raise InputError(
                f"{name} has missing or infinite values.", "A kinship needs a number for every pair."
            )
        if np.abs(matrix - matrix.T).max() > 1e-6 * np.abs(matrix).max():
            raise InputError(f"{name} is not symmetric.", "If that is only rounding, use (K + K.T) / 2.")
        values, vectors = (part[..., ::-1] for part in np.linalg.eigh((matrix + matrix.T) / 2))
        if values[0] <= 0 or values[-1] < -1e-6 * values[0]:
            raise InputError(
                f"{name} is {'not positive semi-definite' if values[-1] else 'all zero'}: its eigenvalues run from "
                f"{values[-1]:.3g} to {values[0]:.3g}.",
                "A kinship must be a covariance, not a distance.",
            )
        kept = values > max(1e-12 * values[0], -2 * values[-1])  # the rest is rounding
        factor = LowRank(vectors[:, kept] * np.sqrt(values[kept]))
        return cls(np.arange(n), factor if is_low_rank(int(kept.sum()), n) else Dense(factor.matrix))

    @once
    def covariance(self) -> Covariance:
        return self.whole.subset(self.samples)

    def cross(self, data: np.ndarray) -> Cross:
        if isinstance(self.whole, LowRank):
            new = self.whole.factor[data]
            return Factored(new, self.whole.factor[self.samples]), np.einsum("ij,ij->i", new, new)
        matrix = self.whole.matrix
        return matrix[np.ix_(data, self.samples)], matrix[data, data]


Kinship = LinearKinship | RbfKinship | GroupKinship | GivenKinship


def is_built_from(kinship: Kinship, genes: Genes) -> bool:
    return isinstance(kinship, LinearKinship) and kinship.genes is genes


def rebuilt_on(kinships: Sequence[Kinship], rows: np.ndarray, whole: Genes, part: Genes) -> list[Kinship]:
    """Each kinship on these rows. `part` is `whole` on them already, so one built from that reuses it."""
    return [
        LinearKinship(part) if is_built_from(kinship, whole) else kinship.subset(rows) for kinship in kinships
    ]
