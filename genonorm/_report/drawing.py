"""Figures as PNG images, drawn without a GUI backend."""

import base64
import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from .._support.errors import StaleResultError
from .._support.messages import warn

Draw = Callable[..., object]
Plan = Iterator[tuple[str, str, Draw]]  # title, caption and how to draw it


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    base64_png: str


def png(draw: Draw) -> bytes:
    """A raster image keeps its size however many genes are drawn."""
    figure, image = Figure(figsize=(5.6, 4.2), dpi=150, layout="constrained"), io.BytesIO()
    canvas = FigureCanvasAgg(figure)
    draw(ax=figure.add_subplot())
    canvas.print_png(image, pil_kwargs={"compress_level": 3})  # savefig would draw it twice
    return image.getvalue()


def pictures(plan: Iterable[tuple[str, str, Draw]], ready: Iterable[Picture] = ()) -> list[Picture]:
    drawn, by_title = [], {picture.title: picture for picture in ready}
    for title, caption, draw in plan:
        try:
            drawn.append(by_title.get(title) or Picture(title, caption, base64.b64encode(png(draw)).decode()))
        except StaleResultError:
            raise
        except ValueError as error:  # the analysis is worth more than one of its figures
            warn(f"The figure {title!r} could not be drawn: {error}")
    return drawn
