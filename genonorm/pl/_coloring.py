"""A colour for each sample from an obs column, and the key that explains it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba, to_rgba_array
from matplotlib.patches import Patch

from .._store.samples.labels import column
from .._store.samples.phenotypes import users_column
from .._support.levels import level_name
from ._style import BLUE, GREY, LITERAL, PALETTE, legend, name_ticks, short


@dataclass(frozen=True)
class Coloring:
    colors: np.ndarray  # RGBA, one row per sample
    values: np.ndarray  # the number or the level's code; NaN where it is missing
    title: str | None = None
    levels: list[str] = field(default_factory=list)
    scale: ScalarMappable | None = None  # for numbers, and for more levels than there are colours
    any_missing: bool = False

    @property
    def order(self) -> np.ndarray:
        return np.argsort(self.values, kind="stable")

    def add_key_beside(self, ax: Axes) -> None:
        """Outside the Axes, where it hides nothing."""
        self.add_key(ax, "upper left", bbox_to_anchor=(1, 1), alignment="left")

    def add_strip(self, ax: Axes, order: np.ndarray) -> None:
        """The colours above an image whose columns are the samples in this order."""
        strip = ax.inset_axes((0, 1.01, 1, 0.035), xticks=[], yticks=[])
        strip.imshow(self.colors[None, order], aspect="auto", interpolation="nearest")
        strip.set_axis_off()

    def key_columns(self) -> int:
        """How many entries fit side by side."""
        return int(np.clip(60 // (5 + min(max(map(len, self.levels), default=0), 24)), 1, 4))

    def add_key(self, ax: Axes, loc: str, *, bar: str = "right", **legend_options: Any) -> None:
        if self.title is None:
            return
        if self.scale is not None:
            colorbar = ax.figure.colorbar(self.scale, ax=ax, location=bar, shrink=0.8, aspect=30)
            colorbar.set_label(self.title, **LITERAL)
            if self.levels:
                upright = bar == "right"
                codes = np.unique(
                    np.linspace(0, len(self.levels) - 1, 12 if upright else 4).round().astype(int)
                )
                axis = colorbar.ax.yaxis if upright else colorbar.ax.xaxis
                name_ticks(axis, codes, [self.levels[code] for code in codes])
            return
        entries = list(zip(self.levels, PALETTE, strict=False))
        if self.any_missing:
            entries.append(("missing", GREY))
        patches = [Patch(color=color) for _, color in entries]
        options = {"title": self.title, "handlelength": 1.0, "columnspacing": 1.0} | legend_options
        legend(ax, patches, [short(name, 24) for name, _ in entries], loc, **options)


def color_samples(adata: AnnData, name: str | None, shown: np.ndarray | None = None) -> Coloring:
    """The key covers only the samples that are `shown`."""
    if name is None:
        return Coloring(np.tile(to_rgba(BLUE), (adata.n_obs, 1)), np.zeros(adata.n_obs))
    chosen = column(adata.obs, name)
    shown = np.ones(adata.n_obs, bool) if shown is None else shown
    values = np.full(adata.n_obs, np.nan)
    values[shown], levels = _numbers_or_codes(chosen[shown])
    known, scale = ~np.isnan(values), None
    colors = np.tile(to_rgba(GREY), (adata.n_obs, 1))
    if len(levels) > len(PALETTE) or (known.any() and not levels):
        scale = ScalarMappable(Normalize(values[known].min(), values[known].max()), "viridis")
        colors[known] = scale.to_rgba(values[known])
    else:
        colors[known] = to_rgba_array(PALETTE)[values[known].astype(int)]
    return Coloring(
        colors,
        values,
        short(users_column(adata, str(chosen.name))),
        levels,
        scale,
        bool((shown & ~known).any()),
    )


def or_label(adata: AnnData, name: str | None) -> str | None:
    """The column that was named, or else the data's label, if they have one."""
    usual = adata.uns.get("label")
    return usual if name is None and isinstance(usual, str) and usual in adata.obs else name


def _numbers_or_codes(values: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Numbers with only a few distinct values, such as batches, count as levels."""
    if pd.api.types.is_numeric_dtype(values) and values.nunique() > len(PALETTE):
        numbers = values.to_numpy(float, na_value=np.nan)
        return np.where(np.isfinite(numbers), numbers, np.nan), []
    codes, levels = pd.factorize(values, sort=True)
    return np.where(codes < 0, np.nan, codes), [level_name(level) for level in levels]
