"""Every gene's p-value: against chance, and against what a correction took away."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from scipy import special

from .._numerics.pvalues import qvalues
from .._store.results.gene_tables import BEYOND_FACTORS, BEYOND_KINSHIP, DIFFERS
from .._support.errors import InputError
from .._support.parameters import require_number
from ._gene_names import name_points, symbols
from ._style import BLUE, GREY, GUIDE, SKY, VERMILION, figure, labelled_axes, legend_above
from ._tables import Step, minus_log_p_of, read_step

LOG_P = "\N{MINUS SIGN}log\N{SUBSCRIPT ONE}\N{SUBSCRIPT ZERO} p"
_MOST_NAMED = 10
_CURVES = {DIFFERS: "Differs", BEYOND_FACTORS: "Beyond hidden factors", BEYOND_KINSHIP: "Corrected"}


@figure
def qq(adata: AnnData, key: str | None = None, *, step: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw the genes' p-values against those expected by chance, before and after the test's correction.

    A curve that leaves the diagonal from the start points to confounding, or to a phenotype that moves most
    genes. The legend gives the genomic inflation: the median p-value as a squared z, over its expected value.
    The band is the pointwise 95% range for independent genes; real genes are correlated, and stray further.

    Parameters
    ----------
    adata
        Data on which :func:`genonorm.tl.differential` or :func:`~genonorm.tl.correlated_probit` has been run.
    key
        The key of that result; `None` is ``"differential"``, or else the only one there is.
    step
        Draw only this step: ``"differs"``, ``"beyond_factors"`` or ``"beyond_kinship"``.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()
    >>> gn.tl.differential(adata)
    >>> ax = gn.pl.qq(adata)
    """
    curves = _curves(read_step(adata, key, step), step)
    count = max(map(len, curves.values()))
    ax = labelled_axes(ax, f"Expected {LOG_P}", f"Observed {LOG_P}", (5.0, 4.0))

    ranks = np.unique(np.geomspace(1, count, 200).round().astype(int))
    low, high = (-np.log10(special.betaincinv(ranks, count + 1 - ranks, level)) for level in (0.975, 0.025))
    ax.fill_between(-np.log10(ranks / (count + 1)), low, high, color=GREY, alpha=0.4, linewidth=0)
    ax.plot([0, np.log10(count + 1)], [0, np.log10(count + 1)], **GUIDE)
    names = {}
    for (name, observed), color, marker in zip(curves.items(), (BLUE, VERMILION), "^o", strict=False):
        expected = -np.log10(np.arange(1, len(observed) + 1) / (len(observed) + 1))
        points = dots(ax, expected, np.sort(observed)[::-1], color, 3, marker)
        z = special.ndtri_exp(-np.median(observed) * np.log(10) - np.log(2))
        names[points] = f"{name} (inflation {(z / special.ndtri(0.25)) ** 2:.2f})"
    ax.set(xlim=(0, None), ylim=(0, None))
    legend_above(ax, names, markerscale=1.6)
    return ax


def _curves(first: Step, only: str | None) -> dict[str, np.ndarray]:
    curves = {}
    for name in [only] if only else [name for name in first.table.steps if name in _CURVES]:
        step = first if name == first.name else Step(first.key, first.table, name)
        if step.columns.unadjusted is not None:
            z = step.values(step.columns.unadjusted)
            curves["Uncorrected"] = minus_log_p_of(z[~np.isnan(z)])
        curves[_CURVES.get(name, name)] = step.minus_log_p()
    return curves


@figure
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

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.simulate_confounded(80, 200, n_causal=3, effect=1.5, confounding=0.5)
    >>> gn.tl.correlated_probit(adata, n_genes=5)
    >>> ax = gn.pl.confounding(adata)
    """
    require_number("fdr", fdr, most=1, zero=True)
    step = read_step(adata, key, None)
    unadjusted = step.columns.unadjusted
    if unadjusted is None or "confounding" not in step.genes or step.genes["confounding"].isna().all():
        raise InputError(
            f"{key!r} was fitted without a kinship, so it has no measure of confounding.",
            "Run tl.correlated_probit with one.",
            run_remedy="",
        )
    x, y = step.values("confounding"), np.abs(step.values(unadjusted))
    listed = step.values(step.columns.qvalue) <= fdr
    dropped = (qvalues(2 * special.ndtr(-y)) <= fdr) & ~listed

    ax = labelled_axes(ax, "|Correlation| with a main axis of the kinship", "Uncorrected |z|")
    rest = ~(listed | dropped)
    dots(ax, x[rest], y[rest], GREY, 2.5)
    lost = dots(ax, x[dropped], y[dropped], SKY, 2.5)
    names = {dots(ax, x[listed], y[listed], VERMILION, 4.5, "D"): f"Listed at FDR {fdr:g} ({listed.sum():,})"}
    names[lost] = f"Listed only without correction ({dropped.sum():,})"
    ax.set(xlim=(0, 1), ylim=(0, 1.1 * np.nanmax(y) or 1.0))
    legend_above(ax, names, markerscale=1.3)
    name_best(ax, adata, step, x, y, listed)
    return ax


def dots(ax: Axes, x: np.ndarray, y: np.ndarray, color: str, size: float, marker: str = "o") -> Line2D:
    return ax.plot(x, y, marker, color=color, markersize=size, markeredgewidth=0, rasterized=len(x) > 500)[0]


def name_best(ax: Axes, adata: AnnData, step: Step, x: np.ndarray, y: np.ndarray, listed: np.ndarray) -> None:
    best = np.flatnonzero(listed & np.isfinite(x + y))[:_MOST_NAMED]
    name_points(ax, x[best], y[best], symbols(adata, step.genes.index[best]))
