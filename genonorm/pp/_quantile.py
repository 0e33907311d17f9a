"""The quantile normalisation step."""

from __future__ import annotations

from anndata import AnnData
from numpy.typing import ArrayLike

from .._store.samples.labels import training_rows
from .._store.values.genes import only_expressed
from .._store.values.layers import check_key, take_genes
from .._store.values.lineage import read_prepared, store_layer
from ..models import QuantileNormalizer


def default_key(target: str | ArrayLike) -> str:
    return f"qn_{target}" if isinstance(target, str) else "qn"


def quantile_normalize(
    adata: AnnData,
    *,
    target: str | ArrayLike = "mean",
    train: str | ArrayLike | None = None,
    layer: str | None = None,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Give every sample the same distribution: its k-th smallest value becomes ``target[k]``.

    Ties take the target at their average rank and missing values stay missing, as in limma's
    ``normalizeQuantiles``. A Dask array gives a lazy layer.

    Parameters
    ----------
    adata
        Samples by genes.
    target
        ``"mean"`` or ``"median"`` of each order statistic, which keep the input's scale; ``"gaussian"``,
        ``"uniform"``, ``"exponential"``, ``"cauchy"`` or ``"bigaussian"``; or a non-decreasing array with
        one value per gene.
    train
        A boolean obs column or a mask: take the target from these samples, and apply it to all.
    layer
        The layer to read; `None` is X.
    key_added
        Where the result goes: ``"qn_<target>"`` by default, and ``"qn"`` for an array.
    copy
        Return a changed copy, and leave `adata` as it is.

    Returns
    -------
    `None`, or the copy. Writes ``layers[key_added]`` and ``uns[key_added]``, which holds the fitted
    :class:`~genonorm.models.QuantileNormalizer`. Genes that ``var["expressed"]`` leaves out are NaN.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()
    >>> gn.pp.quantile_normalize(adata, target="median")
    >>> adata.layers["qn_median"].shape
    (128, 12625)
    """
    matrix, positions = only_expressed(adata, read_prepared(adata, layer))
    if key_added is None:
        key_added = default_key(target)
    check_key(adata, key_added, source=layer)
    model, rows = QuantileNormalizer(target), training_rows(adata, train)
    values = take_genes(model._fit_on_some(matrix, None, rows), positions)
    entries = {"samples": adata.obs_names[rows], "model": model.to_state()}
    return store_layer(adata, key_added, values, "pp.quantile_normalize", layer, **entries, copy=copy)
