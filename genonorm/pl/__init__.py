"""Figures. Each draws on `ax`, or on a new figure, returns the Axes and leaves the data as they are."""

from ._comparison import comparison
from ._curves import kaplan_meier, roc, survival
from ._distributions import densities, rle, target
from ._expression import gene, heatmap
from ._fold_changes import ma, volcano
from ._forest import forest
from ._gene_tests import confounding, qq
from ._kinship import kinship
from ._pathways import pathway, pathways
from ._pca import pca
from ._selector import path, signals, stability

__all__ = [
    "comparison",
    "confounding",
    "densities",
    "forest",
    "gene",
    "heatmap",
    "kaplan_meier",
    "kinship",
    "ma",
    "path",
    "pathway",
    "pathways",
    "pca",
    "qq",
    "rle",
    "roc",
    "signals",
    "stability",
    "survival",
    "target",
    "volcano",
]
