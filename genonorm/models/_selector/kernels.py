"""Checks on the kernels that come beside X."""

from typing import Any

import numpy as np
from scipy import sparse

from ..._numerics.mixed.ep.covariance import require_dense_fits
from ..._numerics.mixed.kinship.kinds import Cross, GivenKinship
from .._base import unmasked


def kernel_list(kernels: Any) -> list[Any]:
    if sparse.issparse(kernels) or getattr(kernels, "ndim", None) == 2:
        raise ValueError("kernels is a list of matrices. For one, pass kernels=[K].")
    return list(kernels)


def given_kinship(kernel: Any, n: int, name: str) -> GivenKinship:
    require_dense_fits(n)
    return GivenKinship.checked(
        np.asarray(kernel.toarray() if sparse.issparse(kernel) else unmasked(kernel), float), n, name
    )


def checked_crosses(kernels: Any, expected: int, n_new: int, n_training: int) -> list[Cross]:
    pairs = kernel_list(kernels)
    if len(pairs) != expected:
        raise ValueError(
            f"The model was fitted with {expected} kernel(s) beside X, and {len(pairs)} came here. Pass a pair for "
            "each in kernels=, or use tl.predict for a model from tl.correlated_probit."
        )
    for number, pair in enumerate(pairs):
        shapes = [np.shape(part) for part in pair]
        if shapes != [(n_new, n_training), (n_new,)] or not all(
            np.isfinite(unmasked(part)).all(axis=None) for part in pair
        ):
            raise ValueError(
                f"kernels[{number}] must be a pair of finite arrays: new by training samples, {(n_new, n_training)}, "
                f"and the new samples' diagonal, {(n_new,)}."
            )
    return [(np.asarray(between, float), np.asarray(diagonal, float)) for between, diagonal in pairs]
