"""Each sample's distribution of values, to judge a normalisation by."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from scipy.ndimage import gaussian_filter1d

from .._store.layers import read_layer
from .._store.records import describe
from .._support.parallel import spans, thread_map
from ._coloring import color_samples
from ._style import GUIDE, MOST_NAMED_SAMPLES, labelled_axes, name_ticks

_BINS = 400


def densities(
    adata: AnnData, *, layer: str | None = None, color: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw one density curve per sample. After quantile normalisation the curves coincide.

    Missing values are skipped. The axis leaves out each sample's most extreme 0.1% at either end, and any tail
    more than six interquartile ranges beyond its quartiles.

    Parameters
    ----------
    adata
        Samples by genes.
    layer
        The layer to read; `None` is X.
    color
        An obs column to colour the samples by.
    ax
        Where to draw; `None` makes a new figure.

    Returns
    -------
    The Axes.
    """
    values, coloring = _read_values(adata, layer), color_samples(adata, color)
    low, lower, upper, high = _row_quantiles(values, [0.001, 0.25, 0.75, 0.999]).T
    spread = np.where(upper > lower, upper - lower, high - low)
    first, last = (
        np.nanmin(np.maximum(low, lower - 6 * spread)),
        np.nanmax(np.minimum(high, upper + 6 * spread)),
    )
    width = (last - first) or 1.0
    bandwidth = max(0.9 * np.nanmedian(spread) / 1.34 * values.shape[1] ** -0.2, width / _BINS)  # Silverman's
    limits = first - 3 * bandwidth, last + 3 * bandwidth
    step = (limits[1] - limits[0]) / _BINS
    grid = limits[0] + step * (np.arange(_BINS) + 0.5)

    def curve(sample: int) -> np.ndarray:
        known = values[sample][~np.isnan(values[sample])].astype(np.float64)
        shares = np.histogram(known, _BINS, limits)[0] / len(known)
        return np.column_stack([grid, gaussian_filter1d(shares / step, bandwidth / step, mode="constant")])

    # Samples are often sorted by batch, and the last one drawn would hide the others.
    samples = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(low)))
    curves = LineCollection(
        [curve(sample) for sample in samples],
        colors=coloring.colors[samples],
        linewidths=0.8,
        alpha=float(np.clip(5 / np.sqrt(len(samples)), 0.25, 0.9)),
        rasterized=True,
    )
    ax = labelled_axes(ax, f"Value in {describe(layer)}", "Density")
    ax.add_collection(curves)
    ax.autoscale_view()
    ax.set(xlim=limits, ylim=(0, None))
    coloring.add_key(ax, "upper right")
    return ax


def rle(
    adata: AnnData, *, layer: str | None = None, color: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw each sample's relative log expression: its values less each gene's median over the samples.

    The box holds the middle half, the whiskers reach the 5th and 95th percentiles, and the dark mark is the
    median. A sample that is off centre or wider than the others may be a poor array.

    Parameters
    ----------
    adata
        Samples by genes, on a log scale.
    layer
        The layer to read; `None` is X.
    color
        An obs column to colour and to sort the samples by.
    ax
        Where to draw; `None` makes a new figure.

    Returns
    -------
    The Axes.
    """
    values, coloring = _read_values(adata, layer), color_samples(adata, color)
    medians = _row_quantiles(values.T, [0.5])[:, 0].astype(values.dtype)
    quantiles = _row_quantiles(values, [0.05, 0.25, 0.5, 0.75, 0.95], medians)[coloring.order]
    places = np.flatnonzero(~np.isnan(quantiles[:, 0]))
    (low, lower, median, upper, high), colors = quantiles[places].T, coloring.colors[coloring.order][places]

    sorted_by = "" if coloring.title is None else f", sorted by {coloring.title}"
    ax = labelled_axes(ax, f"Samples{sorted_by}", f"Relative log expression in {describe(layer)}", (7.0, 4.0))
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
    if adata.n_obs <= MOST_NAMED_SAMPLES:
        name_ticks(ax.xaxis, range(adata.n_obs), adata.obs_names[coloring.order], rotation=90)
    coloring.add_key(ax, "upper left", bbox_to_anchor=(1, 1))
    return ax


def _read_values(adata: AnnData, layer: str | None) -> np.ndarray:
    values = read_layer(adata, layer).in_memory("Draw a subset of the samples.").values
    if all(np.isnan(row).all() for row in values):
        raise ValueError(f"Every value in {describe(layer)} is missing. Choose another layer.")
    return values


def _row_quantiles(values: np.ndarray, levels: list[float], centre: np.ndarray | float = 0.0) -> np.ndarray:
    """`np.nanquantile` of each row less `centre`, but many times faster, and silent on an empty row."""

    def block(rows: slice) -> np.ndarray:
        ordered = np.subtract(values[rows], centre, order="C")
        ordered.sort(axis=1)
        positions = np.outer(np.maximum(np.sum(~np.isnan(ordered), axis=1) - 1, 0), levels)
        below, above = (
            np.take_along_axis(ordered, rounded(positions).astype(int), axis=1)
            for rounded in (np.floor, np.ceil)
        )
        return below + (positions % 1) * (above - below)

    return np.concatenate(list(thread_map(block, spans(len(values), max(1, 1_000_000 // values.shape[1])))))
