"""What the cohorts that come from GEO have in common."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray

from .._support.messages import examples, warn

_LARGEST_LOGARITHM = 100.0  # no log intensity comes near, and every array's linear intensities pass it


def put_log2_in_x(adata: AnnData) -> None:
    """A linear deposit moves to layers["deposited"]; one that is already on a log scale stays."""
    deposited = np.asarray(adata.X)
    if np.nanmax(deposited) > _LARGEST_LOGARITHM:
        adata.layers["deposited"] = deposited
        floored = np.maximum(deposited, 1.0)
        adata.X = None  # or anndata would write the logarithms into the deposit
        adata.X = np.log2(floored, out=floored)


def field(fields: pd.DataFrame, key: str, series: str) -> pd.Series:
    """The column that is named `key`, or else the one whose name starts with it."""
    names = [key] if key in fields else [name for name in fields if name.startswith(key)]
    if not names:
        raise KeyError(
            f"{series} lacks the field {key!r}; it has {examples(fields.columns, 12)}. GEO's record may have "
            f"changed: read it with genonorm.io.read_geo and make the label from the fields that it has."
        )
    return fields[names[0]]


def set_label(
    adata: AnnData,
    name: str,
    positive: NDArray[np.bool_],
    negative: NDArray[np.bool_],
    published: tuple[int, int],
    citation: str,
) -> None:
    """Samples that are neither get a missing label. `published` counts the labelled and the positive."""
    label: Any = pd.arrays.BooleanArray(positive, mask=~(positive | negative))
    adata.obs[name] = label
    adata.uns["label"], adata.uns["citation"] = name, citation
    counts = int((positive | negative).sum()), int(positive.sum())
    if counts != published:
        warn(
            f"{adata.uns['geo']['accession']} gives {counts[0]} labelled samples with {counts[1]} positive, "
            f"where {published[0]} with {published[1]} are expected. GEO's record may have changed: "
            "check obs before comparing with published results."
        )
