"""Each sample's distribution of values, to judge a normalisation by, and the target that it is given."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection

from .._numerics.quality.robust import column_medians, row_quantiles
from .._store.records import describe, read_record
from .._store.values.genes import only_expressed
from .._store.values.layers import read_layer
from .._support.errors import InputError
from ..models import RMA, Suquan
from ..models._base import restore
from ._coloring import color_samples
from ._flags import flag_labels, name_samples
from ._gene_names import name_points
from ._scales import scale_name
from ._style import BLUE, DARK_GREY, GUIDE, figure, labelled_axes, legend

_BINS = 400
_MOST_VALUES, _FEWEST_GENES = 1_000_000, 4_000  # quartiles need no more genes than this


@figure
def densities(
    adata: AnnData, *, layer: str | None = None, color: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw one density curve per sample. After quantile normalisation the curves coincide.

    Missing values are skipped. The axis leaves out each sample's most extreme 0.1% at either end, and any tail
    more than six interquartile ranges beyond its quartiles. Flagged samples are named: see :func:`genonorm.pl.pca`.

    Parameters
    ----------
    adata
        Samples by genes.
    layer
        The layer to read; `None` is X.
    color
        An obs column to colour the samples by.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()
    >>> ax = gn.pl.densities(adata, color="lineage")
    """
    values, coloring = _read_values(adata, layer), color_samples(adata, color)
    grid, heights = _density_curves(values)
    # Samples are often sorted by batch, and the last one drawn would hide the others.
    samples = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(heights[:, 0])))
    curves = LineCollection(
        [np.column_stack([grid, heights[sample]]) for sample in samples],
        colors=coloring.colors[samples],
        linewidths=0.8,
        alpha=float(np.clip(5 / np.sqrt(len(samples)), 0.25, 0.9)),
        rasterized=True,
    )
    labels = flag_labels(adata, layer)
    ax = labelled_axes(ax, scale_name(adata, layer), "Density", (6.0, 4.0))
    ax.add_collection(curves)
    # A failed sample's spike would flatten the rest.
    peaks = heights[samples].max(axis=1)
    top = 1.05 * min(peaks.max(), 3 * np.median(peaks)) or 1.0
    ax.set(xlim=(grid[0], grid[-1]), ylim=(0, top))
    coloring.add_key(ax)

    named = [sample for sample in labels if sample in samples]
    places = np.abs(heights[named] - np.median(heights[samples], axis=0)).argmax(axis=1)
    levels = np.clip(heights[named, places], 0.03 * top, 0.9 * top)
    name_points(ax, grid[places], levels, [labels[sample] for sample in named])
    return ax


def _density_curves(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A grid, and each sample's density on it, or NaN if it has no values."""
    from scipy.ndimage import gaussian_filter1d

    low, lower, upper, high = row_quantiles(_thinned(values), [0.001, 0.25, 0.75, 0.999]).T
    spread = np.where(upper > lower, upper - lower, high - low)
    first = np.nanmin(np.maximum(low, lower - 6 * spread))
    last = np.nanmax(np.minimum(high, upper + 6 * spread))
    width = (last - first) or 1.0
    bandwidth = max(0.9 * np.nanmedian(spread) / 1.34 * values.shape[1] ** -0.2, width / _BINS)  # Silverman's
    edges, step = np.linspace(first - 3 * bandwidth, last + 3 * bandwidth, _BINS + 1, retstep=True)

    def shares(row: np.ndarray) -> np.ndarray:
        bins = np.clip((row[~np.isnan(row)] - edges[0]) * (1 / step) + 1, 0, _BINS + 1).astype(int)
        return np.bincount(bins, minlength=_BINS + 2)[1:-1] / (len(bins) or np.nan)

    counted = np.array([shares(row) for row in values])
    return edges[:-1] + step / 2, gaussian_filter1d(counted / step, bandwidth / step, mode="constant")


@figure
def rle(
    adata: AnnData, *, layer: str | None = None, color: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw each sample's relative log expression: its values less each gene's median over the samples.

    The box holds the middle half, the whiskers reach the 5th and 95th percentiles, and the dark mark is the
    median. A sample that is off centre or wider than the others may be a poor array. Flagged samples are named.

    Parameters
    ----------
    adata
        Samples by genes, on a log scale.
    layer
        The layer to read; `None` is X.
    color
        An obs column to colour and to sort the samples by.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()
    >>> ax = gn.pl.rle(adata, color="lineage")
    """
    values, coloring = _read_values(adata, layer), color_samples(adata, color)
    values, labels = _thinned(values), flag_labels(adata, layer)
    quantiles = row_quantiles(values, [0.05, 0.25, 0.5, 0.75, 0.95], column_medians(values))[coloring.order]
    places = np.flatnonzero(~np.isnan(quantiles[:, 0]))
    (low, lower, median, upper, high), colors = quantiles[places].T, coloring.colors[coloring.order][places]

    sorted_by = "" if coloring.title is None else f", sorted by {coloring.title}"
    relative = f"{scale_name(adata, layer)}\nless each gene's median"
    ax = labelled_axes(ax, f"Samples{sorted_by}", relative, (7.0, 4.0))
    crowded = adata.n_obs > 150  # gaps finer than a pixel would show as stripes
    box, whisker = (0.5, 0.5) if crowded else (0.4, 0.12)
    for half, bottom, top, tint in ((whisker, low, high, 0.35 if crowded else 0.7), (box, lower, upper, 1.0)):
        left, right = places - half, places + half
        corners = np.array([(left, bottom), (right, bottom), (right, top), (left, top)]).transpose(2, 0, 1)
        shades = 1 - tint * (1 - colors[:, :3])
        ax.add_collection(
            PolyCollection(list(corners), facecolors=shades, linewidths=0, antialiased=not crowded)
        )
    ax.hlines(median, places - box, places + box, color="black", linewidth=1.2)
    ax.axhline(0, **GUIDE)
    ax.set_xlim(-1, adata.n_obs)
    name_samples(ax, "x", adata.obs_names, coloring.order, labels)
    coloring.add_key(ax)
    return ax


@figure
def target(adata: AnnData, key: str = "suquan", *, ax: Axes | None = None) -> Axes:
    """Draw the value that each rank is given. For SUQUAN, the target that it started from is drawn too.

    Parameters
    ----------
    adata
        Data that have been normalised.
    key
        The key of a result of :func:`genonorm.pp.suquan`, :func:`~genonorm.pp.quantile_normalize`,
        :func:`~genonorm.pp.rma` or :func:`~genonorm.pp.apply`. RMA's target is that of the probes, in log2.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()
    >>> gn.pp.quantile_normalize(adata, key_added="normalized")
    >>> ax = gn.pl.target(adata, "normalized")
    """
    record = read_record(adata, key, "pp.suquan", "pp.quantile_normalize", "pp.rma", "pp.apply")
    model = restore(record["model"], f"uns[{key!r}]")
    of_probes = isinstance(model, RMA)
    values = np.log2(model.target_) if of_probes else model.target_
    ranks = np.arange(1, len(values) + 1) / (len(values) + 1)

    ax = labelled_axes(ax, "Rank within a sample, as a quantile", "Target value" + " (log2)" * of_probes)
    (learned,) = ax.plot(ranks, values, color=BLUE, linewidth=1.6)
    if isinstance(model, Suquan):
        names = {learned: f"Learned ({model.method})"}
        if model.method != "svd":  # it takes one step, from no start
            (start,) = ax.plot(ranks, model.start_, color=DARK_GREY, linewidth=1.0, linestyle="--")
            names[start] = f"Start ({model.start})" if isinstance(model.start, str) else "Start"
        legend(ax, names, loc="upper left")
    return ax


def _read_values(adata: AnnData, layer: str | None) -> np.ndarray:
    matrix = only_expressed(adata, read_layer(adata, layer))[0]
    values = matrix.in_memory("Draw a subset of the samples.").values
    if all(np.isnan(row).all() for row in values):
        raise InputError(f"Every value in {describe(layer)} is missing.", "Choose another layer.")
    return np.asarray(values)


def _thinned(values: np.ndarray) -> np.ndarray:
    return values[:, :: max(1, values.shape[1] // max(_FEWEST_GENES, _MOST_VALUES // len(values)))]
