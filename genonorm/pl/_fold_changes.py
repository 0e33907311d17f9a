"""Every gene's fold change, against its evidence and against its level."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from .._store.results.gene_tables import BEYOND_FACTORS, BEYOND_KINSHIP
from .._store.values.genes import is_control
from .._support.parameters import require_number
from ._gene_tests import LOG_P, dots, name_best
from ._style import BLUE, GREY, GUIDE, VERMILION, figure, labelled_axes, legend_above
from ._tables import Step, changes, read_step

_LISTS = {BEYOND_FACTORS: "Beyond hidden factors", BEYOND_KINSHIP: "Beyond the kinship"}


@figure
def volcano(
    adata: AnnData,
    key: str | None = None,
    *,
    step: str | None = None,
    fdr: float = 0.1,
    min_log2fc: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each gene's p-value against its log2 fold change, and name the best.

    The correlated probit's table has no fold changes. They are then the mean of the cases less that of the
    controls, in the log2 values from before SUQUAN or a fixed target. They are not corrected for the kinship,
    so a confounded gene lies far to one side but low. For genotypes the difference is in copies of the allele.

    Parameters
    ----------
    adata
        Data on which :func:`genonorm.tl.differential` or :func:`~genonorm.tl.correlated_probit` has been run.
    key
        The key of that result; `None` is ``"differential"``, or else the only one there is.
    step
        ``"differs"``, ``"beyond_factors"`` or ``"beyond_kinship"``; `None` is the table's first. Without a
        key, it also chooses the table.
    fdr
        Mark the genes whose q-value is at most this.
    min_log2fc
        Mark only those whose log2 fold change is at least this large, up or down.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()
    >>> gn.tl.differential(adata)
    >>> ax = gn.pl.volcano(adata, step="beyond_factors")
    """
    chosen = read_step(adata, key, step, with_changes=True)
    return _draw(adata, chosen, fdr, min_log2fc, ax, against_mean=False)


@figure
def ma(
    adata: AnnData,
    key: str | None = None,
    *,
    step: str | None = None,
    fdr: float = 0.1,
    min_log2fc: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each gene's log2 fold change against its mean expression, and name the best.

    The cloud should be centred on 0 at every level. One that tilts or bends points to a poor normalisation.

    Parameters
    ----------
    adata
        Data on which :func:`genonorm.tl.differential` or :func:`~genonorm.tl.correlated_probit` has been run.
    key, step, fdr, min_log2fc
        As for :func:`genonorm.pl.volcano`.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()
    >>> gn.tl.differential(adata)
    >>> ax = gn.pl.ma(adata)
    """
    chosen = read_step(adata, key, step, with_changes=True)
    ax = _draw(adata, chosen, fdr, min_log2fc, ax, against_mean=True)
    ax.axhline(0, **GUIDE)
    return ax


def _both_ways(effects: pd.Series) -> tuple[float, float]:
    reach = 1.15 * np.nanmax(np.abs(effects), initial=0) or 1.0
    return -reach, reach


def _draw(
    adata: AnnData, step: Step, fdr: float, least: float | None, ax: Axes | None, *, against_mean: bool
) -> Axes:
    require_number("fdr", fdr, most=1, zero=True)
    require_number("min_log2fc", 0 if least is None else least, zero=True)
    effects, means = changes(adata, step)
    passes = (step.values(step.columns.qvalue) <= fdr) & ~is_control(adata)[step.genes["position"]]
    listed = np.asarray(passes & ~(effects.abs() < (least or 0)))
    if against_mean:
        ax, x, y = labelled_axes(ax, means.name, effects.name), means.to_numpy(), effects.to_numpy()
        ax.set_ylim(_both_ways(effects))
    else:
        ax, x, y = labelled_axes(ax, effects.name, LOG_P), effects.to_numpy(), step.minus_log_p()
        ax.set(xlim=_both_ways(effects), ylim=(0, 1.1 * y.max() or 1.0))

    dots(ax, x[~listed], y[~listed], GREY, 2.5)
    higher, size = step.values(step.columns.statistic) > 0, 4.5 if listed.sum() < 200 else 3.0
    groups = (("Higher", listed & higher, VERMILION, "^"), ("Lower", listed & ~higher, BLUE, "v"))
    handles = [dots(ax, x[genes], y[genes], color, size, marker) for _, genes, color, marker in groups]
    names = [f"{name} ({genes.sum():,})" for name, genes, _, _ in groups]
    rule = f"{_LISTS.get(step.name, 'Listed')} at FDR {fdr:g}"
    rule += f", with |log2 fold change| of {least:g} or more" if least else ""
    legend_above(ax, handles, names, title=rule, ncols=2, markerscale=5.5 / size)
    name_best(ax, adata, step, x, y, listed)
    return ax
