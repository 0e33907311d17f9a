"""The log2 step."""

from dataclasses import replace

from anndata import AnnData

from .._store.values.layers import check_key, read_layer
from .._store.values.lineage import store_layer
from .._store.values.scale import read_scale, settled_scale
from .._support.messages import note, warn
from .._support.parameters import require_number


def log2(
    adata: AnnData,
    *,
    floor: float | None = None,
    layer: str | None = None,
    key_added: str = "log2",
    copy: bool = False,
) -> AnnData | None:
    """Take ``log2(max(x, floor))`` of intensities or counts. Missing values stay missing.

    Values that are known to be log10 or natural logs, from their source or from :func:`set_scale`, are converted
    to log2 instead.

    Parameters
    ----------
    adata
        Samples by genes.
    floor
        Lower values, such as zeros and negative intensities, are raised to this first. `None` is 1, or lower
        where that would erase measurements, as of ratios or proportions.
    layer
        The layer to read; `None` is X.
    key_added
        Where the result goes.
    copy
        Return a changed copy, and leave `adata` as it is.

    Returns
    -------
    `None`, or the copy. Writes ``layers[key_added]`` and its record, ``uns[key_added]``.

    Examples
    --------
    >>> import anndata, numpy as np
    >>> import genonorm as gn
    >>> adata = anndata.AnnData(np.array([[0.0, 8.0, 1024.0]]))
    >>> gn.pp.log2(adata)
    >>> adata.layers["log2"].tolist()
    [[0.0, 3.0, 10.0]]
    """
    if floor is not None:
        require_number("floor", floor)
    matrix, scale = read_layer(adata, layer), read_scale(adata, layer)
    check_key(adata, key_added, source=layer)
    if scale.fault:
        raise scale.fault
    if not scale.needs_converting:
        floor = scale.floor if floor is None else floor
        scale = replace(scale, kind="linear", floor=float(floor))
    if scale.missing is not None and settled_scale(adata) is None:
        note(f"The value {scale.missing:g} is taken as missing.")
    if floor == 1 and not matrix.lazy and not any((row > 1).any() for row in matrix.values):
        warn(
            "No value is above the floor of 1, so the logarithms are all equal.",
            "For proportions, pass a lower floor, such as floor=1e-6.",
            run_remedy="Check {scale}.",
        )
    params = {"floor": floor, "scale": scale.kind, "missing": scale.missing}
    values = scale.to_log2(matrix.values)
    return store_layer(adata, key_added, values, "pp.log2", layer, params=params, copy=copy)
