"""The step that scores new patients."""

import numpy as np
import pandas as pd
from anndata import AnnData

from .._store.records import find_record, new_record
from .._store.results.scoring import score
from .._store.values.layers import check_key, check_samples, store, writable
from .._support.errors import InputError
from .._support.messages import examples, note
from ..models import CorrelatedProbit, GPClassifier, LMMLasso, PrognosticSignature, Signature, SparseProbit
from ..models._signature.sample_fitness import REASONS


def predict(
    adata: AnnData,
    model: Signature | PrognosticSignature | CorrelatedProbit | SparseProbit | GPClassifier | LMMLasso,
    *,
    layer: str | None = None,
    align: str | None = None,
    key_added: str = "prediction",
    copy: bool = False,
) -> AnnData | None:
    """Give each sample its probability of being a case, or with a prognostic signature its risk score.

    Each sample is first judged alone. One that is mostly missing, failed, off scale, scrambled, or blank or zero
    in the genes that carry the weight is named in a warning and gets no score. A cohort that is shifted from the
    training one gets a warning too: only its ranking holds. Genotypes that count the other allele are recoded.

    Parameters
    ----------
    adata
        New samples. A signature finds its genes by name or else by ``var["symbol"]``, and many may be lacking.
        A selector needs every gene by name, and the obs columns that its covariates and kinships use.
    model
        A signature or a selector, from :func:`genonorm.get.model` or :func:`genonorm.load_model`.
    layer
        The layer to read. A signature normalises it; for a selector it must be normalised as the training
        samples were (:func:`genonorm.pp.apply`). `None` is the layer that the model was fitted on if there is one
        of that name, and otherwise X. ``"X"`` is X.
    align
        `None` gives a sample the same value alone or in any batch. ``"cohort"`` corrects a shift by giving each
        gene the training mean and spread over these samples, which assumes a similar share of cases.
    key_added, copy
        As in :func:`genonorm.pp.log2`.

    Returns
    -------
    `None`, or the copy. Writes ``obs[key_added]``, the probability or the risk score, which is the log of the
    hazard over that of the average training sample; ``obs[key_added + "_reason"]``, which says
    why a sample has none and is otherwise empty; and ``uns[key_added]``, with ``genes``, ``genes_found``,
    ``genes_by_symbol``, ``weight_found``, ``shift`` (in standard deviations), ``shifted``, ``aligned``, and the
    samples that the model was ``trained_on``, whose probabilities say nothing about accuracy.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()
    >>> old, new = adata[::2].copy(), adata[1::2].copy()
    >>> gn.tl.signature(old)
    >>> gn.tl.predict(new, gn.get.model(old, "signature"))
    >>> bool(new.obs["prediction"].between(0, 1).all()), new.uns["prediction"]["shifted"]
    (True, False)
    """
    check_samples(adata)
    check_key(adata, key_added, slot="obs")
    reason = f"{key_added}_reason"
    for key, ours in ((key_added, _is_prediction), (reason, _is_reason)):
        if key in adata.obs and not ours(adata, key):
            raise InputError(
                f"obs[{key!r}] is a column of yours, not an earlier prediction.",
                "Choose another {key_added}.",
            )
    scores, layer = score(adata, model, layer, align, "tl.predict")
    if (known := adata.obs_names[scores.trained_on]).size:
        note(f"The model was fitted on {examples(known)}, so their scores say nothing about accuracy.")
    params = {"estimator": type(model).__name__, "align": align}
    record = new_record(
        "tl.predict", layer=layer, params=params, trained_on=np.array(known, str), **scores.facts
    )
    values = scores.margins if isinstance(model, PrognosticSignature) else scores.probabilities
    store(out := writable(adata, copy=copy), "obs", key_added, values, record, copy=False)
    out.obs[reason] = pd.Categorical(scores.reasons, ["", *REASONS])
    return out if copy else None


def _is_prediction(adata: AnnData, key: str) -> bool:
    """anndata.concat drops the record, so under the default key probabilities count as ours."""
    values = adata.obs[key]
    looks_like_ours = (
        key == "prediction" and values.dtype == np.float64 and values.dropna().between(0, 1).all()
    )
    return looks_like_ours or find_record(adata, key, "obs") is not None


def _is_reason(adata: AnnData, key: str) -> bool:
    return bool(adata.obs[key].dropna().isin(["", *REASONS]).all())
