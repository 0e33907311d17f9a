"""Applying a fitted normaliser to other samples."""

import numpy as np
from anndata import AnnData
from sklearn.utils.validation import check_is_fitted

from .._store.fingerprints import fingerprint
from .._store.records import Record, new_record
from .._store.values.layers import check_key, check_samples, read_layer, store, take_genes
from .._store.values.lineage import seen_by, store_layer
from .._store.values.probes import unfitted_rma
from .._support.errors import InputError
from .._support.matrix import Matrix
from ..models import RMA, QuantileNormalizer, Suquan
from ..models._normalizers.ranking import normalized
from ..models._normalizers.suquan import has_seen
from ..models._signature import sample_fitness as fitness
from ._quantile import default_key
from ._rma import apply_rma


def apply(
    adata: AnnData,
    model: QuantileNormalizer | Suquan | RMA,
    *,
    layer: str | None = None,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Normalise with a fitted model, which needs no labels.

    A sample gets the same values alone or in any batch. Genes are matched by name: missing ones are an
    error, and extra ones are not ranked and come out as NaN. A Dask array gives a lazy layer.

    Normalising makes any sample look sound, so each one in memory is judged alone, and named in a warning if it
    is mostly missing or failed, or, by a SUQUAN model, scrambled.

    Parameters
    ----------
    adata
        Samples by genes. For an RMA model, arrays from :func:`genonorm.io.read_cel`.
    model
        A normaliser from :func:`genonorm.get.model` or :func:`genonorm.load_model`.
    layer
        The layer to read; `None` is X. RMA reads the probes instead.
    key_added
        Where the result goes. By default, the key that the step which fits such a model uses.
    copy
        Return a changed copy, and leave `adata` as it is.

    Returns
    -------
    `None`, or the copy. Writes ``layers[key_added]`` and ``uns[key_added]``, which holds the model and,
    under ``"unfit"``, the ``samples`` that were named and their ``reasons``.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()
    >>> old, new = adata[:100].copy(), adata[100:].copy()
    >>> gn.pp.quantile_normalize(old, target="median")
    >>> gn.pp.apply(new, gn.get.model(old, "qn_median"))
    >>> new.layers["qn_median"].shape
    (28, 12625)
    """
    if not isinstance(model, QuantileNormalizer | Suquan | RMA):
        raise InputError(
            f"pp.apply needs a fitted normaliser, not {type(model).__name__}.",
            "Get one with get.model or load_model; for a selector or a signature, use tl.predict.",
        )
    check_is_fitted(model)
    check_samples(adata)
    if key_added is None:
        is_quantile = isinstance(model, QuantileNormalizer)
        key_added = default_key(model.target) if is_quantile else type(model).__name__.lower()
    check_key(adata, key_added, source=layer)

    if isinstance(model, RMA):
        if layer is not None:
            raise InputError(f"RMA reads the probes, not layer {layer!r}.", "Leave out {layer}.")
        values, unfit = apply_rma(adata, model), _unfit(adata, unfitted_rma(adata)[1], model)
        record = new_record("pp.apply", model=model.to_state(), unfit=unfit, read=fingerprint(adata))
        return store(adata, "layers", key_added, values, record, copy=copy)
    matrix = model.matched(read_layer(adata, layer))
    values = normalized(matrix, model.target_)
    entries: Record = {"model": model.to_state(), "unfit": _unfit(adata, Matrix(values), model)}
    if matrix.genes is not None and not matrix.genes.equals(adata.var_names):
        values = take_genes(values, matrix.genes.get_indexer(adata.var_names))
    if isinstance(model, Suquan):
        entries["supervision"] = seen_by(model, adata.obs_names[has_seen(model, matrix)])
    return store_layer(adata, key_added, values, "pp.apply", layer, **entries, copy=copy)


def _unfit(
    adata: AnnData, matrix: Matrix, model: QuantileNormalizer | Suquan | RMA
) -> dict[str, np.ndarray] | None:
    if matrix.lazy:
        return None
    some, reference = fitness.judged_genes(matrix.shape[1]), None
    if isinstance(model, Suquan):  # its target has variance 1, of which the gene means explain their own
        reference = fitness.Reference(model._means[some], None, float(model._means.std()))
    reasons = fitness.judge(matrix.values[:, some], reference)
    fitness.warn_of_unfit(adata.obs_names, reasons, "Their normalised values cannot be trusted.")
    named = reasons != ""
    return {"samples": adata.obs_names[named], "reasons": reasons[named]} if named.any() else None
