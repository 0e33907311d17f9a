"""Applying a fitted normaliser to other samples."""

from anndata import AnnData
from sklearn.utils.validation import check_is_fitted

from .._store.fingerprints import fingerprint
from .._store.layers import check_key, check_samples, read_layer, store, take_genes
from .._store.leakage import merged, seen_by, supervision
from .._store.records import new_record
from ..models import RMA, QuantileNormalizer, Suquan
from ..models._ranking import normalized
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
    `None`, or the copy. Writes ``layers[key_added]`` and ``uns[key_added]``, which holds the model.
    """
    if not isinstance(model, QuantileNormalizer | Suquan | RMA):
        raise ValueError(
            f"pp.apply needs a fitted normaliser, not {type(model).__name__}. Get one with get.model or "
            "load_model; for a selector, use tl.predict."
        )
    check_is_fitted(model)
    check_samples(adata)
    if key_added is None:
        key_added = (
            default_key(model.target)
            if isinstance(model, QuantileNormalizer)
            else type(model).__name__.lower()
        )
    check_key(adata, key_added, source=layer)

    if isinstance(model, RMA):
        if layer is not None:
            raise ValueError(f"RMA reads the probes, not layer {layer!r}. Leave layer as None.")
        values, seen = apply_rma(adata, model), None
    else:
        matrix = model._new_matrix(read_layer(adata, layer))
        values, seen = normalized(matrix, model.target_), supervision(adata, layer)
        if matrix.genes is not None and not matrix.genes.equals(adata.var_names):
            values = take_genes(values, matrix.genes.get_indexer(adata.var_names))
        if isinstance(model, Suquan):
            seen = merged(seen, seen_by(model, adata.obs_names[model._has_seen(matrix)]))
    read = fingerprint(adata, [] if isinstance(model, RMA) else [layer])
    record = new_record("pp.apply", layer=layer, model=model._state(), supervision=seen, read=read)
    return store(adata, "layers", key_added, values, record, copy=copy)
