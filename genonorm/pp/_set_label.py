"""Choosing the two classes to compare."""

from typing import Any

from anndata import AnnData

from .._design.classes import two_classes
from .._store.samples.labels import label_column, stated_positive, store_label
from .._store.values.layers import check_samples, writable


def set_label(
    adata: AnnData, column: str | None, *, positive: Any = None, negative: Any = None, copy: bool = False
) -> AnnData | None:
    """Name the phenotype once, for every later step, and pool classes if it has more than two.

    Parameters
    ----------
    adata
        Samples by genes.
    column
        The obs column with the phenotype; `None` keeps the one named in ``uns["label"]``.
    positive, negative
        The class of the cases and of the controls, or a list of classes to pool, in any letter case. One side is
        implied when a single class is left. Samples of any other class are left out of every fit.
    copy
        Return a changed copy, and leave `adata` as it is.

    Returns
    -------
    `None`, or the copy. Writes ``uns["label"]`` and ``uns["positive"]``. A column with more than two classes stays
    as it is: the label is then a new one, ``obs["<column>_compared"]``, and ``uns["label_source"]`` names both.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.simulate_confounded(12, 50)
    >>> adata.obs["stage"] = ["I", "II", "III", "unknown"] * 3
    >>> gn.pp.set_label(adata, "stage", positive=["II", "III"], negative="I")
    >>> adata.uns["positive"]
    'II or III'
    """
    check_samples(adata)
    name = label_column(adata, column)
    classes = two_classes(adata.obs[name], stated_positive(adata, name, positive, negative), negative)
    store_label(out := writable(adata, copy=copy), name, classes)
    return out if copy else None
