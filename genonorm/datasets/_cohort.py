"""What the cohorts that come from GEO have in common."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray

from .._support.errors import NotFoundError
from .._support.messages import examples, note, warn

_LARGEST_LOGARITHM = 100.0  # no log intensity comes near, and every array's linear intensities pass it
# MAS5 intensities have a median of 7.5 to 9 in log2, and so of 5.2 to 6.3 in natural logs. Those of RMA can
# be as low in log2, but then their brightest thousandth passes 12.5, and no scanner reaches e^12.5.
_NATURAL_MEDIAN, _NATURAL_TOP = 7.0, 12.5


def put_log2_in_x(adata: AnnData, *, may_be_natural: bool = False) -> None:
    """A deposit on another scale moves to layers["deposited"]."""
    deposited, geo = np.asarray(adata.X), adata.uns["geo"]
    if np.nanmax(deposited) > _LARGEST_LOGARITHM:
        geo["deposited_scale"], found = "linear", "is linear. X is its log2, floored at 1"
        logs = np.maximum(deposited, 1.0)
        np.log2(logs, out=logs)
    elif may_be_natural and (np.nanquantile(deposited, [0.5, 0.999]) < (_NATURAL_MEDIAN, _NATURAL_TOP)).all():
        geo["deposited_scale"], logs = "ln", deposited / np.log(2)
        found = "appears from its values to be in natural logs. X is converted to log2"
    else:
        geo["deposited_scale"] = "log2"
        return
    note(f"The deposit of {geo['accession']} {found}; the layer 'deposited' has it unchanged.")
    adata.layers["deposited"] = deposited
    adata.X = None  # or anndata would write the logarithms into the deposit
    adata.X = logs


def field(fields: pd.DataFrame, key: str, series: str) -> pd.Series:
    """The column that is named `key`, or else the one whose name starts with it."""
    names = [key] if key in fields else [name for name in fields if name.startswith(key)]
    if not names:
        raise NotFoundError(
            f"{series} lacks the field {key!r}; it has {examples(fields.columns, 12)}.",
            "GEO's record may have changed: read it with genonorm.io.read_geo and make the label from its fields.",
            run_remedy="GEO's record may have changed: give {series} as the input, and a field as {label}.",
            series=series,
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
