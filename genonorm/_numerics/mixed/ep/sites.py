"""Each label's Gaussian stand-in, its site, given the cavity: the rest of the model's view of that sample."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import erfcx, log_ndtr

_LEAST_PRECISION = 1e-10


@dataclass(frozen=True)
class Sites:
    precision: np.ndarray  # tau
    response: np.ndarray  # t = nu / tau
    slope: np.ndarray  # g, the log normaliser's derivative in the cavity mean


def probit_sites(y: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> Sites:
    spread = np.sqrt(1 + variance)
    z = y * mean / spread
    ratio = np.sqrt(2 / np.pi) / erfcx(-z / np.sqrt(2))
    # Far in the tail z + ratio is lost to cancellation.
    curvature = np.where(z < -500, 1 - 1 / np.maximum(z * z, 1), ratio * (z + ratio))
    slope = y * ratio / spread
    precision = np.maximum(curvature / (1 + variance * (1 - curvature)), _LEAST_PRECISION)
    return Sites(precision, mean + slope * (variance + 1 / precision), slope)


def site_terms(y: np.ndarray, cavity: Any, precision: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """The terms of log Z that belong to single sites, summed over the last axis."""
    mean, variance = cavity
    growth = 1 + precision * variance
    overlap = np.log(growth) + slope**2 * growth / precision
    return np.sum(log_ndtr(y * mean / np.sqrt(1 + variance)) + overlap / 2, axis=-1)
