"""scikit-learn estimators on arrays or DataFrames, with samples in rows."""

from ._probit import CorrelatedProbit, GPClassifier, LMMLasso, SparseProbit
from ._quantile import QuantileNormalizer
from ._rma import RMA
from ._signature import Signature
from ._suquan import Suquan

__all__ = [
    "RMA",
    "CorrelatedProbit",
    "GPClassifier",
    "LMMLasso",
    "QuantileNormalizer",
    "Signature",
    "SparseProbit",
    "Suquan",
]
