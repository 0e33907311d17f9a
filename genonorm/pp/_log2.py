"""The log2 step."""

import numpy as np
from anndata import AnnData

from .._store.fingerprints import fingerprint
from .._store.records import new_record
from .._store.values.layers import check_key, read_layer, store
from .._store.values.leakage import supervision
from .._support.errors import DataWarning
from .._support.messages import warn
from .._support.parameters import require_number


def log2(
    adata: AnnData,
    *,
    floor: float = 1.0,
    layer: str | None = None,
    key_added: str = "log2",
    copy: bool = False,
) -> AnnData | None:
    """Take ``log2(max(x, floor))`` of intensities or counts. Missing values stay missing.

    Parameters
    ----------
    adata
        Samples by genes.
    floor
        Lower values, such as zeros and negative intensities, are raised to this first.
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
    require_number("floor", floor)
    matrix = read_layer(adata, layer)
    check_key(adata, key_added, source=layer)
    if floor == 1 and not matrix.lazy and not any((row > 1).any() for row in matrix.values):
        warn(
            DataWarning(
                "No value is above the floor of 1, so the logarithms are all equal.",
                "For proportions, pass a lower floor, such as floor=1e-6.",
                run_remedy="Check {scale}.",
            )
        )
    values = np.log2(np.maximum(matrix.values, float(floor)))
    record = new_record(
        "pp.log2",
        layer=layer,
        params={"floor": floor},
        supervision=supervision(adata, layer),
        read=fingerprint(adata, [layer]),
    )
    return store(adata, "layers", key_added, values, record, copy=copy)
