"""Normalisation: each step reads one layer and writes another."""

from ._log2 import log2
from ._quantile import quantile_normalize
from ._rma import rma

__all__ = ["log2", "quantile_normalize", "rma"]
