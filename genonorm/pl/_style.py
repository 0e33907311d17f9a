"""The look that the figures share."""

import re
import textwrap
from collections.abc import Callable, Iterable
from functools import partial
from inspect import cleandoc
from itertools import takewhile
from typing import Any, TypeVar

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.backend_bases import RendererBase
from matplotlib.legend import Legend
from matplotlib.text import Text
from matplotlib.ticker import AutoLocator, MaxNLocator
from matplotlib.transforms import Bbox, BboxBase

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
BLUE, VERMILION, SKY = "#0072B2", "#D55E00", "#56B4E9"
PALETTE = (BLUE, VERMILION, "#009E73", "#E69F00", "#CC79A7", SKY, "#000000", "#F0E442")
GREY, DARK_GREY = "#BBBBBB", "#555555"

GUIDE: dict[str, Any] = {"color": DARK_GREY, "linewidth": 0.8, "linestyle": "--"}
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}  # a user's name may hold "$" or "\"
BESIDE: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}  # a place for a key
_MOST_LINES = 5
_KEY: dict[str, Any] = {"frameon": False, "fontsize": "small", "title_fontsize": "small", "alignment": "left"}
_SHARED_DOC = """
ax
    Where to draw; `None` makes a new figure.

Returns
-------
The Axes.

Examples
"""

Draw = TypeVar("Draw", bound=Callable[..., Axes])


def figure(draw: Draw) -> Draw:
    """Complete a public figure's docstring with what all of them take last, and return."""
    draw.__doc__ = cleandoc(draw.__doc__ or "").replace("\n\nExamples\n", _SHARED_DOC, 1)
    return draw


def labelled_axes(ax: Axes | None, x: str, y: str, size: tuple[float, float] = (5.5, 4.0)) -> Axes:
    if ax is None:
        from matplotlib import pyplot  # it picks a backend and keeps its figures, so load it only if needed

        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    elif not isinstance(ax, Axes):
        raise ValueError(f"ax must be one matplotlib Axes or None, not {type(ax).__name__}.")
    ax.set_xlabel(x, **LITERAL)
    ax.set_ylabel(y, **LITERAL)
    ax.spines[["top", "right"]].set_visible(False)
    for axis in (ax.xaxis, ax.yaxis):
        if isinstance(ticks := axis.get_major_locator(), AutoLocator):
            ticks.set_params(nbins=5)  # ticks take most of the time that a figure needs
    return ax


def short(name: object, most: int = 28) -> str:
    """A name in lines of `most` characters. Cutting could change its meaning, so only a whole paragraph is cut."""
    lines = textwrap.wrap(" ".join(str(name).split()), most, break_on_hyphens=False)
    return "\n".join(lines[:_MOST_LINES]) + "…" * (len(lines) > _MOST_LINES)


def abridged(names: Iterable[object], most: int = 24) -> list[str]:
    """Each on one line. Long ones lose the words that all share, and then their middle if that keeps them apart."""
    texts = [" ".join(str(name).split()) for name in names]
    if len(set(texts)) > 1 and max(map(len, texts)) > most:
        start = _shared_words(texts)
        end = _shared_words([text[start:][::-1] for text in texts])
        texts = ["…" * bool(start) + text[start : len(text) - end] + "…" * bool(end) for text in texts]
    cut = [text if len(text) <= 2 * most else f"{text[: most - 1]}…{text[-most:]}" for text in texts]
    return cut if len(set(cut)) == len(set(texts)) else texts


def _shared_words(texts: list[str]) -> int:
    """The length of the whole words with which all start, if that is worth dropping and leaves some of each."""
    places = zip(*(text[:-1] for text in texts), strict=False)
    shared = "".join(letters[0] for letters in takewhile(lambda letters: len(set(letters)) == 1, places))
    length = len(re.sub(r"[^\W_]*$", "", shared))
    return length if length > 3 else 0


def name_ticks(axis: Axis, positions: Iterable[float], names: Iterable[object], **options: Any) -> None:
    options = {"fontsize": "small"} | LITERAL | options
    axis.set_ticks(list(positions), abridged(names), **options)
    axis.axes.add_artist(WhenDrawn(partial(_fit_ticks, axis), zorder=-1))


class WhenDrawn(Artist):
    """Calls a function as the figure is drawn, since only then is the size of the Axes known."""

    def __init__(self, call: Callable[[RendererBase], None], zorder: float) -> None:
        super().__init__()
        self.set(in_layout=False, zorder=zorder)
        self._call = call

    def draw(self, renderer: RendererBase) -> None:
        self._call(renderer)


def _fit_ticks(axis: Axis, _: RendererBase) -> None:
    """Shrink an axis's names until they do not touch."""
    if len(places := axis.get_majorticklocs()) < 2:
        return
    box = axis.axes.bbox
    points = (box.width if isinstance(axis, XAxis) else box.height) * 72 / axis.axes.figure.dpi
    gap = points * np.abs(np.diff(places)).min() / np.ptp(axis.get_view_interval())
    for tick in axis.get_major_ticks(len(places)):
        tick.label1.set_fontsize(min(float(tick.label1.get_fontsize()), 0.85 * gap))


def legend(ax: Axes, names: dict[Any, str], **options: Any) -> None:
    """`names` has that of each line or patch."""
    # They go in afterwards, because matplotlib may drop one that starts with an underscore.
    box = ax.legend(list(names), ["-"] * len(names), **_KEY | options)
    for text, name in zip(box.get_texts(), names.values(), strict=True):
        text.set(text=name, **LITERAL)
    box.get_title().set(**LITERAL)


def legend_above(ax: Axes, names: dict[Any, str], **options: Any) -> None:
    """A key that hides no point, nor a title that the user adds later."""
    legend(ax, names, loc="lower left", handletextpad=0.2, borderaxespad=0, **options)
    ax.get_legend().get_bbox_to_anchor = partial(_top_left, ax)  # type: ignore[method-assign, union-attr]


def _top_left(ax: Axes) -> BboxBase:
    if (anchor := Legend.get_bbox_to_anchor(ax.get_legend())) is not ax.bbox:  # type: ignore[arg-type]
        return anchor  # the user has moved it
    titles = [text for text in ax.get_children() if isinstance(text, Text) and text not in ax.texts]
    top = max([ax.bbox.y1, *(title.get_window_extent().y1 for title in titles if title.get_text())])
    return Bbox.from_bounds(ax.bbox.x0, top, 0, 0)


def diverging_image(ax: Axes, values: np.ndarray, limit: float, label: str, **options: Any) -> None:
    """Blue below 0 and red above, with grey for a missing value."""
    image = ax.imshow(values, colormaps["RdBu_r"].with_extremes(bad=GREY), vmin=-limit, vmax=limit, **options)
    ticks = MaxNLocator(4, symmetric=True)
    ax.figure.colorbar(image, ax=ax, label=label, ticks=ticks, extend="both", shrink=0.8, aspect=30)
