"""The design that every gene shares, as an orthonormal basis that ends with what is tested."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import null_space

_NEGLIGIBLE = 1e-8  # for columns whose entries are about 1 in size


@dataclass(frozen=True)
class Clusters:
    """Samples that belong together. Pairs have no `correlation`: each has an effect of its own instead."""

    codes: np.ndarray
    correlation: float | None = None

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.codes)

    @cached_property
    def members(self) -> sparse.csr_array:
        n = len(self.codes)
        return sparse.csr_array((np.ones(n), (self.codes, np.arange(n))))

    def whiten(self, values: np.ndarray) -> np.ndarray:
        return self._scaled(values, 1.0, 0.0) if self.correlation is None else self._power(values, -0.5)

    def color(self, values: np.ndarray) -> np.ndarray:
        return values if self.correlation is None else self._power(values, 0.5)

    def _power(self, values: np.ndarray, power: float) -> np.ndarray:
        """That power of the correlation matrix, times the values."""
        rho = self.correlation or 0.0
        return self._scaled(values, (1 - rho) ** power, (1 - rho + rho * self.sizes) ** power)

    def _scaled(self, values: np.ndarray, within: float, between: float | np.ndarray) -> np.ndarray:
        shifts = (self.members @ values) * ((between - within) / self.sizes)[:, None]
        return within * values + shifts[self.codes]


@dataclass(frozen=True)
class Model:
    """`nuisance` may have redundant columns. Pairs are taken out by their means, and never become columns."""

    nuisance: np.ndarray
    tested: np.ndarray
    clusters: Clusters | None = None

    def whiten(self, values: np.ndarray) -> np.ndarray:
        return values if self.clusters is None else self.clusters.whiten(values)

    def color(self, values: np.ndarray) -> np.ndarray:
        return values if self.clusters is None else self.clusters.color(values)

    @cached_property
    def _factored(self) -> tuple[np.ndarray, np.ndarray]:
        known, tested = orthonormal(self.whiten(self.nuisance)), self.whiten(self.tested)
        for _ in range(2):  # once is not orthogonal to the last digits
            tested = tested - known @ (known.T @ tested)
        directions, triangle = _positive_qr(tested)
        return np.hstack([known, directions]), triangle

    @property
    def basis(self) -> np.ndarray:
        """Orthonormal, for whitened values. Its last columns are the tested ones, given all before them."""
        return self._factored[0]

    @property
    def tested_basis(self) -> np.ndarray:
        return self.basis[:, -self.n_tested :]

    @property
    def triangle(self) -> np.ndarray:
        """Takes the tested coefficients to their coordinates in `basis`."""
        return self._factored[1]

    @cached_property
    def columns(self) -> np.ndarray:
        """`basis`, for values that are not whitened."""
        return self.color(self.basis)

    @property
    def n_tested(self) -> int:
        return self.tested.shape[1]

    @property
    def paired(self) -> bool:
        return self.clusters is not None and self.clusters.correlation is None

    @property
    def correlation(self) -> float | None:
        return None if self.clusters is None else self.clusters.correlation

    @property
    def df(self) -> int:
        pairs = len(self.clusters.sizes) if self.clusters is not None and self.paired else 0
        return len(self.basis) - self.basis.shape[1] - pairs

    @property
    def estimable(self) -> bool:
        square = len(self.triangle) == self.n_tested
        return square and bool((np.diag(self.triangle) > _NEGLIGIBLE * np.sqrt(len(self.tested))).all())

    @cached_property
    def has_intercept(self) -> bool:
        """Whether a constant can be added to a gene without changing its test."""
        ones, known = self.whiten(np.ones((len(self.basis), 1))), self.basis[:, : -self.n_tested]
        return bool(np.abs(ones - known @ (known.T @ ones)).max() < _NEGLIGIBLE)

    def split(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The coordinates of complete genes in `basis`, and their whitened residuals."""
        values = self.whiten(values)
        coordinates = self.basis.T @ values
        residuals = self.basis @ coordinates
        return coordinates, np.subtract(values, residuals, out=residuals)

    def given(self, covariates: np.ndarray) -> "Model":
        return Model(np.hstack([self.nuisance, covariates]), self.tested, self.clusters)

    def testing(self, contrast: np.ndarray) -> "Model":
        """The same model, in which what is tested is `contrast`: rows of weights for the tested coefficients."""
        nuisance = np.hstack([self.nuisance, self.tested @ null_space(contrast)])
        return Model(nuisance, self.tested @ np.linalg.pinv(contrast), self.clusters)

    def directions(self, contrast: np.ndarray) -> tuple[np.ndarray, float]:
        """Orthonormal columns that span a contrast, in the tested columns of `basis`; and its last row's length."""
        directions, triangle = _positive_qr(np.linalg.solve(self.triangle.T, contrast.T))
        return directions, float(triangle[-1, -1])


def _positive_qr(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    directions, triangle = np.linalg.qr(columns)
    signs = np.where(np.diag(triangle) < 0, -1.0, 1.0)
    return directions * signs, signs[:, None] * triangle


def orthonormal(columns: np.ndarray) -> np.ndarray:
    left, sizes, _ = np.linalg.svd(columns, full_matrices=False)
    return left[:, sizes > _NEGLIGIBLE * np.sqrt(len(columns))]


def split_design(design: np.ndarray, contrasts: list[np.ndarray]) -> tuple[Model, list[np.ndarray]]:
    """The design as a model that tests all of the contrasts at once, and each as independent rows over that."""
    scales = np.sqrt(np.mean(design**2, axis=0))
    scales[scales == 0] = 1.0
    design, contrasts = design / scales, [contrast / scales for contrast in contrasts]
    tested = _independent(np.vstack(contrasts))
    rows = [(each if len(span := _independent(each)) == len(each) else span) @ tested.T for each in contrasts]
    return Model(design @ null_space(tested), design @ tested.T), rows


def _independent(rows: np.ndarray) -> np.ndarray:
    """Orthonormal rows with the same span. A single one points as the first of `rows` does."""
    rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    span = orthonormal(rows.T).T
    return rows[:1] if len(span) == 1 else span
