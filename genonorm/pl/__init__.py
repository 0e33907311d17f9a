"""Figures. Each draws on `ax`, or on a new figure, returns the Axes and leaves the data as they are."""

from ._comparison import comparison
from ._distributions import densities, rle
from ._gene_tests import confounding, qq, volcano
from ._kinship import kinship
from ._signals import signals
from ._sparse_fit import path, stability
from ._target import target

__all__ = [
    "comparison",
    "confounding",
    "densities",
    "kinship",
    "path",
    "qq",
    "rle",
    "signals",
    "stability",
    "target",
    "volcano",
]
