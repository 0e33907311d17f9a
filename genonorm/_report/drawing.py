"""Figures as PNG images, drawn without a GUI backend."""

import base64
import io
from collections.abc import Callable
from functools import partial
from typing import Any

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from .._support.errors import StaleResultError
from .._support.messages import warn
from ..pl._style import legend

Draw = Callable[..., object]

# About as wide as a phone, where 8-point labels then stay 10 pixels high.
_INCHES, _TALL_INCHES, _DPI = (3.9, 3.1), (3.9, 4.3), 170
_KEY_LETTERS, _MOST_NAMES = 54, 16  # that fit across it


def png(draw: Draw, *, tall: bool = False) -> bytes:
    """A raster image keeps its size however many genes are drawn."""
    figure, image = Figure(_TALL_INCHES if tall else _INCHES, _DPI, layout="constrained"), io.BytesIO()
    canvas = FigureCanvasAgg(figure)
    draw(ax=(ax := figure.add_subplot()))
    _move_key_above(ax)
    _make_room_for_names(ax)
    canvas.print_png(image, pil_kwargs={"compress_level": 1})  # savefig would draw it twice
    return image.getvalue()


def _move_key_above(ax: Any) -> None:
    """Beside so narrow a figure it would leave no room for the data. The figure grows by its height."""
    if (key := ax.get_legend()) is None:
        return
    figure, title = ax.figure, key.get_title().get_text()
    names = dict(zip(key.legend_handles, [text.get_text() for text in key.get_texts()], strict=True))
    longest = max((len(line) for name in names.values() for line in name.splitlines()), default=0)
    options = {"ncols": max(1, _KEY_LETTERS // (longest + 5)), "handlelength": 1.0, "columnspacing": 1.0}
    key.remove()
    legend(figure, names, loc="outside upper center", title=title, **options)
    figure.set_figheight(figure.get_figheight() + figure.legends[0].get_window_extent().height / _DPI)


def _make_room_for_names(ax: Any) -> None:
    """Of more upright sample names than can be read, only the flagged stay. The figure grows by their length."""
    names = [name for name in ax.get_xticklabels() if name.get_rotation() == 90]
    if len(names) > _MOST_NAMES:
        kept = [(name.get_position()[0], name.get_text()) for name in names if name.get_text().endswith(")")]
        ax.set_xticks([place for place, _ in kept], [text for _, text in kept], parse_math=False)
        names = ax.get_xticklabels()
    length = max((name.get_window_extent().height for name in names), default=0)
    ax.figure.set_figheight(ax.figure.get_figheight() + length / _DPI)


class Gallery(list[tuple[str, str, str]]):
    """Each figure's title, caption and image in base64."""

    def add(
        self, title: str, caption: str, draw: Draw, *data: Any, tall: bool = False, **options: Any
    ) -> None:
        try:
            image = png(partial(draw, *data, **options), tall=tall)
        except StaleResultError:
            raise
        except ValueError as error:  # the analysis is worth more than one of its figures
            warn(f"The figure {title!r} could not be drawn: {error}")
        else:
            self.append((title, caption, base64.b64encode(image).decode()))
