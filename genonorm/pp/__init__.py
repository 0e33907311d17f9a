"""Normalisation: each step reads one layer and writes another."""

from ._apply import apply
from ._counts import filter_counts, log_cpm
from ._log2 import log2
from ._quantile import quantile_normalize
from ._remove_batch import remove_batch
from ._rma import rma
from ._set_label import set_label
from ._suquan import suquan

__all__ = [
    "apply",
    "filter_counts",
    "log2",
    "log_cpm",
    "quantile_normalize",
    "remove_batch",
    "rma",
    "set_label",
    "suquan",
]
