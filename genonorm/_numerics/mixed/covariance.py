"""The correlated part K of the noise, dense or of low rank, and its factorisation for given site precisions.

With T = diag(tau), B = I + T^.5 K T^.5 and P = T^.5 B^-1 T^.5, a whitening is an R with R'R = P.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import psutil

from ..lapack import cholesky, invert_lower, lower_times

_DENSE_COPIES = 16  # the kinship, its eigenvectors, and what EP and two folds at a time hold beside them


def require_dense_fits(n: int) -> None:
    size, memory = 8 * n * n, psutil.virtual_memory().total
    if _DENSE_COPIES * size > memory:
        raise ValueError(
            f"A dense kinship of {n:,} samples takes {size / 1e9:.1f} GB, fitting with it about {_DENSE_COPIES} "
            f"times that, and this computer has {memory / 1e9:.1f} GB. Fit on fewer samples, or pass kinship=None "
            "with batches or principal components as covariates. On arrays, models.CorrelatedProbit takes the "
            "low-rank path by itself when there are at least three samples per gene."
        )


def is_low_rank(rank: int, n: int) -> bool:
    return 3 * rank <= n


@dataclass(frozen=True)
class DenseWhitening:
    root: np.ndarray  # L^-1 T^.5, lower triangular

    def whiten(self, matrix: np.ndarray) -> np.ndarray:
        return lower_times(self.root, matrix)

    def adjoint(self, vector: np.ndarray) -> np.ndarray:
        return vector @ self.root


@dataclass(frozen=True)
class LowRankWhitening:
    """R = B^-.5 T^.5 = (I - E E') T^.5."""

    sqrt_tau: np.ndarray
    basis: np.ndarray  # E

    def whiten(self, matrix: np.ndarray) -> np.ndarray:
        scaled = self.sqrt_tau[:, None] * matrix
        if self.basis.size:
            scaled -= self.basis @ (self.basis.T @ scaled)
        return scaled

    def adjoint(self, vector: np.ndarray) -> np.ndarray:
        return self.sqrt_tau * (vector - self.basis @ (vector @ self.basis))


Whitening = DenseWhitening | LowRankWhitening
Factorisation = tuple[Whitening, np.ndarray, float]  # with the cavity variances and log det B / 2


@dataclass(frozen=True)
class Dense:
    matrix: np.ndarray

    @property
    def size(self) -> int:
        return len(self.matrix)

    def times(self, vector: np.ndarray) -> np.ndarray:
        return self.matrix @ vector

    @property
    def mean_variance(self) -> float:
        return float(np.diag(self.matrix).mean())

    def subset(self, rows: np.ndarray) -> "Dense":
        return Dense(self.matrix[np.ix_(rows, rows)])

    def centred(self) -> "Dense":
        by_column = self.matrix - self.matrix.mean(axis=0)
        return Dense(by_column - by_column.mean(axis=1, keepdims=True))

    @cached_property
    def eigen(self) -> tuple[np.ndarray, np.ndarray]:
        """Eigenvalues, largest first, and their vectors in columns."""
        values, vectors = np.linalg.eigh(self.matrix)
        return values[::-1], vectors[:, ::-1]

    def factorize(self, tau: np.ndarray) -> Factorisation:
        sqrt_tau = np.sqrt(tau)
        b = self.matrix * sqrt_tau
        b *= sqrt_tau[:, None]
        b.flat[:: len(b) + 1] += 1
        lower = cholesky(b)
        half_log_det = float(np.log(np.diag(lower)).sum())
        root = invert_lower(lower)
        variances = (1 / np.einsum("ij,ij->j", root, root) - 1) / tau
        root *= sqrt_tau
        return DenseWhitening(root), np.maximum(variances, 0), half_log_det


@dataclass(frozen=True)
class LowRank:
    factor: np.ndarray  # K = F F'

    @property
    def size(self) -> int:
        return len(self.factor)

    @property
    def matrix(self) -> np.ndarray:
        require_dense_fits(len(self.factor))
        return self.factor @ self.factor.T

    def times(self, vector: np.ndarray) -> np.ndarray:
        return self.factor @ (vector @ self.factor)

    @property
    def mean_variance(self) -> float:
        return float(np.sum(self.factor**2) / len(self.factor))

    def subset(self, rows: np.ndarray) -> "LowRank":
        return LowRank(self.factor[rows])

    def centred(self) -> "LowRank":
        return LowRank(self.factor - self.factor.mean(axis=0))

    @cached_property
    def eigen(self) -> tuple[np.ndarray, np.ndarray]:
        vectors, singular, _ = np.linalg.svd(self.factor, full_matrices=False)
        return singular**2, vectors

    def factorize(self, tau: np.ndarray) -> Factorisation:
        sqrt_tau = np.sqrt(tau)
        scaled = sqrt_tau[:, None] * self.factor
        values, rotation = np.linalg.eigh(scaled.T @ scaled)
        rotated, growth = scaled @ rotation, 1 + np.maximum(values, 0)
        explained = rotated**2 @ (1 / growth)  # 1 - diag(B^-1)
        whitening = LowRankWhitening(sqrt_tau, rotated / np.sqrt(growth + np.sqrt(growth)))
        return whitening, explained / (1 - explained) / tau, float(np.log(growth).sum() / 2)


Covariance = Dense | LowRank


def weighted_sum(terms: Sequence[tuple[float, Covariance]], n: int) -> Covariance:
    terms = [(weight, term) for weight, term in terms if weight > 0]
    factors = [np.sqrt(weight) * term.factor for weight, term in terms if isinstance(term, LowRank)]
    if len(factors) == len(terms) and is_low_rank(sum(factor.shape[1] for factor in factors), n):
        return LowRank(np.hstack([np.empty((n, 0)), *factors]))
    return Dense(np.asarray(sum(weight * term.matrix for weight, term in terms)))
