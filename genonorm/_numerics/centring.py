"""Centring genes that may have gaps. A missing value counts as its gene's mean."""

from typing import NamedTuple

import numpy as np


class Moments(NamedTuple):
    means: np.ndarray  # NaN for a gene without any value
    variances: np.ndarray  # over the values that are present
    counts: np.ndarray

    @property
    def varies(self) -> np.ndarray:
        """By more than the rounding of the mean."""
        return np.sqrt(self.variances) > 1e-12 * np.abs(self.means)


def centre(values: np.ndarray) -> Moments:
    """Centre each column in place."""
    sums, counts = values.sum(axis=0, dtype=np.float64), np.full(values.shape[1], len(values))
    if incomplete := np.isnan(sums).any():
        values[missing := np.isnan(values)] = 0
        sums, counts = values.sum(axis=0, dtype=np.float64), counts - missing.sum(axis=0)
    means = sums / np.maximum(counts, 1)
    values -= means.astype(values.dtype)
    if incomplete:
        values[missing] = 0
    variances = np.einsum("ij,ij->j", values, values) / np.maximum(counts, 1)
    return Moments(np.where(counts > 0, means, np.nan), variances, counts)


def known_means(values: np.ndarray) -> np.ndarray:
    """Of each column's values that are present, or 0 if it has none."""
    return np.nansum(values, axis=0) / np.maximum(np.count_nonzero(~np.isnan(values), axis=0), 1)
