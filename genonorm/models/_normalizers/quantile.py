"""Quantile normalisation as an estimator."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags

from ..._numerics.ranks.ranking import Ranks
from ..._numerics.ranks.targets import DATA_TARGETS, TARGETS, fixed_target
from ..._support.errors import InputError
from ..._support.matrix import Matrix
from ..._support.messages import require_choice
from .._base import Model, unmasked
from .ranking import lazy_statistic, normalized, normalized_with, rank_samples


def resolve_target(name: str, target: str | ArrayLike, length: int) -> str | np.ndarray:
    """The values of a fixed or given target, or else the name of the statistic that gives them."""
    if isinstance(target, str):
        require_choice(name, target, TARGETS)
        return target if target in DATA_TARGETS else fixed_target(target, length)
    values = np.array(unmasked(target), dtype=np.float64)
    if values.shape != (length,):
        raise InputError(
            f"{name} has shape {values.shape}, but it needs one value for each of {length:,} genes."
        )
    if not np.isfinite(values).all():
        raise InputError(f"{name} has missing or infinite values. Give a finite value for each rank.")
    if (np.diff(values) < 0).any():
        raise InputError(f"{name} is indexed by rank, so it must not decrease. Sort it with np.sort.")
    return values


class RankNormalizer(OneToOneFeatureMixin, TransformerMixin, Model):
    """A normaliser that gives each sample's k-th smallest value the k-th entry of `target_`."""

    _fewest_genes = 2
    target_: np.ndarray

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn the target from the samples in the rows of `X`."""
        self._fit(self._training_matrix(X), y, None)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Normalise each sample on its own.

        A DataFrame's genes are matched by name. The result has the fitted genes, in the fitted order.
        """
        return normalized(self.matched(X), self.target_)

    def fit_transform(self, X: ArrayLike, y: ArrayLike | None = None) -> np.ndarray:
        """Fit and transform, ranking the samples only once."""
        return self._fit_on_some(self._training_matrix(X), y, None)

    def _fit_on_some(
        self, matrix: Matrix, y: ArrayLike | None, rows: np.ndarray | None, groups: np.ndarray | None = None
    ) -> np.ndarray:
        """Fit on the numbered rows, to which `y` and `groups` belong, and transform every row."""
        if rows is not None and len(rows) == matrix.shape[0]:
            rows = None
        ranks = self._fit(matrix, y, rows, groups)
        if ranks is None or matrix.lazy:
            return normalized(matrix, self.target_)
        return normalized_with(matrix, self.target_, ranks, rows)

    def _fit(
        self, matrix: Matrix, y: Any, rows: np.ndarray | None, groups: np.ndarray | None = None
    ) -> Ranks | None:
        """Set `target_`, and return the fitted samples' ranks if they were needed."""
        raise NotImplementedError


class QuantileNormalizer(RankNormalizer):
    """Give every sample the same distribution of values.

    Ties take the target at their average rank and missing values stay missing, as in limma's
    ``normalizeQuantiles``.

    Parameters
    ----------
    target
        ``"mean"`` or ``"median"`` of each order statistic over the training samples; the quantiles of a
        ``"gaussian"``, ``"uniform"``, ``"exponential"``, ``"cauchy"`` or ``"bigaussian"`` distribution;
        or a non-decreasing array with one value per gene.

    Attributes
    ----------
    target_ : numpy.ndarray
        The value of each rank, lowest first.

    Examples
    --------
    >>> import genonorm as gn
    >>> gn.models.QuantileNormalizer().fit_transform([[1.0, 2.0, 6.0], [5.0, 3.0, 4.0]])
    array([[2. , 3. , 5.5],
           [5.5, 2. , 3. ]])
    """

    _stored = ("target_",)

    def __init__(self, target: str | ArrayLike = "mean") -> None:
        self.target = target

    def _fit(
        self, matrix: Matrix, y: Any, rows: np.ndarray | None, groups: np.ndarray | None = None
    ) -> Ranks | None:
        target, ranks = resolve_target("target", self.target, matrix.shape[1]), None
        if isinstance(target, str) and matrix.lazy:
            target = lazy_statistic(matrix if rows is None else matrix.take(rows), target)
        elif isinstance(target, str):
            ranks, target = rank_samples(matrix, target, rows)
        self.target_ = target
        self._remember_genes(matrix)
        return ranks
