"""Reading back what a figure holds."""

import io

import numpy as np


def render(ax):
    ax.figure.savefig(io.BytesIO(), format="png", dpi=50)
    return ax


def legend_names(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def tick_names(axis):
    return [text.get_text() for text in axis.get_ticklabels()]


def dots(ax):
    """The points of each layer of markers, in the order drawn."""
    return [np.asarray(line.get_xydata()) for line in ax.lines if line.get_linestyle() == "None"]
