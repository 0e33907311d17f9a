"""The correlated probit's genes: which carry the signals, how they enter its predictor, and how reliably."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, NullFormatter

from .._store.fingerprints import present_names, warn_if_stale
from .._store.records import read_record
from .._store.results.gene_tables import read_gene_table
from .._store.results.selectors import stored_predictor
from .._store.results.signals import gene_symbols, read_signals, signal_name
from .._support.errors import NotFoundError
from ._gene_names import distinct_names
from ._style import BESIDE, BLUE, GREY, GUIDE, PALETTE, figure, labelled_axes, legend, name_ticks, short

_BARS, _RUNNERS_UP = 20, 5
_HATCHES = ("", "///", "...")  # for more signals than colours
_NAMED_PATHS = 6


@figure
def signals(adata: AnnData, key: str = "correlated_probit", *, ax: Axes | None = None) -> Axes:
    """Draw the probability that each leading gene has an effect of its own, coloured by its signal.

    The genes of one signal share its probability, which the legend gives. Up to 20 of them are drawn, and
    then in grey the five likeliest genes that are in no signal.

    Parameters
    ----------
    adata
        Data on which :func:`genonorm.tl.posterior` has been run.
    key
        The key of that result.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()
    >>> gn.tl.correlated_probit(adata, predictor=False)
    >>> gn.tl.posterior(adata)
    >>> ax = gn.pl.signals(adata)
    """
    table, found = read_signals(adata, key)
    ranked = table.frame.dropna(subset="pip").sort_values("pip", ascending=False, kind="stable")
    members = ranked[ranked["signal"] > 0].groupby("signal").head(max(1, _BARS // max(1, len(found))))
    others = ranked[ranked["signal"] == 0].head(_RUNNERS_UP)
    shown = pd.concat([members.sort_values("signal", kind="stable"), others])
    styles = [(GREY, "")] + [(color, hatch) for hatch in _HATCHES for color in PALETTE] * len(found)
    colors, hatches = ([styles[int(number)][part] for number in shown["signal"]] for part in (0, 1))

    ax = labelled_axes(ax, "Probability of an effect of its own", "Gene", (7.0, 1.6 + 0.2 * len(shown)))
    genes = distinct_names(adata, shown.index)
    _share_bars(ax, shown["pip"], genes, color=colors, hatch=hatches)
    if not found:
        _say_empty(ax, "No signal")
        return ax
    names = {}
    for signal, (color, hatch) in zip(found, styles[1:], strict=False):
        name = short(signal_name(gene_symbols(adata, list(signal["genes"]))), 36)
        names[Patch(facecolor=color, hatch=hatch)] = f"{name}: {signal['probability']:.2f}"
    legend(ax, names | {Patch(facecolor=GREY): "In no signal"}, title="Signal: probability", **BESIDE)
    return ax


@figure
def path(adata: AnnData, key: str = "correlated_probit", *, ax: Axes | None = None) -> Axes:
    """Draw each gene's weight in the sparse predictor as the penalty falls, and mark the penalty chosen.

    The six genes with the largest weights at that penalty are named.

    Parameters
    ----------
    adata
        Data on which :func:`genonorm.tl.correlated_probit` has been run.
    key
        The key of that result.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.simulate_confounded(80, 200, n_causal=3, effect=1.5, confounding=0.5)
    >>> gn.tl.correlated_probit(adata, n_genes=5)
    >>> ax = gn.pl.path(adata)
    """
    model = stored_predictor(record := read_record(adata, key, "tl.correlated_probit"), key)
    warn_if_stale(adata, key)
    alphas, genes, weights = model.path_["alphas"], model.path_["genes"], model.path_["coefs"].T
    # Where the chosen penalty keeps few genes or none, those that enter next are named.
    order = np.lexsort((-np.abs(weights).sum(axis=1), -np.abs(model.coef_[genes])))
    named, others = order[:_NAMED_PATHS], order[_NAMED_PATHS:]
    leading = present_names(adata, record, "genes", model.feature_names_in_[genes[named]])

    titles = "Penalty, as a share of the largest (alpha)", "Weight of the standardised gene"
    ax = labelled_axes(ax, *titles, (6.5, 4.0))
    ax.set_xscale("log")
    curves = [np.column_stack([alphas, weights[gene]]) for gene in others]
    ax.add_collection(LineCollection(curves, colors=GREY, linewidths=0.7, rasterized=len(curves) > 200))
    lines = [ax.plot(alphas, weights[gene], color=PALETTE[at])[0] for at, gene in enumerate(named)]
    names = dict(zip(lines, distinct_names(adata, leading), strict=True))
    names[ax.axvline(model.alpha_, **GUIDE)] = f"Chosen, {np.count_nonzero(model.coef_):,} gene(s)"
    ax.set_xlim(1.05, min(alphas.min(), 0.5) / 1.05)
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if alphas.min() > 0.005 else (1,)))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter(NullFormatter())
    if not genes.size:
        _say_empty(ax, "No gene has a weight")
    legend(ax, names, **BESIDE)
    return ax


@figure
def stability(adata: AnnData, key: str = "correlated_probit", *, ax: Axes | None = None) -> Axes:
    """Draw the 20 genes that stability selection picked most often.

    Parameters
    ----------
    adata
        Data on which :func:`genonorm.tl.stability_selection` has been run.
    key
        The key of that result.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.simulate_confounded(80, 200, n_causal=3, effect=1.5, confounding=0.5)
    >>> gn.tl.correlated_probit(adata, n_genes=5)
    >>> gn.tl.stability_selection(adata, n_pairs=3)
    >>> ax = gn.pl.stability(adata)
    """
    table = read_gene_table(adata, key).frame
    if "stability" not in table or table["stability"].isna().all():
        raise NotFoundError(
            f"{key!r} has no stability yet.", "Run tl.stability_selection(adata, key={key!r}) first.", key=key
        )
    best = table[table["stability"] > 0].sort_values("stability", ascending=False, kind="stable").head(_BARS)

    ax = labelled_axes(ax, "Share of half-samples that select the gene", "Gene", (5.5, 4.5))
    _share_bars(ax, best["stability"], distinct_names(adata, best.index), color=BLUE)
    if best.empty:
        _say_empty(ax, "No gene was selected")
    return ax


def _share_bars(ax: Axes, shares: pd.Series, names: list[str], **style: Any) -> None:
    """A bar from 0 to at most 1 for each name, the first at the top."""
    ax.barh(range(len(names)), shares, height=0.7, **style)
    name_ticks(ax.yaxis, range(len(names)), names)
    ax.set(xlim=(0, 1), ylim=(max(len(names), 1) - 0.4, -0.6), axisbelow=True)
    ax.grid(axis="x", color=GREY, linewidth=0.5)


def _say_empty(ax: Axes, reason: str) -> None:
    ax.text(0.5, 0.6, reason, transform=ax.transAxes, ha="center", color=GUIDE["color"])
