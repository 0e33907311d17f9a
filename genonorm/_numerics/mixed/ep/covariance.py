"""The correlated part K of the noise, dense or of low rank, and its factorisation for given site precisions.

With T = diag(tau), B = I + T^.5 K T^.5 and P = T^.5 B^-1 T^.5, a whitening is an R with R'R = P.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import psutil

from ...._support.errors import TooLargeError
from ...lapack import Spectrum, add_gram, inverse_factor, lower_times, mirrored

_DENSE_COPIES = 16  # the kinship, its eigenvectors, and what EP and two folds at a time hold beside them


def require_dense_fits(n: int) -> None:
    size, memory = 8 * n * n, psutil.virtual_memory().total
    if _DENSE_COPIES * size > memory:
        raise TooLargeError(
            f"A dense kinship of {n:,} samples takes {size / 1e9:.1f} GB, fitting with it about {_DENSE_COPIES} "
            f"times that, and this computer has {memory / 1e9:.1f} GB.",
            "Fit on fewer samples, or pass {kinship:None} with batches or principal components as covariates. "
            "With at least three samples for each gene, the selector needs no dense kinship.",
            run_remedy="Fit on fewer samples, or pass {known_confounders_only:True} and name the batches or "
            "principal components with {covariates}.",
        )


def is_low_rank(rank: int, n: int) -> bool:
    return 3 * rank <= n


@dataclass(frozen=True)
class DenseWhitening:
    root: np.ndarray  # L^-1 T^.5, lower triangular

    def whiten(self, matrix: np.ndarray) -> np.ndarray:
        return lower_times(self.root, matrix)

    def adjoint(self, vector: np.ndarray) -> np.ndarray:
        """R' times a vector, or times each of several in rows."""
        return lower_times(self.root, vector.T, transposed=True).T


@dataclass(frozen=True)
class LowRankWhitening:
    """R = B^-.5 T^.5 = (I - E E') T^.5."""

    sqrt_tau: np.ndarray
    basis: np.ndarray  # E

    def whiten(self, matrix: np.ndarray) -> np.ndarray:
        scaled = (self.sqrt_tau[:, None] * matrix).astype(self.basis.dtype, copy=False)
        if self.basis.size:
            scaled -= self.basis @ (self.basis.T @ scaled)
        return scaled

    def adjoint(self, vector: np.ndarray) -> np.ndarray:
        return self.sqrt_tau * (vector - (vector @ self.basis) @ self.basis.T)


@dataclass(frozen=True)
class UpdatedWhitening:
    """(I - E E') R, for a K that has gained a few columns since R was made."""

    before: "Whitening"
    basis: np.ndarray  # E

    def whiten(self, matrix: np.ndarray) -> np.ndarray:
        whitened = self.before.whiten(matrix).astype(float, copy=False)
        whitened -= self.basis @ (self.basis.T @ whitened)
        return whitened

    def adjoint(self, vector: np.ndarray) -> np.ndarray:
        return self.before.adjoint(vector - (vector @ self.basis) @ self.basis.T).astype(float, copy=False)


class Whitening(Protocol):
    def whiten(self, matrix: np.ndarray) -> np.ndarray: ...

    def adjoint(self, vector: np.ndarray) -> np.ndarray: ...


Factorization = tuple[Whitening, np.ndarray, float]  # with the cavity variances and log det B / 2
Eigen = tuple[np.ndarray, Callable[[int], np.ndarray]]  # the values, largest first, and the first few vectors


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

    def spectrum(self) -> Eigen:
        spectrum = Spectrum(self.matrix)
        return spectrum.values, spectrum.vectors

    def factorize(
        self, tau: np.ndarray, dtype: type = np.float64
    ) -> tuple[DenseWhitening, np.ndarray, float]:
        """The whitening, the cavity variances and log det B / 2. K + T^-1 has the factor T^-.5 L."""
        system: np.ndarray = np.array(self.matrix, dtype, order="C")
        system.flat[:: len(system) + 1] += 1 / tau
        root = inverse_factor(system)
        # The diagonal is added last, so that the many small squares are not lost beside it.
        diagonal = np.diag(root).astype(float)
        np.fill_diagonal(root, 0)
        beside = np.einsum("ij,ij->j", root, root)
        squares = beside + diagonal**2
        if dtype is np.float32:  # 1 / tau can dwarf the variance, so it is cancelled by hand
            given_earlier = np.diag(self.matrix) + np.einsum("ij,ij->i", root, self.matrix) / diagonal
            variances = given_earlier - beside / (diagonal**2 * squares)
        else:
            variances = 1 / squares - 1 / tau
        np.fill_diagonal(root, diagonal)
        return DenseWhitening(root), np.maximum(variances, 0), float(np.log(np.sqrt(tau) / diagonal).sum())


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
        return float(np.vdot(self.factor, self.factor) / len(self.factor))

    def subset(self, rows: np.ndarray) -> "LowRank":
        return LowRank(self.factor[rows])

    def centred(self) -> "LowRank":
        return LowRank(self.factor - self.factor.mean(axis=0))

    def spectrum(self) -> Eigen:
        values, vectors = (part[..., ::-1] for part in np.linalg.eigh(self.factor.T @ self.factor))
        values = np.maximum(values, 0)
        return values, lambda count: self.factor @ (vectors[:, :count] / np.sqrt(values[:count]))

    def axes(self, tau: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """F turned so that I + F'TF is diagonal, and that diagonal."""
        scaled = np.sqrt(tau)[:, None] * self.factor
        values, rotation = np.linalg.eigh(scaled.T @ scaled)
        return np.matmul(self.factor, rotation, out=scaled), 1 + np.maximum(values, 0)

    def factorize(self, tau: np.ndarray) -> tuple[LowRankWhitening, np.ndarray, float]:
        axes, growth = self.axes(tau)
        basis = np.square(axes)
        marginal = basis @ (1 / growth)  # the posterior variances
        np.divide(axes, np.sqrt(growth + np.sqrt(growth)), out=basis)
        basis *= np.sqrt(tau)[:, None]
        whitening = LowRankWhitening(np.sqrt(tau), basis)
        return whitening, marginal / (1 - tau * marginal), float(np.log(growth).sum() / 2)


Covariance = Dense | LowRank


@dataclass(frozen=True)
class Updated:
    """K + F F' for a narrow F, by Woodbury's identity, so that one factorisation of K serves many F."""

    base: Covariance
    factor: np.ndarray
    factorize_base: Callable[[np.ndarray], Factorization]

    @property
    def mean_variance(self) -> float:
        return self.base.mean_variance + LowRank(self.factor).mean_variance

    def times(self, vector: np.ndarray) -> np.ndarray:
        return self.base.times(vector) + LowRank(self.factor).times(vector)

    def factorize(self, tau: np.ndarray) -> Factorization:
        whitening, variances, half_log_det = self.factorize_base(tau)
        axes, sizes, _ = np.linalg.svd(whitening.whiten(self.factor).astype(float), full_matrices=False)
        growth, spread = 1 + sizes**2, variances + 1 / tau  # 1 / diag(P)
        lost = spread * ((1 - 1 / growth) @ whitening.adjoint(axes.T) ** 2)  # the share of diag(P)
        return (
            UpdatedWhitening(whitening, axes * np.sqrt(1 - growth**-0.5)),
            variances + spread * lost / np.maximum(1 - lost, 1e-12),
            half_log_det + float(np.log(growth).sum() / 2),
        )


def weighted_sum(terms: Sequence[tuple[float, Covariance]], n: int) -> Covariance:
    terms = [(weight, term) for weight, term in terms if weight > 0]
    factors = [np.sqrt(weight) * term.factor for weight, term in terms if isinstance(term, LowRank)]
    if len(factors) == len(terms) and is_low_rank(sum(factor.shape[1] for factor in factors), n):
        return LowRank(np.hstack([np.empty((n, 0)), *factors]))
    if factors:
        require_dense_fits(n)
    matrices = [float(weight) * term.matrix for weight, term in terms if isinstance(term, Dense)]
    total = np.ascontiguousarray(sum(matrices[1:], matrices[0])) if matrices else np.zeros((n, n))
    if factors:
        add_gram(total, np.hstack(factors))
        mirrored(total)
    return Dense(total)
