"""The kinship as a heat map."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform

from .._store.fingerprints import warn_if_stale
from .._store.records import find_record
from .._store.values.layers import check_samples
from .._support.errors import NotFoundError
from .._support.matrix import as_floats
from .._support.messages import examples
from ._coloring import color_samples
from ._flags import flag_labels, name_samples
from ._style import diverging_image, figure, labelled_axes

_MOST_CELLS = 700  # along a side, which is about the figure's pixels


@figure
def kinship(
    adata: AnnData, key: str = "kinship", *, color: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a kinship as a heat map, with samples that are alike next to each other.

    Blocks along the diagonal are the structure that the selector corrects for. The colour scale ends at the
    99th percentile of the entries off the diagonal, in absolute value. Flagged samples are named.

    Parameters
    ----------
    adata
        Data with a kinship, from :func:`genonorm.tl.kinship` or of your own.
    key
        Its key in obsp.
    color
        An obs column to show in a strip above the map, to see whether it explains the blocks.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()
    >>> gn.tl.kinship(adata)
    >>> ax = gn.pl.kinship(adata, color="lineage")
    """
    check_samples(adata)
    if key not in adata.obsp:
        raise NotFoundError(
            f"There is no kinship {key!r} in obsp.",
            "Run tl.kinship first" + (", or use the key {keys}." if len(adata.obsp) else "."),
            keys=examples(list(adata.obsp)),
        )
    warn_if_stale(adata, key)
    matrix, coloring = np.asarray(as_floats(adata.obsp[key])), color_samples(adata, color)
    pairs = np.nan_to_num(squareform(matrix, checks=False), copy=False, posinf=0, neginf=0)
    order = leaves_list(linkage(pairs.max() - pairs, "average")) if pairs.size else np.arange(len(matrix))
    # The diagonal is much larger than the rest, and would wash it out.
    limit = pairs.size and np.quantile(np.abs(pairs), 0.99)
    limit = limit or np.abs(matrix[np.isfinite(matrix)]).max(initial=0) or 1
    edge = len(matrix) - 0.5

    ax = labelled_axes(ax, "Samples, clustered", "Samples, clustered", (5.5, 5.0))
    diverging_image(ax, _cells(matrix, order), limit, "Kinship", extent=(-0.5, edge, edge, -0.5))
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set_visible(True)
    layer = (find_record(adata, key, "obsp") or {}).get("recipe", {}).get("layer")
    name_samples(ax, "y", adata.obs_names, order, flag_labels(adata, layer))
    coloring.add_strip(ax, order)
    return ax


def _cells(matrix: np.ndarray, order: np.ndarray) -> np.ndarray:
    """The matrix in this order. Of very many samples, neighbours are averaged."""
    count = min(len(order), _MOST_CELLS)
    groups = np.split(order, np.arange(1, count) * len(order) // count)  # evenly, to stay under the strip
    rows = np.array([matrix[group].mean(axis=0) for group in groups])
    return np.column_stack([rows[:, group].mean(axis=1) for group in groups])
