"""Which genes carry the signals."""

import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from .._store.results.signals import gene_symbols, read_signals, signal_name
from ._gene_names import distinct_names
from ._style import GREY, PALETTE, figure, labelled_axes, legend_beside, say_empty, share_bars, short

_BARS, _RUNNERS_UP = 20, 5
_HATCHES = ("", "///", "...")  # for more signals than colours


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
    genes = distinct_names(shown.assign(symbol=gene_symbols(adata, list(shown.index))))
    share_bars(ax, shown["pip"].tolist(), genes, color=colors, hatch=hatches)
    if not found:
        say_empty(ax, "No signal")
        return ax
    names = [
        f"{short(signal_name(gene_symbols(adata, list(signal['genes']))), 36)}: {signal['probability']:.2f}"
        for signal in found
    ]
    handles = [
        Patch(facecolor=color, hatch=hatch) for color, hatch in (*styles[1 : len(found) + 1], styles[0])
    ]
    legend_beside(ax, handles, [*names, "In no signal"], title="Signal: probability")
    return ax
