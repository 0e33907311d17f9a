"""Every gene's score test, with and without the correction."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from scipy import special, stats

from .._store.layers import read_layer
from .._store.records import describe, read_record
from .._store.selectors import fitted_samples
from .._support.parameters import require_number
from ._gene_names import gene_table, name_points, symbols
from ._style import BLUE, GREY, GUIDE, SKY, VERMILION, labelled_axes, legend

_MOST_NAMED = 10
_LOG_P = "\N{MINUS SIGN}log\N{SUBSCRIPT ONE}\N{SUBSCRIPT ZERO} p"


def qq(adata: AnnData, key: str = "correlated_probit", *, ax: Axes | None = None) -> Axes:
    """Draw the genes' p-values against those expected by chance, with and without the kinship.

    A curve that leaves the diagonal from the start points to confounding, or to a phenotype that moves most
    genes. The legend gives the genomic inflation: the median squared z over its expected value. The band is
    the pointwise 95% range for independent genes; real genes are correlated, and stray further.

    Parameters
    ----------
    adata
        Data on which :func:`genonorm.tl.correlated_probit` has been run.
    key
        The key of that result.
    ax
        Where to draw; `None` makes a new figure.

    Returns
    -------
    The Axes.
    """
    table = _tested_genes(adata, key)
    count = len(table)
    expected = -np.log10(np.arange(1, count + 1) / (count + 1))
    ax = labelled_axes(ax, f"Expected {_LOG_P}", f"Observed {_LOG_P}", (5.0, 4.0))

    ranks = np.unique(np.geomspace(1, count, 200).round().astype(int))
    low, high = (-np.log10(special.betaincinv(ranks, count + 1 - ranks, level)) for level in (0.975, 0.025))
    ax.fill_between(expected[ranks - 1], low, high, color=GREY, alpha=0.4, linewidth=0)
    ax.plot([0, expected[0]], [0, expected[0]], **GUIDE)
    handles, names = [], []
    for column, name, color, marker in (
        ("z_unadjusted", "Uncorrected", BLUE, "^"),
        ("z", "Corrected", VERMILION, "o"),
    ):
        z = np.sort(table[column].abs().to_numpy())[::-1]
        handles.append(_dots(ax, expected, _minus_log_p(z), color, 3, marker))
        names.append(f"{name} (inflation {np.median(z**2) / stats.chi2.median(1):.2f})")
    ax.set(xlim=(0, None), ylim=(0, None))
    legend(ax, handles, names, "upper left", markerscale=1.6, handletextpad=0.2)
    return ax


def volcano(
    adata: AnnData, key: str = "correlated_probit", *, fdr: float = 0.1, ax: Axes | None = None
) -> Axes:
    """Draw each gene's corrected p-value against its difference between the classes, and name the best.

    The difference is the mean of the cases less that of the controls, on the layer and samples of the fit. For
    log2 values it is the log2 fold change. It is not corrected for the kinship, so a confounded gene lies far to
    one side but low.

    Parameters
    ----------
    adata
        Data on which :func:`genonorm.tl.correlated_probit` has been run, with its layer and samples.
    key
        The key of that result.
    fdr
        Mark the genes whose q-value is at most this.
    ax
        Where to draw; `None` makes a new figure.

    Returns
    -------
    The Axes.
    """
    require_number("fdr", fdr, most=1, zero=True)
    record = read_record(adata, key, "tl.correlated_probit")
    layer, rows = record.get("layer"), fitted_samples(adata, record, key)
    values = read_layer(adata, layer).values
    cases, controls = (_gene_means(values[rows[record["is_positive"] == side]]) for side in (True, False))
    table = _tested_genes(adata, key, difference=cases - controls)
    x, y = table["difference"].to_numpy(), _minus_log_p(table["z"].to_numpy())
    listed = (table["qvalue"] <= fdr).to_numpy()
    higher = table["z"].to_numpy() > 0

    ax = labelled_axes(
        ax, f"Mean difference in {describe(layer)}, cases \N{MINUS SIGN} controls", f"Corrected {_LOG_P}"
    )
    _dots(ax, x[~listed], y[~listed], GREY, 2.5)
    groups = (("Higher", listed & higher, VERMILION, "^"), ("Lower", listed & ~higher, BLUE, "v"))
    handles = [_dots(ax, x[genes], y[genes], color, 4.5, marker) for _, genes, color, marker in groups]
    reach = 1.15 * np.nanmax(np.abs(x), initial=0) or 1.0
    ax.set(xlim=(-reach, reach), ylim=(0, 1.25 * y.max() or 1.0))
    names = [f"{name} in cases, FDR {fdr:g} ({genes.sum():,})" for name, genes, _, _ in groups]
    legend(ax, handles, names, "upper left", handletextpad=0.2)
    _name_best(ax, table, x, y, listed)
    return ax


def confounding(
    adata: AnnData, key: str = "correlated_probit", *, fdr: float = 0.1, ax: Axes | None = None
) -> Axes:
    """Draw each gene's uncorrected score against how closely it follows the kinship, and name the best.

    Genes at the upper right owe their score to the structure of the samples, and drop out on correction.
    Genes at the upper left do not.

    Parameters
    ----------
    adata
        Data on which :func:`genonorm.tl.correlated_probit` has been run with a kinship.
    key
        The key of that result.
    fdr
        Mark the genes that are listed at this false discovery rate, with and without the correction.
    ax
        Where to draw; `None` makes a new figure.

    Returns
    -------
    The Axes.
    """
    require_number("fdr", fdr, most=1, zero=True)
    table = _tested_genes(adata, key)
    if table["confounding"].isna().all():
        raise ValueError(
            f"{key!r} was fitted without a kinship, so it has no measure of confounding. "
            "Run tl.correlated_probit with one."
        )
    x, y = table["confounding"].to_numpy(), table["z_unadjusted"].abs().to_numpy()
    listed = (table["qvalue"] <= fdr).to_numpy()
    dropped = (stats.false_discovery_control(2 * special.ndtr(-y)) <= fdr) & ~listed

    ax = labelled_axes(ax, "|Correlation| with a main axis of the kinship", "Uncorrected |z|")
    rest = ~(listed | dropped)
    _dots(ax, x[rest], y[rest], GREY, 2.5)
    handles = [
        _dots(ax, x[dropped], y[dropped], SKY, 2.5),
        _dots(ax, x[listed], y[listed], VERMILION, 4.5, "D"),
    ]
    ax.set(xlim=(0, 1), ylim=(0, 1.3 * y.max() or 1.0))
    names = [
        f"Listed only without correction ({dropped.sum():,})",
        f"Listed at FDR {fdr:g} ({listed.sum():,})",
    ]
    legend(ax, handles[::-1], names[::-1], "upper right", handletextpad=0.2, markerscale=1.3)
    _name_best(ax, table, x, y, listed)
    return ax


def _tested_genes(adata: AnnData, key: str, **columns: np.ndarray) -> pd.DataFrame:
    table = gene_table(adata, key).assign(**columns).dropna(subset=["z", "z_unadjusted"])
    if table.empty:
        raise ValueError(f"None of these genes was tested in {key!r}: all are constant or missing.")
    return table.sort_values("z", key=np.abs, ascending=False, kind="stable")


def _gene_means(values: np.ndarray) -> np.ndarray:
    totals, counts = np.nansum(values, axis=0, dtype=np.float64), np.sum(~np.isnan(values), axis=0)
    return np.asarray(totals / np.where(counts > 0, counts, np.nan))


def _minus_log_p(z: np.ndarray) -> np.ndarray:
    """From z, since the smallest p-values round to 0."""
    return -(np.log(2) + special.log_ndtr(-np.abs(z))) / np.log(10)


def _dots(ax: Axes, x: np.ndarray, y: np.ndarray, color: str, size: float, marker: str = "o") -> Line2D:
    return ax.plot(x, y, marker, color=color, markersize=size, markeredgewidth=0, rasterized=len(x) > 500)[0]


def _name_best(ax: Axes, table: pd.DataFrame, x: np.ndarray, y: np.ndarray, listed: np.ndarray) -> None:
    best = np.flatnonzero(listed & np.isfinite(x))[:_MOST_NAMED]
    name_points(ax, x[best], y[best], symbols(table.iloc[best]))
