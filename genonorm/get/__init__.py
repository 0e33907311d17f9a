"""Reading results. Nothing here changes the data."""

from ._model import model
from ._top_genes import top_genes

__all__ = ["model", "top_genes"]
