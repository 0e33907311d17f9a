"""One gene across cohorts."""

from difflib import get_close_matches
from typing import Protocol, runtime_checkable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .._numerics.auc import Z95
from .._support.errors import InputError, NotFoundError
from .._support.levels import matching
from .._support.messages import examples
from ._style import BLUE, GUIDE, LITERAL, VERMILION, figure, labelled_axes, name_ticks, short


@runtime_checkable
class Combination(Protocol):
    @property
    def genes(self) -> pd.DataFrame: ...
    @property
    def cohorts(self) -> pd.DataFrame: ...
    @property
    def effect_name(self) -> str: ...
    @property
    def direction(self) -> str: ...


@figure
def forest(combined: Combination, gene: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw a gene's effect in each cohort that has it, and their pooled effect, with 95% intervals.

    Parameters
    ----------
    combined
        The result of :func:`genonorm.combine`.
    gene
        Its symbol, in any letter case; `None` takes the first of the table.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()[:, :2000]
    >>> runs = [gn.run(adata[start::2], "lineage", positive="T", tests_only=True) for start in (0, 1)]
    >>> gn.pl.forest(gn.combine(runs)).get_xlabel().splitlines()
    ["Hedges' g", 'Above 0: higher in T']
    """
    if not isinstance(combined, Combination):
        raise InputError(f"Expected the result of genonorm.combine, not {type(combined).__name__}.")
    genes = combined.genes
    if (symbol := genes.index[0] if gene is None else matching(str(gene), genes.index)) is None:
        close = get_close_matches(str(gene).upper(), genes.index, 3)
        raise NotFoundError(
            f"No gene {gene!r} was tested in two cohorts.",
            "Use its current symbol{close}.",
            close=f"; the nearest are {examples(close)}" if close else "",
        )
    row = genes.loc[symbol]
    names = [name for name in combined.cohorts.index if np.isfinite(row[f"effect_{name}"])]
    effects = row[[f"effect_{name}" for name in names]].to_numpy(float)
    errors = row[[f"se_{name}" for name in names]].to_numpy(float)
    count, effect = len(names), f"{combined.effect_name}\nAbove 0: {short(combined.direction, 50)}"
    ax = labelled_axes(ax, effect, "", (6.0, 1.8 + 0.3 * count))
    ax.axvline(0, **GUIDE)
    ax.hlines(range(count), lows := effects - Z95 * errors, highs := effects + Z95 * errors, color=BLUE)
    ax.scatter(effects, range(count), 10 + 60 * (errors.min(initial=np.inf) / errors) ** 2, BLUE, marker="s")
    corners = row[["ci_low", "effect", "ci_high", "effect"]].to_numpy(float)
    ax.fill(corners, count + np.array([0, 0.3, 0, -0.3]), color=VERMILION)
    name_ticks(ax.yaxis, range(count + 1), [*names, "Pooled"])
    intervals = [*zip(effects, lows, highs, strict=True), row[["effect", "ci_low", "ci_high"]]]
    for place, interval in enumerate(intervals):
        text = "{:+.2f} ({:.2f} to {:.2f})".format(*interval)
        ax.text(1.02, place, text, transform=ax.get_yaxis_transform(), va="center", fontsize="small")
    ax.set_ylim(count + 0.6, -0.6)
    spread = f", I\N{SUPERSCRIPT TWO} = {row['i2']:.0%}" if np.isfinite(row["i2"]) else ""
    ax.set_title(f"{row.name} (q = {row['qvalue']:.2g}{spread})", **LITERAL)
    return ax
