"""The SUQUAN step."""

from __future__ import annotations

from typing import Any

from anndata import AnnData
from numpy.typing import ArrayLike

from .._numerics.folds import CV
from .._store.fingerprints import fingerprint
from .._store.samples.labels import read_groups, read_label
from .._store.samples.repeats import groups_to_use
from .._store.values.genes import only_expressed
from .._store.values.layers import check_key, take_genes
from .._store.values.lineage import read_prepared, seen_by, store_layer
from .._support.columns import find_column
from .._support.parameters import Seed, as_seed
from ..models import Suquan


def suquan(
    adata: AnnData,
    label: str | None = None,
    *,
    positive: Any = None,
    method: str = "anchored",
    start: str | ArrayLike = "median",
    alpha: float | None = None,
    gamma: float | None = None,
    n_iter: int = 1,
    loss: str = "logistic",
    cv: CV = 5,
    groups: str | ArrayLike | None = None,
    train: str | ArrayLike | None = None,
    layer: str | None = None,
    rng: Seed = 0,
    key_added: str = "suquan",
    copy: bool = False,
) -> AnnData | None:
    """Quantile-normalise to the target that best separates the phenotype's classes.

    The layer has seen its labels, so never cross-validate on it: :func:`genonorm.evaluate.compare` refits
    the target in each fold. For a Dask array, the `train` samples are loaded and the layer is lazy.

    Parameters
    ----------
    adata
        Samples by genes, on a log scale.
    label
        The obs column with the phenotype; `None` reads the one named in ``uns["label"]``. A sample with a
        missing label is transformed but not fitted on.
    positive
        The class of the cases. Needed unless the column is boolean, 0/1 or -1/+1.
    method, start, alpha, gamma, n_iter, loss, cv, rng
        See :class:`~genonorm.models.Suquan`.
    groups
        An obs column, such as the patient, whose samples stay in one fold when `alpha` is chosen.
    train
        A boolean obs column or a mask: fit on these samples, and apply to all.
    layer, key_added, copy
        As in :func:`genonorm.pp.log2`.

    Returns
    -------
    `None`, or the copy. Writes ``layers[key_added]``, whose target has mean 0 and variance 1, and
    ``uns[key_added]``, which holds the fitted :class:`~genonorm.models.Suquan`. Genes that
    ``var["expressed"]`` leaves out are NaN.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()
    >>> gn.pp.suquan(adata)
    >>> adata.layers["suquan"].shape
    (128, 12625)
    """
    matrix, positions = only_expressed(adata, read_prepared(adata, layer))
    check_key(adata, key_added, source=layer)
    phenotype = read_label(adata, label, positive, train)
    model = Suquan(
        method, start=start, alpha=alpha, gamma=gamma, n_iter=n_iter, loss=loss, cv=cv, rng=as_seed(rng)
    )
    if alpha is None or groups is not None:  # only the folds need the repeats
        groups = groups_to_use(adata, groups, [phenotype.column], layer)
    codes = read_groups(adata, groups, phenotype.rows)
    values = take_genes(model._fit_on_some(matrix, phenotype.is_positive, phenotype.rows, codes), positions)
    entries = {
        "label": phenotype.column,
        "positive": phenotype.positive,
        "samples": adata.obs_names[phenotype.rows],
        "read": fingerprint(adata, [layer], [phenotype.column, find_column(adata.obs, groups)]),
        "model": model.to_state(),
        "supervision": seen_by(model, adata.obs_names[phenotype.rows]),
    }
    return store_layer(adata, key_added, values, "pp.suquan", layer, **entries, copy=copy)
