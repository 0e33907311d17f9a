"""scikit-learn estimators on arrays or DataFrames, with samples in rows."""

from ._quantile import QuantileNormalizer

__all__ = ["QuantileNormalizer"]
