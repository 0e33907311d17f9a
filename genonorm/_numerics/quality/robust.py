"""Medians and quantiles that skip missing values, and the one rule for standing out."""

import numpy as np

from ..._support.parallel import row_spans, thread_map

_SD_PER_MAD = 1.4826
_DEVIATIONS = 3.5  # Iglewicz and Hoaglin's rule


def row_quantiles(values: np.ndarray, levels: list[float], centre: np.ndarray | float = 0.0) -> np.ndarray:
    """`np.nanquantile` of each row less `centre`, but many times faster, and silent on an empty row."""

    def block(rows: slice) -> np.ndarray:
        ordered = np.subtract(values[rows], centre, order="C")
        ordered.sort(axis=1)
        positions = np.outer(np.maximum(np.sum(~np.isnan(ordered), axis=1) - 1, 0), levels)
        below, above = (
            np.take_along_axis(ordered, rounded(positions).astype(int), axis=1)
            for rounded in (np.floor, np.ceil)
        )
        return below + (positions % 1) * (above - below)

    return np.concatenate(list(thread_map(block, row_spans(values.shape, 1_000_000))))


def column_medians(values: np.ndarray) -> np.ndarray:
    return row_quantiles(values.T, [0.5])[:, 0].astype(values.dtype)


def typical(values: np.ndarray) -> float:
    """The median of those that are known, or NaN."""
    known = values[~np.isnan(values)]
    return float(np.median(known)) if known.size else np.nan


def stands_out(values: np.ndarray, margin: float) -> np.ndarray:
    """Those above the median by more than `margin`, and by far more than the values vary."""
    excess = values - typical(values)
    return (excess > margin) & (excess > _DEVIATIONS * _SD_PER_MAD * typical(np.abs(excess)))
