"""Figures as PNG images, drawn without a GUI backend."""

import base64
import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from .._support.errors import StaleResultError
from .._support.messages import warn

Draw = Callable[..., object]
Plan = Iterator[tuple[str, str, Draw]]  # title, caption and how to draw it

# About as wide as a phone, where 8-point labels then stay 10 pixels high.
_INCHES, _TALL_INCHES, _DPI = (3.9, 3.5), (3.9, 4.9), 170


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    base64_png: str


def png(draw: Draw, *, tall: bool = False) -> bytes:
    """A raster image keeps its size however many genes are drawn."""
    from matplotlib.backends.backend_agg import (
        FigureCanvasAgg,  # slow to load, and a notebook's view needs none
    )
    from matplotlib.figure import Figure

    figure, image = Figure(_TALL_INCHES if tall else _INCHES, _DPI, layout="constrained"), io.BytesIO()
    canvas = FigureCanvasAgg(figure)
    draw(ax=figure.add_subplot())
    canvas.print_png(image, pil_kwargs={"compress_level": 1})  # savefig would draw it twice
    return image.getvalue()


def pictures(plan: Iterable[tuple[str, str, Draw]], *, tall: bool = False) -> list[Picture]:
    drawn = []
    for title, caption, draw in plan:
        try:
            drawn.append(Picture(title, caption, base64.b64encode(png(draw, tall=tall)).decode()))
        except StaleResultError:
            raise
        except ValueError as error:  # the analysis is worth more than one of its figures
            warn(f"The figure {title!r} could not be drawn: {error}")
    return drawn
