"""Normalisation: each step reads one layer and writes another."""

from ._apply import apply
from ._log2 import log2
from ._quantile import quantile_normalize
from ._rma import rma
from ._set_label import set_label
from ._suquan import suquan

__all__ = ["apply", "log2", "quantile_normalize", "rma", "set_label", "suquan"]
