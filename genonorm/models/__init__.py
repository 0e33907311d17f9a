"""scikit-learn estimators on arrays or DataFrames, with samples in rows."""

from ._quantile import QuantileNormalizer
from ._rma import RMA

__all__ = ["RMA", "QuantileNormalizer"]
