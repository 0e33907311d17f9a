"""Cross-validated comparisons in which nothing is learned from the test samples."""

from ._comparison import Comparison
from ._normalizers import compare
from ._selectors import compare_selectors

__all__ = ["Comparison", "compare", "compare_selectors"]
