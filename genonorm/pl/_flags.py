"""Naming the flagged samples in a figure."""

from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from .._store.results.quality import flagged, has_flags
from .._store.values.genes import is_genotypes
from .._store.values.layers import has_values, read_layer, stored_values
from .._support.matrix import is_lazy
from .._support.messages import held_warnings
from ..tl import _qc_checks as checks
from ._gene_names import name_points
from ._style import DARK_GREY, abridged, name_ticks

_MOST_NAMED, _ALL_NAMED = 12, 30
_NAME_LENGTH = 14
_MOST_CHECKED = 2_000
# The kinds of reason that show in a figure come first, since only some samples can be named.
_KINDS = ("failed", "scrambled", "off scale", "outlier", "poor array", "shallow", "duplicate", "wrong sex")
_GAP = 1 / 28  # of the axis, between two names


def flag_labels(adata: AnnData, layer: str | None, *, with_sex: bool = False) -> dict[int, str]:
    """The name and the kind of fault of the worst flagged samples, by position.

    A wrong sex leaves the values sound, so most figures have nothing to show of it.
    """
    if (table := adata.obs if has_flags(adata) else _checked(adata, layer)) is None:
        return {}
    kinds = {row: reason.partition(":")[0] for row, reason in flagged(table.reset_index(drop=True)).items()}
    kinds = {row: kind if kind in _KINDS else "flagged" for row, kind in kinds.items()}
    shown = [row for row, kind in kinds.items() if with_sex or kind != "wrong sex"]
    worst = sorted(shown, key=lambda row: ("flagged", *_KINDS).index(kinds[row]))[:_MOST_NAMED]
    names = abridged(adata.obs_names, _NAME_LENGTH) if worst else []
    return {row: f"{names[row]} ({kinds[row]})" for row in worst}


def _checked(adata: AnnData, layer: str | None) -> pd.DataFrame | None:
    """Before `tl.sample_qc` has run, its checks of the values alone, where they are quick."""
    if not has_values(adata, layer) or is_genotypes(adata):
        return None
    if is_lazy(stored_values(adata, layer)) or adata.n_obs > _MOST_CHECKED:
        return None
    with held_warnings():  # the figure has read this layer, and warned if it is stale
        panel = checks.read_panel(adata, read_layer(adata, layer), layer, np.empty(0, int))
    return checks.check_values(adata.obs_names, panel, np.zeros(adata.n_obs)).table()


def ring_and_name(
    ax: Axes, x: np.ndarray, y: np.ndarray, labels: dict[int, str], others: dict[int, str] | None = None
) -> None:
    """`x` and `y` hold every sample's place, or NaN. The `others` are named too, where room is left."""
    drawn = np.isfinite(x + y)
    if ringed := [row for row in labels if drawn[row]]:
        ax.plot(x[ringed], y[ringed], "o", color="black", fillstyle="none", markersize=9, markeredgewidth=0.7)
    rows = ringed + [row for row in others or {} if drawn[row] and row not in labels]
    name_points(ax, x[rows], y[rows], [((others or {}) | labels)[row] for row in rows])


def name_samples(
    ax: Axes, along: Literal["x", "y"], names: pd.Index, order: np.ndarray, labels: dict[int, str]
) -> None:
    """On an axis with the samples in this order, name all of a few samples, or the flagged among many."""
    axis, style = (ax.xaxis, {"rotation": 90}) if along == "x" else (ax.yaxis, {})
    if len(order) <= _ALL_NAMED:
        plain = abridged(names, _NAME_LENGTH)
        texts = [labels.get(row, plain[row]) for row in order]
        name_ticks(axis, range(len(order)), texts, fontsize=8, **style)
        return
    places = np.flatnonzero(np.isin(order, list(labels)))
    apart = _spread(places, _GAP * len(order), len(order) - 1)
    name_ticks(axis, apart, [labels[row] for row in order[places]], fontsize=8, **style)
    axis.set_tick_params(length=0, pad=12)
    if places.size:
        leaders = np.array(
            [[(place, 0), (place, -0.012), (at, -0.04)] for place, at in zip(places, apart, strict=True)]
        )
        transform = ax.get_xaxis_transform() if along == "x" else ax.get_yaxis_transform()
        lines = LineCollection(
            list(leaders if along == "x" else leaders[..., ::-1]), colors=DARK_GREY, linewidths=0.6
        )
        lines.set(transform=transform, clip_on=False, in_layout=False)
        ax.add_collection(lines, autolim=False)


def _spread(places: np.ndarray, gap: float, last: float) -> np.ndarray:
    """Sorted places, moved along until they are `gap` apart and none is beyond `last`."""
    steps = gap * np.arange(len(places))
    return np.asarray(np.minimum(np.maximum.accumulate(places - steps), last - steps[-1:]) + steps)
