"""The normalisation for fold changes."""

from anndata import AnnData

from .._numerics.steady import fit_correction
from .._store.records import Record
from .._store.values.genes import expressed_genes
from .._store.values.layers import check_key
from .._store.values.lineage import read_prepared, store_layer
from .._store.values.log_layers import library_sizes, require_logged
from .._support.messages import note


def steady_normalize(
    adata: AnnData, *, layer: str | None = None, key_added: str = "steady", copy: bool = False
) -> AnnData | None:
    """Make log2 values comparable between samples, by the genes that vary least. It needs no label.

    Each sample's difference from the genes' means is fitted as a quadratic in those means, and taken away. A gene
    with variance ``v`` has the weight ``(v + the 10% quantile of v)^-3``, so genes that respond hardly count.
    Unlike quantile normalisation, this leaves the other genes in place when many rise together.

    Samples that agree already keep their values, as do z-scores. Ratios and centred genes get only a shift.
    So does a layer from :func:`log_cpm`, and only if the steady genes show that TMM was misled.
    Where faint values are at a floor, all samples keep a common one. Missing values stay missing.

    Parameters
    ----------
    adata
        Samples by genes, in log2, with or without missing values. A Dask array gives a lazy layer.
    layer, key_added, copy
        As in :func:`genonorm.pp.log2`.

    Returns
    -------
    `None`, or the copy. Writes ``layers[key_added]`` and ``uns[key_added]``, which says whether the values were
    ``changed``, and holds each sample's ``coefficients`` and the common ``floor``, if there are any.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()
    >>> gn.pp.steady_normalize(adata)
    >>> adata.uns["steady"]["changed"]
    False
    >>> adata.X[:64] += 0.12
    >>> gn.pp.steady_normalize(adata)
    >>> adata.uns["steady"]["changed"]
    True
    """
    return normalize(adata, layer, key_added, copy=copy, always=True)


def normalize(adata: AnnData, layer: str | None, key: str, *, copy: bool, always: bool) -> AnnData | None:
    """Unless `always`, values that need nothing get no layer, which spares their copy."""
    scale = require_logged(adata, layer)
    values = read_prepared(adata, layer).values
    check_key(adata, key, source=layer)
    correction, after_tmm = None, library_sizes(adata, layer) is not None
    if scale.has_fold_changes:
        genes = expressed_genes(adata)
        correction = fit_correction(values, genes, has_levels=scale.has_levels, after_tmm=after_tmm)
    if correction is not None:
        why = (
            "Many genes change one way, which misleads TMM"
            if after_tmm
            else "The samples differ in brightness"
        )
        cause = f"{why}, so for fold changes the samples are normalised on their steady genes."
        note(cause, run_remedy="To prevent it, pass {normalization:none}.")
    elif scale.has_fold_changes and not after_tmm:
        note("The samples look normalised already, so fold changes come from the values as they are.")
    if correction is None and not always:
        return None
    entries: Record = {"changed": correction is not None, "samples": adata.obs_names}
    if correction is not None:
        entries |= {"coefficients": correction.coefficients, "floor": correction.common_floor}
    values = correction.apply(values) if correction else values.copy()
    return store_layer(adata, key, values, "pp.steady_normalize", layer, **entries, copy=copy)
