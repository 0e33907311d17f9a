"""Between z, p-values and q-values."""

import numpy as np
from scipy import special


def two_sided(z: np.ndarray) -> np.ndarray:
    return 2 * special.ndtr(-np.abs(z))


def signed_z(pvalues: np.ndarray, signs: np.ndarray) -> np.ndarray:
    return np.sign(signs) * -special.ndtri(np.maximum(pvalues, 1e-300) / 2)


def qvalues(pvalues: np.ndarray) -> np.ndarray:
    """Benjamini-Hochberg over the genes that were tested. The others stay NaN."""
    adjusted, tested = np.full(len(pvalues), np.nan), np.flatnonzero(~np.isnan(pvalues))
    order = tested[np.argsort(-pvalues[tested])]  # SciPy's takes three times as long, for each comparison
    adjusted[order] = np.minimum.accumulate(pvalues[order] * (len(order) / np.arange(len(order), 0, -1)))
    return adjusted
