"""The values of one gene, or of a few, in every sample."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from .._numerics.quality.robust import row_quantiles
from .._store.results.gene_tables import tested_samples
from .._store.studies import gene_symbols
from .._store.values.layers import check_samples
from .._store.values.lineage import read_prepared
from .._support.columns import column, find_column
from .._support.errors import InputError, LabelError, NotFoundError
from .._support.levels import level_names
from .._support.matrix import Matrix
from .._support.messages import examples, note
from .._support.parameters import as_names, require_count
from ._coloring import color_samples, or_label
from ._flags import flag_labels, name_samples, ring_and_name
from ._gene_names import distinct_names, symbols
from ._scales import in_log2, scale_name, unsupervised_source
from ._style import DARK_GREY, GREY, LITERAL, diverging_image, figure, labelled_axes, name_ticks, short
from ._tables import read_step

_MOST_NAMED_GENES = 60
_MOST_SDS = 2.5  # where the colour scale ends


@figure
def gene(
    adata: AnnData,
    gene: str,
    label: str | None = None,
    *,
    paired: str | None = None,
    layer: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw one gene's value in each sample, by class, with each class's median and middle half.

    Flagged samples are named: see :func:`genonorm.pl.pca`.

    Parameters
    ----------
    adata
        Samples by genes. Linear values are logged first.
    gene
        A name in `var_names`, or a symbol in any letter case. Of a symbol's several probes, the one with the
        highest mean is drawn, and the title says which.
    label
        The obs column with the classes, of which there may be several; `None` reads the one named in
        ``uns["label"]``. A column of many numbers is drawn along the axis. Samples without a value are left out.
    paired
        An obs column, such as the patient, whose samples are joined by lines.
    layer
        The layer to read; `None` is X.

    Examples
    --------
    >>> import genonorm as gn
    >>> ax = gn.pl.gene(gn.datasets.leukemia(), "ABL1", "molecular_type")
    """
    y, title = gene_values(adata, gene, layer)
    if (label := or_label(adata, label)) is None:
        raise LabelError("No label was given.", "Pass {label}, the column with the classes.")
    classes, pairs = color_samples(adata, label), None if paired is None else column(adata.obs, paired)
    if np.isnan(y + classes.values).all():
        raise InputError(f"No sample has both a value of {gene!r} and one of {label!r}.")
    labels = flag_labels(adata, layer)

    ax = labelled_axes(ax, classes.title or "", scale_name(adata, layer, logged=True), (5.0, 4.0))
    ax.set_title(title, loc="left", **LITERAL)
    x = classes.values
    if classes.levels:
        x = draw_classes(ax, x, y, list(classes.levels), 0.22 if pairs is None else 0.06)
    if pairs is not None:
        _join(ax, x, y, level_names(pairs))
    size = float(np.clip(200 / np.sqrt(adata.n_obs), 5, 36))
    ax.scatter(x, y, size, classes.colors, linewidths=0, zorder=2)
    ring_and_name(ax, x, y, labels)
    return ax


def gene_values(adata: AnnData, gene: str, layer: str | None) -> tuple[np.ndarray, str]:
    """In log2, of the gene's highest probe; and a title for them."""
    check_samples(adata)
    values = _columns(adata, layer, probes := _positions(adata, [gene]))
    best = pd.DataFrame(values).mean().fillna(-np.inf).argmax()
    (symbol,) = symbols(adata, [name := adata.var_names[probes[best]]])
    if len(probes) > 1:
        note(f"{gene!r} has the probes {examples(adata.var_names[probes])}. The highest, {name!r}, is drawn.")
    return values[:, best], short(name if symbol == name else f"{symbol} ({name})", 50)


def draw_classes(ax: Axes, codes: np.ndarray, y: np.ndarray, levels: list[str], spread: float) -> np.ndarray:
    """Each class's box and name. Returns where to put its samples, so that they do not hide each other."""
    places = np.arange(len(levels))
    members = np.where(codes == places[:, None], y, np.nan)
    lower, median, upper = row_quantiles(members, [0.25, 0.5, 0.75]).T
    ax.bar(places, upper - lower, 0.6, lower, color=GREY, alpha=0.35, linewidth=0)
    ax.use_sticky_edges = False
    ax.hlines(median, places - 0.3, places + 0.3, color="black", linewidth=1.4, zorder=3)
    sizes, room = np.sum(~np.isnan(members), axis=1), 52 // len(levels)
    longest = max(len(word) for level in levels for word in level.split() or [""])
    if fits := room >= np.clip(longest, 5, 13):
        names = [f"{short(level, room)}\n({size:,})" for level, size in zip(levels, sizes, strict=True)]
    else:
        names = [f"{short(level, 24)} ({size:,})" for level, size in zip(levels, sizes, strict=True)]
    step = 1 + len(levels) // 40
    ax.set_xticks(places[::step], names[::step], fontsize="small", rotation=0 if fits else 90, **LITERAL)
    ax.set_xlim(-0.6, len(levels) - 0.4)
    return codes + np.random.default_rng(0).uniform(-1, 1, len(codes)) * spread


def _join(ax: Axes, x: np.ndarray, y: np.ndarray, pairs: np.ndarray) -> None:
    points = pd.DataFrame({"x": x, "y": y, "pair": pairs})[pairs != ""].dropna().sort_values("x")
    lines = [pair[["x", "y"]].to_numpy() for _, pair in points.groupby("pair")]
    ax.add_collection(LineCollection(lines, colors=DARK_GREY, linewidths=0.5, alpha=0.6, zorder=1))


@figure
def heatmap(
    adata: AnnData,
    genes: str | Sequence[str] | None = None,
    *,
    key: str | None = None,
    step: str | None = None,
    n_genes: int = 20,
    layer: str | None = None,
    color: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw some genes in every sample, each as standard deviations from its mean, with the samples by class.

    A test's leading genes were picked because they differ, so they divide the classes even in noise. The
    picture shows how evenly they do so, and is no evidence that they do. Flagged samples are named.

    Parameters
    ----------
    adata
        Samples by genes. Linear values are logged first.
    genes
        Names in `var_names`, or symbols, each with all its probes. `None` takes a test's leading genes, listed
        or not, in the samples that it tested.
    key, step
        That test and its step, as for :func:`genonorm.pl.ma`.
    n_genes
        How many leading genes.
    layer
        The layer to read. `None` is X or, for a test's genes, the log2 values behind that test.
    color
        An obs column to sort the samples by, shown in a strip; `None` is the label.

    Examples
    --------
    >>> import genonorm as gn
    >>> ax = gn.pl.heatmap(gn.datasets.leukemia(), ["CD3D", "CD19", "ABL1"], color="lineage")
    """
    require_count("n_genes", n_genes)
    shown = np.ones(adata.n_obs, bool)
    if genes is None:
        test = read_step(adata, key, step)
        leading, record = test.genes.head(n_genes), test.table.record
        is_lower = leading[test.columns.statistic].to_numpy() < 0
        positions = np.r_[leading["position"][~is_lower], leading["position"][is_lower]]
        layer = layer or unsupervised_source(adata, record.get("layer"))
        color = color or find_column(adata.obs, record.get("label") or test.table.outcome.column)
        shown = np.isin(np.arange(adata.n_obs), tested_samples(adata, record, test.key)[0])
    else:
        positions = _positions(adata, as_names(genes))
    coloring = color_samples(adata, or_label(adata, color), shown)
    order = coloring.order[shown[coloring.order]]
    values = pd.DataFrame(_columns(adata, layer, positions)[order])
    scores = ((values - values.mean()) / values.std().replace([0, np.nan], 1)).T.to_numpy()
    labels = flag_labels(adata, layer)

    ax = labelled_axes(ax, "Samples", "Leading genes" if genes is None else "Genes", (7.0, 5.0))
    diverging_image(ax, scores, _MOST_SDS, "SD from the gene's mean", aspect="auto", interpolation="nearest")
    ax.spines[:].set_visible(False)
    names = distinct_names(adata, adata.var_names[positions]) if len(positions) <= _MOST_NAMED_GENES else []
    name_ticks(ax.yaxis, range(len(names)), names, fontsize=8)
    ax.yaxis.set_tick_params(length=0)
    name_samples(ax, "x", adata.obs_names, order, labels)
    coloring.add_strip(ax, order)
    return ax


def _columns(adata: AnnData, layer: str | None, positions: np.ndarray) -> np.ndarray:
    values = read_prepared(adata, layer).values
    chosen = Matrix(values[:, positions], adata.obs_names, adata.var_names[positions])
    return np.asarray(in_log2(adata, layer, chosen.in_memory("Draw fewer genes.").values), np.float64)


def _positions(adata: AnnData, genes: Sequence[str]) -> np.ndarray:
    """Of each name or else, in any letter case, of each probe with that name or that among its symbols."""
    if len(genes) and adata.var_names.is_unique and (places := adata.var_names.get_indexer(genes)).min() >= 0:
        return np.asarray(pd.unique(places))
    spellings = pd.concat([pd.Series(adata.var_names), pd.Series(gene_symbols(adata))])
    spellings = spellings[spellings != ""].str.casefold().str.split("///").explode().str.strip()
    found = {}
    for name in map(str, genes):
        exact = np.flatnonzero(adata.var_names == name)
        found[name] = exact if exact.size else spellings.index[spellings == name.strip().casefold()].unique()
    if absent := [name for name, places in found.items() if not len(places)]:
        raise NotFoundError(
            f"There is no gene {examples(absent)}. The genes have names such as {examples(adata.var_names[:3])}"
            + (", and symbols." if "symbol" in adata.var else ", and no symbols."),
            "" if "symbol" in adata.var else "Add the symbols with io.add_symbols.",
        )
    if not found:
        raise InputError("The list of genes is empty.", "Name some, or pass None for a test's leading genes.")
    return np.asarray(pd.unique(np.concatenate(list(found.values()))))
