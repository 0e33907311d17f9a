"""A factorisation at one set of site precisions, the anchor, and what it tells about precisions nearby.

Only the variances and log det B depend on the factorisation being current. Each anchor follows both at the
cost of a product with a vector, and says how far it doubts its variances, as a share of 1 + v.
"""

from dataclasses import dataclass

import numpy as np

from ...._support.cached_property import once
from ...lapack import lower_gram, lower_times
from ..kinship.cross_covariance import Cross
from .covariance import Covariance, Dense, LowRank

_PROBES = 24


class DenseAnchor:
    """Adds up the exact effects of moving each site alone. The posterior covariance is -P_ij / (tau_i tau_j)."""

    def __init__(self, covariance: Dense, precision: np.ndarray, dtype: type, cross: Cross | None) -> None:
        self.precision, self._cross = precision, cross
        self.whitening, self._variances, self._half_log_det = covariance.factorize(precision, dtype)
        self._growth = 1 + self._variances * precision
        root = self.whitening.root
        self._squares = lower_gram(
            np.divide(root, precision.astype(dtype), out=np.empty_like(root, np.float32))
        )
        np.square(self._squares, out=self._squares)
        np.fill_diagonal(self._squares, 0)

    def _moves(self, precision: np.ndarray) -> np.ndarray:
        change = precision - self.precision
        return change / (1 + change * self._variances / self._growth)

    def variances(self, precision: np.ndarray) -> tuple[np.ndarray, float]:
        fall = self._growth**2 * (self._squares @ self._moves(precision).astype(np.float32))
        drift = np.abs(precision - self.precision).sum() / self.precision.sum()
        return np.maximum(self._variances - fall, 0), drift * _typical(fall / (1 + self._variances))

    def half_log_det(self, precision: np.ndarray) -> float:
        alone = np.log1p((precision - self.precision) * self._variances / self._growth).sum()
        moves = self._moves(precision)
        return float(self._half_log_det + alone / 2 - moves @ (self._squares @ moves.astype(np.float32)) / 4)

    def new_variances(self, precision: np.ndarray) -> np.ndarray:
        variances, squares = self._new
        return np.maximum(variances - squares @ self._moves(precision).astype(squares.dtype), 0)

    @once
    def _new(self) -> tuple[np.ndarray, np.ndarray]:
        assert self._cross is not None
        whitened = self.whitening.whiten(np.asarray(self._cross[0]).T)
        covariances = lower_times(self.whitening.root, whitened, transposed=True).T
        covariances /= self.precision
        explained = np.einsum("ij,ij->j", whitened, whitened, dtype=float)
        return self._cross[1] - explained, np.square(covariances, out=covariances)


@dataclass(frozen=True)
class StackedWhitening:
    """R x stacks the weighted residuals of x's ridge fit on F above that fit's coefficients."""

    sqrt_tau: np.ndarray
    axes: np.ndarray  # F, turned and scaled so that the posterior covariance is their Gram matrix
    growth: np.ndarray

    def whiten(self, matrix: np.ndarray) -> np.ndarray:
        rows = np.ascontiguousarray(matrix.T, self.axes.dtype)
        along = (rows * self.sqrt_tau**2) @ self.axes
        parts = self.sqrt_tau * (rows - along @ self.axes.T), along / np.sqrt(self.growth)
        return np.hstack(parts, dtype=self.axes.dtype).T

    def adjoint(self, vector: np.ndarray) -> np.ndarray:
        """Only of a sum of whitened vectors. It then needs no product with F."""
        return self.sqrt_tau * vector[..., : len(self.sqrt_tau)]


class LowRankAnchor:
    """Keeps the axes on which F'TF is diagonal, and follows only the precision along each of them."""

    def __init__(self, covariance: LowRank, precision: np.ndarray, dtype: type, cross: Cross | None) -> None:
        self.precision, self._cross = precision, cross
        turned = LowRank(covariance.factor.astype(dtype, copy=False)).axes(precision.astype(dtype))
        self._growth = turned[1].astype(float)
        self._axes = np.multiply(turned[0], turned[1] ** -0.5, order="F")  # long columns make quick products
        self.whitening = StackedWhitening(np.sqrt(precision).astype(dtype), self._axes, self._growth)
        marginal = np.einsum("ij,ij->i", self._axes, self._axes).astype(float)  # the posterior variances
        self._variances = marginal / (1 - precision * marginal)
        self._gain = (1 + self._variances * precision) ** 2
        axes = self._axes.astype(np.float32, copy=False)
        self._squares = np.square(axes)
        # A cavity leaves out its own site, whose effect lies partly along the axes and partly between them.
        self._along = np.einsum("ij,ij->i", self._squares, self._squares)
        self._between = (self._variances**2 / self._gain - self._along) * precision / precision.sum()
        # For a few samples, the first-order effect of every other site is taken whole, as a check.
        self._probes = np.unique(np.linspace(0, len(axes) - 1, _PROBES).astype(int))
        self._probed = np.square(axes[self._probes] @ axes.T)
        self._probed[np.arange(len(self._probes)), self._probes] = 0

    def _shrinkage(self, precision: np.ndarray) -> np.ndarray:
        """The share of its variance that each axis has lost."""
        rise = (precision - self.precision).astype(np.float32) @ self._squares
        return rise / np.maximum(1 + rise, 1e-3)

    def variances(self, precision: np.ndarray) -> tuple[np.ndarray, float]:
        change = precision - self.precision
        by_itself = change * self._along + change.sum() * self._between
        fall = self._gain * (self._squares @ self._shrinkage(precision) - by_itself)
        check = self._gain[self._probes] * (self._probed @ change.astype(np.float32))
        doubt = _typical((fall[self._probes] - check) / (1 + self._variances[self._probes]))
        return np.maximum(self._variances - fall, 0), doubt

    def new_variances(self, precision: np.ndarray) -> np.ndarray:
        variances, squares = self._new
        return np.maximum(variances - squares @ self._shrinkage(precision), 0)

    @once
    def _new(self) -> tuple[np.ndarray, np.ndarray]:
        assert self._cross is not None
        values = self._growth - 1
        rounding = max(1e-9, 10 * np.finfo(self._axes.dtype).eps)
        kept = values > rounding * self._growth.max(initial=1)  # the other axes only repeat these
        weighted = self.precision.astype(self._axes.dtype)[:, None] * self._axes
        squares = (self._cross[0] @ weighted / np.where(kept, values, np.inf)) ** 2
        return self._cross[1] - squares @ values, squares.astype(np.float32)


Anchor = DenseAnchor | LowRankAnchor


def anchor_at(covariance: Covariance, precision: np.ndarray, dtype: type, cross: Cross | None) -> Anchor:
    if isinstance(covariance, Dense):
        return DenseAnchor(covariance, precision, dtype, cross)
    return LowRankAnchor(covariance, precision, dtype, cross)


def _typical(values: np.ndarray) -> float:
    return float(np.sqrt(values @ values / len(values)))
