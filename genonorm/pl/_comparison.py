"""The held-out scores of a comparison."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..evaluate import Comparison
from ._style import BLUE, GREY, GUIDE, PALETTE, figure, labelled_axes, legend_above, name_ticks, short


@figure
def comparison(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """Draw each method's held-out AUC, against the training size if several were compared.

    The bar around a mean is the 95% interval of its paired difference from the first method. A bar that
    covers the first method's mean shows no clear difference from it. The axis spans the scores of the
    splits, so a wide bar may run off it.

    Parameters
    ----------
    comparison
        The result of :func:`genonorm.evaluate.compare` or :func:`~genonorm.evaluate.compare_selectors`.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.simulate_confounded(80, 200, n_causal=3, effect=1.5, confounding=0.5)
    >>> result = gn.evaluate.compare(adata, methods=["raw", "uniform"], n_repeats=1)
    >>> ax = gn.pl.comparison(result)
    """
    if not isinstance(comparison, Comparison):
        raise ValueError(
            f"Expected the result of evaluate.compare or compare_selectors, not {type(comparison).__name__}."
        )
    summary = comparison.summary()
    summary["margin"] = summary["ci_high"] - summary["difference"]
    reference = short(comparison.scores["method"].iloc[0])
    draw = _by_size if "train_size" in summary.index.names else _by_method
    interval = f"Mean, with the 95% interval of the difference from {reference}"
    return draw(summary, comparison.scores, interval, ax)


def _span(aucs: pd.Series) -> tuple[float, float]:
    """From few splits an interval can be wider than AUC's whole range, and would squash the means."""
    margin = max(0.1 * (aucs.max() - aucs.min()), 0.01)
    return max(aucs.min() - margin, -0.01), min(aucs.max() + margin, 1.01)


def _by_method(summary: pd.DataFrame, scores: pd.DataFrame, interval: str, ax: Axes | None) -> Axes:
    places = np.arange(len(summary))
    ax = labelled_axes(ax, "Held-out AUC", "Method", (6.0, 1.8 + 0.3 * len(summary)))
    by_method = scores.groupby("method")["auc"]
    fanned = 0.5 * ((by_method.cumcount() + 0.5) / by_method.transform("size") - 0.5)
    rows = summary.index.get_indexer(scores["method"]) + fanned.to_numpy()
    (splits,) = ax.plot(scores["auc"].to_numpy(), rows, "o", color=GREY, markersize=3, markeredgewidth=0)
    ax.axvline(summary["auc"].iloc[0], **GUIDE)
    auc, margin = summary[["auc", "margin"]].to_numpy().T
    means = ax.errorbar(auc, places, xerr=margin, fmt="o", color=BLUE)
    name_ticks(ax.yaxis, places, summary.index)
    ax.set(xlim=_span(scores["auc"]), ylim=(len(summary) - 0.5, -0.5))
    legend_above(ax, {splits: "One split", means: interval})
    return ax


def _by_size(summary: pd.DataFrame, scores: pd.DataFrame, interval: str, ax: Axes | None) -> Axes:
    ax = labelled_axes(ax, "Training samples", "Held-out AUC", (6.0, 4.2))
    methods, sizes = summary.index.unique("method"), np.sort(summary.index.unique("train_size"))
    # Side by side, so that one method's bars do not hide another's.
    shifts = (np.arange(len(methods)) - (len(methods) - 1) / 2) * 0.15 * np.diff(sizes).min() / len(methods)
    names = {}
    for method, shift, color, marker in zip(methods, shifts, cycle(PALETTE), cycle("os^Dv"), strict=False):
        auc, margin = summary.loc[method].loc[sizes, ["auc", "margin"]].to_numpy().T
        bars = ax.errorbar(sizes + shift, auc, margin, color=color, marker=marker, ms=5, elinewidth=0.8)
        names[bars] = short(method)
    ax.set(xticks=sizes, ylim=_span(scores["auc"]))
    legend_above(ax, names, title=interval, ncols=2)
    return ax
