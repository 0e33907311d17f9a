"""What the cohorts that come from GEO have in common."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._numerics.scale_decision import decide
from .._numerics.scales import Scale
from .._support.errors import NotFoundError
from .._support.matrix import Matrix
from .._support.messages import examples, note, warn

# MAS5 intensities have a median of 7.5 to 9 in log2, and so of 5.2 to 6.3 in natural logs. Those of RMA can
# be as low in log2, but then their brightest thousandth passes 12.5, and no scanner reaches e^12.5.
_NATURAL_MEDIAN, _NATURAL_TOP = 7.0, 12.5


def put_log2_in_x(adata: AnnData, *, may_be_natural: bool = False) -> AnnData:
    """A deposit on another scale moves to layers["deposited"]."""
    deposited, geo = np.asarray(adata.X), adata.uns["geo"]
    if decide(Matrix(deposited)).is_linear:
        geo["deposited_scale"], found = "linear", "is linear. X is its log2, floored at 1"
    elif may_be_natural and (np.nanquantile(deposited, [0.5, 0.999]) < (_NATURAL_MEDIAN, _NATURAL_TOP)).all():
        geo["deposited_scale"], found = "ln", "appears to be in natural logs. X is converted to log2"
    else:
        geo["deposited_scale"] = "log2"
        return adata
    note(f"The deposit of {geo['accession']} {found}; the layer 'deposited' has it unchanged.")
    adata.layers["deposited"] = deposited
    adata.X = None  # or anndata would write the logarithms into the deposit
    adata.X = Scale(geo["deposited_scale"]).to_log2(deposited)
    return adata


def field(adata: AnnData, key: str) -> pd.Series:
    """The column that is named `key`, or else the one whose name starts with it."""
    fields, series = adata.obs, adata.uns["geo"]["accession"]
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
    adata: AnnData, name: str, positive: np.ndarray, negative: np.ndarray, published: tuple[int, int]
) -> None:
    """Samples that are neither get a missing label. `published` counts the labelled and the positive."""
    label: Any = pd.arrays.BooleanArray(positive, mask=~(positive | negative))
    adata.obs[name], adata.uns["label"] = label, name
    counts = int((positive | negative).sum()), int(positive.sum())
    if counts != published:
        warn(
            f"{adata.uns['geo']['accession']} gives {counts[0]} labelled samples with {counts[1]} positive, "
            f"where {published[0]} with {published[1]} are expected. GEO's record may have changed: "
            "check obs before comparing with published results."
        )
