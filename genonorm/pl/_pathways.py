"""The leading gene sets, and one set from close by."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.transforms import ScaledTranslation, blended_transform_factory
from scipy.stats import rankdata

from .._design.follow_up import FollowUp
from .._design.outcomes import Outcome, Survival
from .._store.results.gene_tables import BEYOND_FACTORS, DIFFERS, read_classes, tested_samples
from .._store.results.pathways import read_pathways
from .._store.samples.labels import stored_follow_up, users_column
from .._support.parameters import require_count
from ._coloring import class_colors
from ._expression import draw_classes
from ._style import BLUE, GREY, GUIDE, LITERAL, SKY, VERMILION, figure, labelled_axes, legend_above, short

_LOOKS = {
    BEYOND_FACTORS: (BLUE, "Listed, and holds beyond hidden factors"),
    DIFFERS: (SKY, "Listed"),
    "": (GREY, "Not significant"),
}


@figure
def pathways(
    adata: AnnData,
    key: str = "pathways",
    *,
    comparison: str | None = None,
    n: int = 15,
    fdr: float = 0.1,
    ax: Axes | None = None,
) -> Axes:
    """Draw the score of each leading gene set, coloured by its evidence. Those folded under another are left out.

    Parameters
    ----------
    adata
        Data on which :func:`genonorm.tl.pathways` has been run.
    key, comparison, fdr
        As in :func:`genonorm.get.pathways`.
    n
        How many sets to draw.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()
    >>> gn.tl.differential(adata, "bcr_abl")
    >>> gn.tl.pathways(adata, sets="hallmark")
    >>> ax = gn.pl.pathways(adata)
    """
    require_count("n", n)
    found = read_pathways(adata, key, comparison)
    shown = found.table(fdr).query("folded_under == ''").head(n)
    sign = f"; positive if {short(found.outcome.direction(True), 40)}" if found.outcome.is_signed else ""
    ax = labelled_axes(ax, f"Mean z of its genes{sign}", "", (7.5, 1.4 + 0.32 * len(shown)))
    ax.barh(range(len(shown)), shown["score"], 0.7, color=[_LOOKS[each][0] for each in shown["evidence"]])
    ax.set_yticks(range(len(shown)), [short(name, 45) for name in shown["name"]], fontsize=8, **LITERAL)
    ax.set_ylim(len(shown) - 0.4, -0.6)
    ax.axvline(0, **GUIDE)
    looks = [look for evidence, look in _LOOKS.items() if evidence in shown["evidence"].tolist()]
    legend_above(ax, {Patch(color=color): name for color, name in looks}, handlelength=1.0)
    return ax


def pathway(
    adata: AnnData, name: str, key: str = "pathways", *, comparison: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw each sample's score for one gene set, and above it the set's genes in the ranking of all.

    A sample's score is the mean of the set's genes, each standardised, without any adjustment. It is drawn by
    class, or else against the number or the time of follow-up, with the events marked.

    Parameters
    ----------
    adata
        Data on which :func:`genonorm.tl.pathways` has been run.
    name
        The set's name in its GMT file, or its readable name.
    key, comparison
        As in :func:`genonorm.get.pathways`.
    ax
        Where to draw; `None` makes a new figure.

    Returns
    -------
    The Axes of the samples. That of the ranking is its child.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()
    >>> gn.tl.differential(adata, "bcr_abl")
    >>> gn.tl.pathways(adata, sets="hallmark")
    >>> ax = gn.pl.pathway(adata, "Hypoxia")
    """
    found = read_pathways(adata, key, comparison, refuse_stale=True)
    name, outcome = found.find(name), found.outcome
    rows = tested_samples(adata, found.gene_table.record, found.source)[0]
    scores, classes = found.sample_scores([name], rows)[0], read_classes(adata, found.source)
    against = users_column(adata, getattr(outcome, "time", outcome.column))
    ax = labelled_axes(ax, short(against or "Sample", 50), "Mean of its standardised genes", (5.5, 5.0))
    if classes is not None:
        colors = class_colors(adata, against) if against in adata.obs else {}
        _by_class(ax, classes.iloc[rows], scores, colors)
    elif isinstance(outcome, Survival):
        _by_time(ax, stored_follow_up(adata, outcome.as_record()).among(rows), scores)
    else:
        x = pd.to_numeric(adata.obs[against].astype(object), errors="coerce").iloc[rows] if against else rows
        ax.scatter(x, scores, 16, BLUE, alpha=0.7, linewidths=0)
    row = found.stored.loc[name]
    title = f"{short(row['name'], 55)}\n{short('Led by ' + ', '.join(row['leading'].split(', ')[:6]), 60)}"
    _draw_ranking(ax, rankdata(-found.ranking(name)), found.genes_of(name), outcome, title)
    return ax


def _by_class(ax: Axes, classes: pd.Series, scores: np.ndarray, colors: dict[str, str]) -> None:
    x = draw_classes(ax, classes.cat.codes.to_numpy(), scores, list(classes.cat.categories), spread=0.22)
    ax.scatter(x, scores, 16, [colors.get(name, BLUE) for name in classes], linewidths=0, zorder=2)
    if not colors.keys() & set(classes):  # crossed classes belong to no one column
        ax.set_xlabel("Class")


def _by_time(ax: Axes, follow_up: FollowUp, scores: np.ndarray) -> None:
    times, events = follow_up.times, follow_up.events
    ax.scatter(times[events], scores[events], 16, VERMILION, linewidths=0, label="Had the event then")
    ax.scatter(times[~events], scores[~events], 16, "none", edgecolors=BLUE, label="Last seen without it")
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=2, frameon=False, fontsize="small")


def ranking_ends(outcome: Outcome) -> list[str]:
    return [outcome.direction(up) for up in (True, False)] if outcome.is_signed else ["differs most", "least"]


def _draw_ranking(ax: Axes, ranks: np.ndarray, genes: np.ndarray, outcome: Outcome, title: str) -> None:
    # Its height is in inches: a share of the Axes would grow with the layout, and push the title off the figure.
    inches_above = ax.figure.dpi_scale_trans + ScaledTranslation(0, 1, ax.transAxes)  # type: ignore[arg-type]
    strip = ax.inset_axes((0, 0.35, 1, 0.35), transform=blended_transform_factory(ax.transAxes, inches_above))
    strip.set(xlim=(0, len(ranks) + 1), ylim=(0, 1), yticks=[])
    strip.vlines(ranks[genes], 0, 1, "black", linewidth=0.6, alpha=0.5)
    ends = [short(end, 34) for end in ranking_ends(outcome)]
    strip.set_xticks([0, len(ranks) + 1], ends, fontsize="small", **LITERAL)
    for label, side in zip(strip.get_xticklabels(), ("left", "right"), strict=True):
        label.set(horizontalalignment=side)
    strip.set_title(title, fontsize="medium", **LITERAL)
