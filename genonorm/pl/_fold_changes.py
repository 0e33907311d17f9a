"""Every gene's fold change, against its evidence and against its level."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from .._design.outcomes import TwoClasses
from .._store.results.gene_tables import BEYOND_FACTORS, BEYOND_KINSHIP, comparison_keys
from .._store.results.selectors import fitted_samples
from .._store.values.genes import is_control
from .._store.values.layers import read_layer
from .._support.errors import InputError
from .._support.parameters import require_number
from ._gene_tests import LOG_P, dots, name_best
from ._scales import in_log2, unsupervised_source, value_name
from ._style import BLUE, GREY, GUIDE, VERMILION, figure, labelled_axes, legend_above, short
from ._tables import Step, read_step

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
    effects, means = _changes(adata, step)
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
    up, down = listed & higher, listed & ~higher
    names = {dots(ax, x[up], y[up], VERMILION, size, "^"): f"Higher ({up.sum():,})"}
    names[dots(ax, x[down], y[down], BLUE, size, "v")] = f"Lower ({down.sum():,})"
    rule = f"{_LISTS.get(step.name, 'Listed')} at FDR {fdr:g}"
    rule += f", with |log2 fold change| of {least:g} or more" if least else ""
    legend_above(ax, names, title=rule, ncols=2, markerscale=5.5 / size)
    name_best(ax, adata, step, x, y, listed)
    return ax


def _changes(adata: AnnData, step: Step) -> tuple[pd.Series, pd.Series]:
    """Each gene's effect and its mean, named for an axis.

    A test without effects of its own gets the difference between its classes, in a layer that has not seen them.
    """
    columns, record, layer = step.columns, step.table.record, step.table.record.get("layer")
    if columns.effect is not None and columns.mean is not None:
        effects, means = step.values(columns.effect), step.values(columns.mean)
    elif "is_positive" in record:
        layer, rows = unsupervised_source(adata, layer), fitted_samples(adata, record, step.key)
        logs = np.asarray(in_log2(adata, layer, read_layer(adata, layer).values[rows]))
        values, is_case = pd.DataFrame(logs[:, step.genes["position"]], dtype=float), record["is_positive"]
        effects, means = values[is_case].mean() - values[~is_case].mean(), values.mean()
    else:
        keys = comparison_keys(adata, step.key)
        parts = ", ".join(f"{key!r} for {name}" for name, key in keys.items() if key != step.key)
        remedy = (
            "Pass {key} of one comparison: {parts}." if parts else "Use tl.differential, with one {contrast}."
        )
        raise InputError(f"The test in {step.key!r} gives a gene no one fold change.", remedy, parts=parts)
    scale, outcome = value_name(adata, layer), step.table.outcome
    is_plain = outcome.effect == "log2fc" and not scale.startswith("log2")
    effect = f"Difference in {scale}" if is_plain else outcome.effect_name
    if isinstance(outcome, TwoClasses):
        effect += "\n" + short(f"{outcome.column}: {outcome.positive} against {outcome.negative}", 44)
    elif outcome.is_fold_change:
        effect += "\n" + short(outcome.name, 44)
    return pd.Series(effects, name=effect), pd.Series(means, name=f"Mean {scale}")
