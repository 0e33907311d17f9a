"""What to call a gene in a figure, and where to write it so that no two names collide."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import LineCollection
from matplotlib.text import Annotation, Text
from matplotlib.transforms import Bbox, IdentityTransform

from .._store.results.signals import gene_symbols
from ._style import DARK_GREY, LITERAL, WhenDrawn, short

_BACKING = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.5}
_LABEL: dict[str, Any] = {"va": "center", "fontsize": 8, "bbox": _BACKING, "in_layout": False} | LITERAL
# Offsets in points, nearest first: right and left of the point, then ever further above and below.
_OFFSETS = [
    (side * across, sign * up)
    for across, up in ((8, 0), (8, 11), (10, 22), (40, 5), (12, 33), (40, 22), (14, 44), (16, 55), (18, 66))
    for sign in (1, -1)
    for side in (1, -1)
]


def symbols(adata: AnnData, genes: Collection[str]) -> list[str]:
    """Each gene's symbol, or its name where it has none. A probe of several genes shows the first."""
    return [_first_of(symbol) for symbol in gene_symbols(adata, list(genes))]


def _first_of(symbol: str) -> str:
    first, *others = symbol.split("///")
    return f"{first.strip()} and {len(others)} more" if others and len(symbol) > 20 else symbol


def distinct_names(adata: AnnData, genes: Collection[str]) -> list[str]:
    """Each gene's symbol, with its name where several of these genes share the symbol."""
    plain = symbols(adata, genes)
    return [
        short(symbol if plain.count(symbol) == 1 else f"{symbol} ({name})", 32)
        for symbol, name in zip(plain, genes, strict=True)
    ]


def name_points(ax: Axes, x: np.ndarray, y: np.ndarray, names: Sequence[str]) -> None:
    """Give each name in turn the nearest free place inside the Axes, and leave out one that has none."""
    ax.autoscale_view()
    labels = [
        ax.annotate(short(name, 22), (left, up), _OFFSETS[0], textcoords="offset points", **_LABEL)
        for name, left, up in zip(names, x, y, strict=True)
    ]
    if labels:
        ax.add_artist(WhenDrawn(partial(_place, ax, labels), zorder=2.9))


def _place(ax: Axes, labels: list[Annotation], renderer: RendererBase) -> None:
    to_points = 72 / ax.figure.dpi
    frame = Bbox(ax.bbox.get_points() * to_points)
    points = ax.transData.transform([label.xy for label in labels]) * to_points
    taken = [Bbox([point - 3, point + 3]) for point in points]
    if (key := ax.get_legend()) is not None:
        taken.append(Bbox(key.get_window_extent(renderer).get_points() * to_points))
    leaders = []
    for label, (left, middle) in zip(labels, points, strict=True):
        label.set_visible(True)
        width, height = np.array(Text.get_window_extent(label, renderer).size) * to_points + 2
        label.set_visible(False)
        for across, up in _OFFSETS:
            start, side = (left + across, "left") if across > 0 else (left + across - width, "right")
            box = Bbox.from_bounds(start, middle + up - height / 2, width, height)
            if frame.contains(*box.min) and frame.contains(*box.max) and not box.count_overlaps(taken):
                taken.append(box)
                label.set(visible=True, position=(across, up), horizontalalignment=side)
                leaders.append(np.array([(left, middle), (left + across, middle + up)]) / to_points)
                break
    # One collection, since an arrow for each name takes longer than the rest of the figure.
    lines = LineCollection(leaders, colors=DARK_GREY, linewidths=0.5, transform=IdentityTransform())
    lines.set_figure(ax.figure)
    lines.draw(renderer)
