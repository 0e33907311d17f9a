"""Making libraries equally deep where their depth follows the outcome.

Depth moves the ranks of faint genes, and no normalisation undoes that. Keeping each read with the same chance
gives exactly what a shallower run would have.
"""

import numpy as np


def thinned(log_cpm: np.ndarray, libraries: np.ndarray, seed: int) -> tuple[np.ndarray, float]:
    """The log2 CPM once reads are drawn down to the shallowest sample's, and about how many that leaves.

    Depth is the sum over all but the highest genes, since a shallow library biases its TMM factor.
    """
    out = np.rint(np.exp2(log_cpm) * ((libraries + 1) / 1e6).astype(log_cpm.dtype)[:, None] - 0.5).clip(0)
    totals, rng = np.nansum(out, axis=0), np.random.default_rng(seed)
    depths = np.maximum(np.nansum(out[:, totals <= np.quantile(totals, 0.95)], axis=1), 1)
    rates = np.minimum(
        1, max(depths.min(), np.quantile(depths, 0.1) / 2) / depths
    )  # a failed one sets no limit
    kept = rates * depths * np.median(libraries / depths)
    for counts, rate, left in zip(out, rates, kept, strict=True):
        present = ~np.isnan(counts)
        counts[present] = np.log2(
            (rng.binomial(counts[present].astype(np.int64), rate) + 0.5) / (left + 1) * 1e6
        )
    return out, float(np.median(kept))
