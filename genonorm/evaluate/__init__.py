"""Cross-validated comparisons in which nothing is learned from the test samples."""

from ._across_studies import across_studies
from ._comparison import Comparison
from ._normalizers import compare
from ._selectors import compare_selectors
from ._validate import validate
from ._validation import Validation

__all__ = ["Comparison", "Validation", "across_studies", "compare", "compare_selectors", "validate"]
