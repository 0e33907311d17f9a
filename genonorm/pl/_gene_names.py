"""What to call a gene in a figure, and where to write it so that no two names collide."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from .._store.gene_tables import read_gene_table
from ._style import DARK_GREY, LITERAL, short

_FONT_POINTS = 8
# Offsets in points, nearest first: right and left of the point, then ever further above and below.
_OFFSETS = [
    (side * across, sign * up)
    for across, up in ((6, 0), (8, 10), (10, 20), (40, 5), (12, 30), (40, 20), (14, 40), (40, 35), (16, 50))
    for sign in (1, -1)
    for side in (1, -1)
]


def gene_table(adata: AnnData, key: str) -> pd.DataFrame:
    """A selector's gene table in the order of var, with the symbols."""
    table = read_gene_table(adata, key).frame.set_axis(adata.var_names)
    return table.assign(symbol=adata.var["symbol"].to_numpy(object) if "symbol" in adata.var else None)


def symbols(table: pd.DataFrame) -> list[str]:
    """Each gene's symbol, or its name where it has none."""
    return [
        str(name) if pd.isna(symbol) or not str(symbol).strip() else str(symbol)
        for name, symbol in table["symbol"].items()
    ]


def distinct_names(table: pd.DataFrame) -> list[str]:
    """Each gene's symbol, with its name where several of these genes share the symbol."""
    plain = symbols(table)
    return [
        short(symbol if plain.count(symbol) == 1 else f"{symbol} ({name})")
        for symbol, name in zip(plain, table.index, strict=True)
    ]


def name_points(ax: Axes, x: np.ndarray, y: np.ndarray, names: Sequence[str]) -> None:
    """Give each name in turn the nearest free place inside the Axes, and leave out one that has none."""
    ax.autoscale_view()
    to_points = 72 / ax.figure.dpi
    frame = Bbox(ax.bbox.get_points() * to_points)
    points = ax.transData.transform(np.column_stack([x, y])) * to_points
    taken = [Bbox([point - 3, point + 3]) for point in points]
    if (key := ax.get_legend()) is not None:
        taken.append(Bbox(key.get_window_extent().get_points() * to_points))

    for name, position, (left, middle) in zip(names, zip(x, y, strict=True), points, strict=True):
        text = short(name, 16)
        width, height = 0.7 * _FONT_POINTS * len(text), 1.2 * _FONT_POINTS
        for across, up in _OFFSETS:
            box = Bbox.from_bounds(
                left + across - width * (across < 0), middle + up - height / 2, width, height
            )
            if box.count_overlaps(taken) or not (frame.contains(*box.min) and frame.contains(*box.max)):
                continue
            taken.append(box)
            leader = {"arrowstyle": "-", "color": DARK_GREY, "linewidth": 0.5, "shrinkA": 0, "shrinkB": 2}
            ax.annotate(
                text,
                position,
                (across, up),
                textcoords="offset points",
                ha="left" if across > 0 else "right",
                va="center",
                fontsize=_FONT_POINTS,
                arrowprops=leader | {"relpos": (float(across < 0), 0.5)},
                bbox={"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.5},
                in_layout=False,
                **LITERAL,
            )
            break
