"""The kinship step."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from anndata import AnnData
from numpy.typing import ArrayLike

from .._numerics.mixed.ep.covariance import require_dense_fits
from .._numerics.mixed.kinship.kinds import Kinship
from .._store.fingerprints import fingerprint, signature
from .._store.records import Record, new_record
from .._store.results.kinships import Recipe, full_matrix, sources_read
from .._store.samples.labels import mask, training_rows
from .._store.values.layers import check_key, check_samples, store
from .._store.values.lineage import read_prepared
from .._support.columns import column
from .._support.errors import InputError
from .._support.messages import require_choice
from .._support.parallel import serial_blas
from .._support.parameters import as_names


def kinship(
    adata: AnnData,
    *,
    kind: str = "linear",
    obs: str | Sequence[str] | None = None,
    mask_var: str | ArrayLike | None = None,
    train: str | ArrayLike | None = None,
    layer: str | None = None,
    key_added: str = "kinship",
    copy: bool = False,
) -> AnnData | None:
    """Measure how alike each pair of samples is, in the ways that should not count as evidence.

    The recipe is recorded, and :func:`correlated_probit` rebuilds the kinship from it on the samples that it
    and each of its folds fit on.

    Parameters
    ----------
    adata
        Samples by genes.
    kind
        ``"linear"``: ``X X' / p`` over standardised genes, for structure that nobody recorded; genes
        that are not expressed, or were constant before normalisation, are left out.
        ``"group"``: 1 for samples of the same batch, site or patient, and 0 otherwise; a sample with a missing
        value is a group of its own. ``"rbf"``: ``exp(-d^2 / 2)``, with ``d^2`` the mean squared difference over
        standardised numeric columns, such as age; a missing value counts as the mean.
    obs
        The column for ``"group"``, or the columns for ``"rbf"``.
    mask_var
        A boolean var column or a mask: build a linear kinship from these control genes only.
    train
        A boolean obs column or a mask: standardise on these samples.
    layer
        The layer that a linear kinship reads; `None` is X.
    key_added, copy
        As in :func:`genonorm.pp.log2`.

    Returns
    -------
    `None`, or the copy. Writes ``obsp[key_added]`` and its recipe, ``uns[key_added]``.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.simulate_confounded(40, 200, rng=0)
    >>> gn.tl.kinship(adata, kind="group", obs="group", key_added="by_group")
    >>> adata.obsp["by_group"].shape
    (40, 40)
    """
    check_samples(adata)
    check_key(adata, key_added, slot="obsp")
    recipe = _recipe(adata, kind, as_names(obs), mask_var, layer)
    if kind == "linear" and layer is None:
        read_prepared(adata, layer)
    matrix, record = compute(adata, recipe, training_rows(adata, train))
    return store(adata, "obsp", key_added, matrix, record, copy=copy)


def compute(
    adata: AnnData, recipe: Recipe, rows: np.ndarray, built: Kinship | None = None
) -> tuple[np.ndarray, Record]:
    """The matrix and its record. `built` is the kinship of all samples, where a fit has made it already."""
    require_dense_fits(adata.n_obs)
    with serial_blas():
        matrix = full_matrix(adata, recipe, rows) if built is None else built.covariance.matrix
    layers, columns, _ = sources_read([recipe])
    return matrix, new_record(
        "tl.kinship",
        recipe=recipe,
        samples=adata.obs_names[rows],
        signature=signature(matrix, adata.obs_names),
        read=fingerprint(adata, layers, columns),
    )


def _recipe(adata: AnnData, kind: str, obs: list[str], mask_var: object, layer: str | None) -> Recipe:
    require_choice("kind", kind, ("linear", "group", "rbf"))
    if kind == "linear":
        if obs:
            raise InputError(
                "A linear kinship is built from genes. For obs=, pass kind='group' or kind='rbf'."
            )
        recipe: Recipe = {"kind": kind} if layer is None else {"kind": kind, "layer": layer}
        if mask_var is not None:
            recipe["genes"] = adata.var_names[mask(adata.var, mask_var, "mask_var", "var")]
        return recipe
    if mask_var is not None:
        raise InputError(f"mask_var picks genes for a linear kinship, and kind={kind!r} reads obs.")
    if not obs or (kind == "group" and len(obs) > 1):
        wanted = "one column; make a kinship for each" if kind == "group" else "numeric columns"
        raise InputError(f"kind={kind!r} needs obs= to name {wanted}.")
    return {"kind": kind, "obs": [column(adata.obs, name).name for name in obs]}
