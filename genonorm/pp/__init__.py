"""Normalisation: each step reads one layer and writes another."""

from ._apply import apply
from ._collapse import collapse
from ._counts import filter_counts, log_cpm
from ._log2 import log2
from ._merge_replicates import merge_replicates
from ._merge_studies import merge_studies
from ._quantile import quantile_normalize
from ._remove_batch import remove_batch
from ._rma import rma
from ._set_label import set_label
from ._set_scale import set_scale
from ._steady import steady_normalize
from ._suquan import suquan

__all__ = [
    "apply",
    "collapse",
    "filter_counts",
    "log2",
    "log_cpm",
    "merge_replicates",
    "merge_studies",
    "quantile_normalize",
    "remove_batch",
    "rma",
    "set_label",
    "set_scale",
    "steady_normalize",
    "suquan",
]
