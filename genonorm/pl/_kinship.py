"""The kinship as a heat map."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from .._store.fingerprints import warn_if_stale
from .._store.records import find_record
from .._store.values.layers import check_samples
from .._support.errors import NotFoundError
from .._support.matrix import as_floats
from .._support.messages import examples
from ._coloring import color_samples
from ._flags import flag_labels, name_samples
from ._style import diverging_image, figure, labelled_axes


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
    known = np.where(np.isfinite(matrix), matrix, 0)
    order, limit = _clustered_order(known), _color_limit(known)

    ax = labelled_axes(ax, "Samples, clustered", "Samples, clustered", (5.5, 5.0))
    diverging_image(ax, matrix[np.ix_(order, order)], limit, "Kinship")
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set_visible(True)
    layer = (find_record(adata, key, "obsp") or {}).get("recipe", {}).get("layer")
    name_samples(ax, "y", adata.obs_names, order, flag_labels(adata, layer))
    coloring.add_strip(ax, order)
    return ax


def _clustered_order(matrix: np.ndarray) -> np.ndarray:
    from scipy.cluster.hierarchy import leaves_list, linkage

    if len(matrix) < 2:
        return np.arange(len(matrix))
    similarities = matrix[np.triu_indices(len(matrix), 1)]
    return leaves_list(linkage(similarities.max() - similarities, "average"))


def _color_limit(matrix: np.ndarray) -> float:
    """The diagonal is much larger than the rest, and would wash it out."""
    pairs = np.abs(matrix[np.triu_indices(len(matrix), 1)])
    return float((np.quantile(pairs, 0.99) if pairs.size else 0) or np.abs(matrix).max() or 1)
