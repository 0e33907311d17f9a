"""RMA as an estimator."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..._numerics.rma.probe_level import fit_rma, frozen_rma
from ..._support.errors import InputError
from ..._support.matrix import Matrix
from ..._support.messages import examples
from .._base import Model


class RMA(TransformerMixin, Model):
    """The robust multi-array average: raw perfect-match probes in, log2 probe set values out.

    On its training arrays it gives the values of Bioconductor's ``affy::rma``. The target and the probe
    effects are then frozen, so an array has the same values alone or in any batch.

    For data from :func:`genonorm.io.read_cel`, use ``RMA(**adata.uns["probes"])`` on
    ``adata.obsm["probes"]``, or call :func:`genonorm.pp.rma`.

    Parameters
    ----------
    sizes
        The number of probes in each probe set; a set's probes are adjacent columns. `None` makes each
        column a set of its own.
    probe_sets
        The name of each set.
    chip, layout, checksum
        The chip, and the name and checksum of its layout. :func:`genonorm.pp.apply` refuses arrays that
        were read with others.

    Attributes
    ----------
    target_ : numpy.ndarray
        The mean background-corrected intensity of each rank, lowest first.
    probe_effects_ : numpy.ndarray
        Each probe's log2 effect. The median within a probe set is 0.

    Examples
    --------
    >>> import numpy as np
    >>> import genonorm as gn
    >>> rng = np.random.default_rng(0)
    >>> probes = rng.normal(100, 10, (4, 1100)) + rng.exponential(300, 1100)
    >>> model = gn.models.RMA(sizes=[11] * 100).fit(probes[:3])
    >>> model.transform(probes[3:]).shape
    (1, 100)
    """

    _stored = ("target_", "probe_effects_")

    def __init__(
        self,
        sizes: ArrayLike | None = None,
        *,
        probe_sets: ArrayLike | None = None,
        chip: str | None = None,
        layout: str | None = None,
        checksum: str | None = None,
    ) -> None:
        self.sizes = sizes
        self.probe_sets = probe_sets
        self.chip = chip
        self.layout = layout
        self.checksum = checksum

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = False
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn the target and the probe effects from the arrays in the rows of `X`. `y` is ignored."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: ArrayLike, y: ArrayLike | None = None) -> np.ndarray:
        """Fit and transform, ranking the probes only once."""
        return self._fit_on_some(self._training_matrix(X), None)

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Arrays x probe sets, in log2. Each array is normalised on its own."""
        return self._transform(_complete(self.matched(X)))

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """The probe sets' names, or rma0, rma1 and so on if none were given."""
        check_is_fitted(self)
        if self.probe_sets is not None:
            return np.array(self.probe_sets, object)
        return np.array([f"rma{k}" for k in range(len(self._set_sizes(self.n_features_in_)))], object)

    def _fit_on_some(self, matrix: Matrix, rows: np.ndarray | None) -> np.ndarray:
        """Fit on the numbered rows, and transform every row."""
        matrix = _complete(matrix)
        sizes = self._set_sizes(matrix.shape[1])
        rows = np.arange(matrix.shape[0]) if rows is None else rows
        values, self.target_, self.probe_effects_ = fit_rma(
            matrix.values, sizes, rows, matrix.sample_names(rows)
        )
        self._remember_genes(matrix)
        return values if len(rows) == matrix.shape[0] else self._transform(matrix)

    def _transform(self, matrix: Matrix) -> np.ndarray:
        # Compiled code checks no bounds, and this state may have come from a file.
        target, effects = np.asarray(self.target_, np.float64), np.asarray(self.probe_effects_, np.float64)
        whole = target.shape == effects.shape == matrix.shape[1:]
        if not (whole and np.isfinite(target + effects).all() and target.min() > 0):
            raise ValueError("This RMA model's target or probe effects are damaged. Fit it again.")
        return frozen_rma(matrix.values, self._set_sizes(matrix.shape[1]), target, effects)

    def _set_sizes(self, n_probes: int) -> np.ndarray:
        sizes = np.ones(n_probes, np.int64) if self.sizes is None else np.asarray(self.sizes)
        if sizes.ndim != 1 or sizes.dtype.kind not in "iu" or (sizes < 1).any():
            raise ValueError("sizes must list the number of probes in each probe set, as positive integers.")
        if (total := sum(sizes.tolist())) != n_probes:
            raise ValueError(
                f"The probe sets have {total:,} probes, but the matrix has {n_probes:,} columns. "
                "RMA reads all of obsm['probes'], not X."
            )
        if self.probe_sets is not None and np.shape(self.probe_sets) != sizes.shape:
            raise ValueError(f"probe_sets must give one name for each of the {len(sizes):,} sizes.")
        return sizes.astype(np.int64)


def _complete(matrix: Matrix) -> Matrix:
    matrix = matrix.in_memory("Fit RMA on fewer arrays, and apply it to the others in batches.")
    if (gaps := np.flatnonzero(np.isnan(matrix.values.max(axis=1)))).size:
        names = matrix.sample_names(gaps)
        raise InputError(
            f"The arrays {examples(names)} have missing (NaN) probes, and RMA needs them all.",
            "Leave those arrays out.",
            run_remedy="Leave each out, as with {exclude:{array}}.",
            array=names[0],
        )
    return matrix
