"""Making libraries equally deep where their depth follows the outcome.

Depth moves the ranks of faint genes, and no normalisation undoes that. Keeping each read with the same chance
gives exactly what a shallower run would have.
"""

import numpy as np

from .labels import Classes

_LEAST_TIE = 0.04  # of the concordance of depth, beyond a half
_LEAST_Z = 1.64


def follows_outcome(depths: np.ndarray, labels: Classes) -> bool:
    tie = labels.concordance(depths)
    return bool(abs(tie.value - 0.5) > max(_LEAST_TIE, _LEAST_Z * tie.se))


def common_depth(depths: np.ndarray) -> float:
    """The least, unless a few libraries are far below the rest."""
    return float(max(depths.min(), np.quantile(depths, 0.1) / 2))


def thinned(log_cpm: np.ndarray, depths: np.ndarray, seed: int) -> np.ndarray:
    """The log2 CPM of each sample after its reads are drawn down to the `common_depth`."""
    rng, out = np.random.default_rng(seed), np.empty(log_cpm.shape, log_cpm.dtype)
    for row, (depth, kept) in enumerate(zip(depths, np.minimum(depths, common_depth(depths)), strict=True)):
        counts = np.rint(np.exp2(log_cpm[row], dtype=np.float64) * (depth + 1) / 1e6 - 0.5).clip(0)
        drawn = rng.binomial(np.nan_to_num(counts).astype(np.int64), kept / depth)
        out[row] = np.where(np.isnan(counts), np.nan, np.log2((drawn + 0.5) / (kept + 1) * 1e6))
    return out
