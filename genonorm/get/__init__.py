"""Reading results. Nothing here changes the data."""

from ._factors import factors
from ._model import model
from ._pathways import pathways
from ._signals import signals
from ._top_genes import comparisons, top_genes

__all__ = ["comparisons", "factors", "model", "pathways", "signals", "top_genes"]
