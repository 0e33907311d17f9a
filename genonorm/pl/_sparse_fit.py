"""The sparse predictor: how its genes enter, and how reliably."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import LogLocator, NullFormatter

from .._store.records import read_record
from .._store.results.selectors import stored_predictor
from .._support.errors import NotFoundError
from ._gene_names import distinct_names, gene_table
from ._style import BLUE, GREY, GUIDE, PALETTE, figure, labelled_axes, legend_beside, say_empty, share_bars

_NAMED_PATHS = 6
_BARS = 20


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
    model = stored_predictor(read_record(adata, key, "tl.correlated_probit"), key)
    alphas, genes, weights = model.path_["alphas"], model.path_["genes"], model.path_["coefs"].T
    # Where the chosen penalty keeps few genes or none, those that enter next are named.
    order = np.lexsort((-np.abs(weights).sum(axis=1), -np.abs(model.coef_[genes])))
    named, others = order[:_NAMED_PATHS], order[_NAMED_PATHS:]
    names = distinct_names(_fitted_genes(gene_table(adata, key), model.feature_names_in_, genes[named]))

    ax = labelled_axes(
        ax, "Penalty, as a share of the largest (alpha)", "Weight of the standardised gene", (6.5, 4.0)
    )
    ax.set_xscale("log")
    curves = [np.column_stack([alphas, weights[gene]]) for gene in others]
    ax.add_collection(LineCollection(curves, colors=GREY, linewidths=0.7, rasterized=len(curves) > 200))
    lines = [
        ax.plot(alphas, weights[gene], color=color)[0] for gene, color in zip(named, PALETTE, strict=False)
    ]
    chosen = ax.axvline(model.alpha_, **GUIDE)
    ax.set_xlim(1.05, min(alphas.min(), 0.5) / 1.05)
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if alphas.min() > 0.005 else (1,)))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter(NullFormatter())
    if not genes.size:
        say_empty(ax, "No gene has a weight")
    names.append(f"Chosen, {np.count_nonzero(model.coef_):,} gene(s)")
    legend_beside(ax, [*lines, chosen], names)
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
    table = gene_table(adata, key)
    if "stability" not in table or table["stability"].isna().all():
        raise NotFoundError(
            f"{key!r} has no stability yet.", "Run tl.stability_selection(adata, key={key!r}) first.", key=key
        )
    best = table[table["stability"] > 0].sort_values("stability", ascending=False, kind="stable").head(_BARS)

    ax = labelled_axes(ax, "Share of half-samples that select the gene", "Gene", (5.5, 4.5))
    share_bars(ax, best["stability"].tolist(), distinct_names(best), color=BLUE)
    if best.empty:
        say_empty(ax, "No gene was selected")
    return ax


def _fitted_genes(table: pd.DataFrame, fitted: np.ndarray, positions: np.ndarray) -> pd.DataFrame:
    """The rows for these positions among the fitted genes, though var may since have been subset or sorted."""
    if np.array_equal(table.index, fitted):
        return table.iloc[positions]
    return table[~table.index.duplicated()].reindex(fitted[positions])
