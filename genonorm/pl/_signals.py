"""Which genes carry the signals."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from .._store.results.signals import gene_symbols, read_signals, signal_name
from ._gene_names import distinct_names
from ._style import GREY, PALETTE, labelled_axes, legend, name_ticks, say_empty, short

_BARS, _RUNNERS_UP = 20, 5
_HATCHES = ("", "///", "...")  # for more signals than colours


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
    ax
        Where to draw; `None` makes a new figure.

    Returns
    -------
    The Axes.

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
    groups = [members[members["signal"] == number] for number in range(1, len(found) + 1)] + [others]
    styles: list[dict[str, Any]] = [
        {"facecolor": PALETTE[at % len(PALETTE)], "hatch": _HATCHES[at // len(PALETTE) % len(_HATCHES)]}
        for at in range(len(found))
    ] + [{"facecolor": GREY}]
    names = [
        f"{short(signal_name(gene_symbols(adata, list(signal['genes']))), 36)}: {signal['probability']:.2f}"
        for signal in found
    ]

    genes = [gene for group in groups for gene in group.index]
    ax = labelled_axes(ax, "Probability of an effect of its own", "Gene", (7.0, 1.6 + 0.2 * len(genes)))
    ends = np.cumsum([len(group) for group in groups])
    for group, style, end in zip(groups, styles, ends, strict=True):
        ax.barh(np.arange(end - len(group), end), group["pip"].to_numpy(), height=0.7, **style)
    shown = pd.DataFrame({"symbol": gene_symbols(adata, genes)}, genes)
    name_ticks(ax.yaxis, range(len(genes)), distinct_names(shown))
    ax.set(xlim=(0, 1), ylim=(max(len(genes), 1) - 0.4, -0.6), axisbelow=True)
    ax.grid(axis="x", color=GREY, linewidth=0.5)
    if not found:
        say_empty(ax, "No signal")
        return ax
    handles = [Patch(**style) for style in styles]
    legend(
        ax,
        handles,
        [*names, "In no signal"],
        "upper left",
        bbox_to_anchor=(1, 1),
        title="Signal: probability",
    )
    return ax
