"""scikit-learn estimators on arrays or DataFrames, with samples in rows."""

from ._normalizers.quantile import QuantileNormalizer
from ._normalizers.rma import RMA
from ._normalizers.suquan import Suquan
from ._selector.estimators import CorrelatedProbit, GPClassifier, LMMLasso, SparseProbit
from ._signature.classifier import Signature
from ._signature.prognostic import PrognosticSignature

__all__ = [
    "RMA",
    "CorrelatedProbit",
    "GPClassifier",
    "LMMLasso",
    "PrognosticSignature",
    "QuantileNormalizer",
    "Signature",
    "SparseProbit",
    "Suquan",
]
