"""The step that scores new patients."""

import numpy as np
import pandas as pd
from anndata import AnnData
from sklearn.utils.validation import check_is_fitted

from .._store.layers import check_key, read_layer, store
from .._store.records import find_record, new_record
from .._store.selectors import covariate_table, kernel_pairs
from ..models import CorrelatedProbit, GPClassifier, LMMLasso, SparseProbit
from ..models._selector import Selector


def predict(
    adata: AnnData,
    model: CorrelatedProbit | SparseProbit | GPClassifier | LMMLasso,
    *,
    layer: str | None = None,
    key_added: str = "prediction",
    copy: bool = False,
) -> AnnData | None:
    """Give each sample its probability of being a case, from its genes and its kinship with the training samples.

    A training sample is its own closest relative, so its probability says nothing about accuracy.

    Parameters
    ----------
    adata
        New samples, with the obs columns that the model's covariates and kinships use. Genes are matched by name.
    model
        A selector from :func:`genonorm.get.model` or :func:`genonorm.load_model`.
    layer
        The layer to read, normalised as the training samples were (:func:`genonorm.pp.apply`); `None` is X.
    key_added
        Where the result goes.
    copy
        Return a changed copy, and leave `adata` as it is.

    Returns
    -------
    `None`, or the copy. Writes ``obs[key_added]`` and its record, ``uns[key_added]``.
    """
    if not isinstance(model, Selector):
        raise ValueError(
            f"tl.predict needs a fitted selector, not {type(model).__name__}. Get one with "
            "get.model(adata, 'correlated_probit') or load_model; for a normaliser, use pp.apply."
        )
    check_is_fitted(model)
    matrix = model._new_matrix(read_layer(adata, layer))
    check_key(adata, key_added, slot="obs")
    if key_added in adata.obs and not _is_prediction(adata, key_added):
        raise ValueError(
            f"obs[{key_added!r}] is a column of yours, not an earlier prediction. Choose another key."
        )
    covariates = covariate_table(adata, pd.unique(model._predictor["encoding"]["names"]))
    probabilities = model.predict_proba(
        matrix, kernels=kernel_pairs(adata, model, layer), covariates=covariates
    )
    record = new_record("tl.predict", layer=layer, params={"estimator": type(model).__name__})
    return store(adata, "obs", key_added, np.ascontiguousarray(probabilities[:, 1]), record, copy=copy)


def _is_prediction(adata: AnnData, key: str) -> bool:
    """anndata.concat drops the record, so under the default key probabilities count as ours."""
    values = adata.obs[key]
    looks_like_ours = (
        key == "prediction" and values.dtype == np.float64 and values.dropna().between(0, 1).all()
    )
    return looks_like_ours or find_record(adata, key, "obs") is not None
