"""A colour for each sample from an obs column, and the key that explains it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize, to_hex, to_rgba, to_rgba_array
from matplotlib.patches import Patch

from .._design.classes import in_natural_order
from .._store.records import find_record
from .._store.runs import DIFFERENTIAL, SELECTOR, SIGNATURE
from .._store.samples.labels import users_column
from .._support.columns import column
from .._support.levels import level_name, level_names
from ._style import BESIDE, BLUE, GREY, LITERAL, PALETTE, VERMILION, legend, name_ticks, short


@dataclass(frozen=True)
class Coloring:
    colors: np.ndarray  # RGBA, one row per sample
    values: np.ndarray  # the number or the level's code; NaN where it is missing
    title: str | None = None
    levels: dict[str, str] = field(default_factory=dict)  # each with its colour
    scale: ScalarMappable | None = None  # for numbers, and for more levels than there are colours
    blank: str = ""  # what the key calls the samples without a value, if there are any

    @property
    def order(self) -> np.ndarray:
        return np.argsort(self.values, kind="stable")

    def add_strip(self, ax: Axes, order: np.ndarray) -> None:
        """The colours above an image whose columns are the samples in this order, and their key above those."""
        if self.title is not None:
            strip = ax.inset_axes((0, 1.01, 1, 0.035), xticks=[], yticks=[])
            strip.imshow(self.colors[None, order], aspect="auto", interpolation="nearest")
            strip.set_axis_off()
            columns = int(np.clip(60 // (5 + min(max(map(len, self.levels), default=0), 24)), 1, 4))
            place = {"loc": "lower left", "bbox_to_anchor": (0, 1.05), "borderaxespad": 0}
            self.add_key(ax, "top", ncols=columns, **place)

    def add_key(self, ax: Axes, bar: str = "right", **legend_options: Any) -> None:
        """Outside the Axes, where it hides nothing."""
        if self.title is None:
            return
        if self.scale is not None:
            colorbar = ax.figure.colorbar(self.scale, ax=ax, location=bar, shrink=0.8, aspect=30)
            colorbar.set_label(self.title, **LITERAL)
            if self.levels:
                axis, most = (colorbar.ax.yaxis, 12) if bar == "right" else (colorbar.ax.xaxis, 4)
                codes = np.unique(np.linspace(0, len(self.levels) - 1, most).round().astype(int))
                name_ticks(axis, codes, np.array(list(self.levels))[codes])
            return
        entries = [*self.levels.items(), *([(self.blank, GREY)] if self.blank else [])]
        names = {Patch(color=color): short(name, 24) for name, color in entries}
        legend(ax, names, title=self.title, handlelength=1.0, columnspacing=1.0, **BESIDE | legend_options)


def class_colors(adata: AnnData, name: str) -> dict[str, str]:
    """Each class of an obs column with its colour in every figure: controls blue, cases vermilion, others in order."""
    source = users_column(adata, str(column(adata.obs, name).name))
    sides = _sides(adata, source)
    others = [level for level in in_natural_order(adata.obs[source]) if level not in sides]
    spare = [color for color in PALETTE if color not in sides.values()]
    if len(others) > len(spare):
        spare = list(map(to_hex, colormaps["viridis"](np.linspace(0, 1, len(others)))))
    colors = sides | dict(zip(others, spare, strict=False))
    levels = in_natural_order(column(adata.obs, name))
    return sides if set(levels) == set(sides) else {level: colors.get(level, BLUE) for level in levels}


def _sides(adata: AnnData, source: str) -> dict[str, str]:
    """The colours of the two classes that a test or the label compares in this column."""
    for key in (DIFFERENTIAL, SELECTOR, SIGNATURE):
        outcome = (find_record(adata, key) or {}).get("outcome", {})
        if outcome.get("column") == source and "positive" in outcome:
            return {outcome["negative"]: BLUE, outcome["positive"]: VERMILION}
    if (label := or_label(adata, None)) and users_column(adata, label) == source:
        levels, positive = in_natural_order(adata.obs[label]), level_name(adata.uns.get("positive"))
        if len(levels) == 2 and positive in levels:
            return {levels[levels[0] == positive]: BLUE, positive: VERMILION}
    return {}


def color_samples(adata: AnnData, name: str | None, shown: np.ndarray | None = None) -> Coloring:
    """The key covers only the samples that are `shown`. Numbers with few distinct values count as classes."""
    if name is None:
        return Coloring(np.tile(to_rgba(BLUE), (adata.n_obs, 1)), np.zeros(adata.n_obs))
    chosen, colors = column(adata.obs, name), np.tile(to_rgba(GREY), (adata.n_obs, 1))
    shown = np.ones(adata.n_obs, bool) if shown is None else shown
    name, names, key, scale = str(chosen.name), level_names(chosen), {}, None
    if pd.api.types.is_numeric_dtype(chosen) and chosen.nunique() > len(PALETTE):
        values = chosen.to_numpy(float, na_value=np.nan)
    else:
        key = {level: color for level, color in class_colors(adata, name).items() if level in names[shown]}
        values = pd.Series(names).map({level: code for code, level in enumerate(key)}).to_numpy(float)
    values = np.where(known := shown & np.isfinite(values), values, np.nan)
    if known.any() and not 0 < len(key) <= len(PALETTE):
        shades = ListedColormap(list(key.values())) if key else "viridis"
        scale = ScalarMappable(Normalize(values[known].min(), values[known].max()), shades)
    colors[known] = scale.to_rgba(values[known]) if scale else to_rgba_array([key[n] for n in names[known]])
    blank = "left out" if name == or_label(adata, None) else "missing"
    title = short(users_column(adata, name))
    return Coloring(colors, values, title, key, scale, blank if (shown & ~known).any() else "")


def or_label(adata: AnnData, name: str | None) -> str | None:
    """The column that was named, or else the data's label, if they have one."""
    usual = adata.uns.get("label")
    return usual if name is None and isinstance(usual, str) and usual in adata.obs else name
