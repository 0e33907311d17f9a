"""RMA's background correction: an intensity is exponential signal plus normal noise."""

import math

import numpy as np
from scipy.fft import irfft, rfft

from ..._support.compilation import compiled

_GRID = 16_384
_SQUARED_LAGS = np.minimum(np.arange(_GRID), np.arange(_GRID, 0, -1)) ** 2.0
_NEGLIGIBLE = 9.0  # beyond this many sigmas, phi / Phi is below the rounding error of a
_FAR_TAIL = -30.0  # below this, Phi nears underflow and a series takes over


def correct_background(ordered: np.ndarray) -> np.ndarray:
    """The expected signal behind each of one array's intensities, which are float64 and sorted.

    The correction is increasing, so the result is sorted too, and the array's ranks do not change.
    """
    below_peak = ordered[: np.searchsorted(ordered, mode(ordered))]
    mu = mode(below_peak)
    noise = ordered[: np.searchsorted(ordered, mu)]
    excess = mode(ordered[np.searchsorted(ordered, mu, side="right") :]) - mu
    if len(noise) < 2 or excess <= 0:
        raise ValueError("too few distinct intensities")
    sigma = math.sqrt(2 * np.square(noise - mu).sum() / (len(noise) - 1))
    return _expected_signal(ordered, mu + sigma**2 / excess, sigma)


def mode(ordered: np.ndarray) -> float:
    """The peak of an Epanechnikov kernel density of sorted values, on the grids that Bioconductor uses."""
    m = len(ordered)
    if m < 2 or ordered[0] == ordered[-1]:
        raise ValueError("too few distinct intensities")
    deviation = float(ordered.std(ddof=1))
    spread = min(deviation, (_quantile(ordered, 0.75) - _quantile(ordered, 0.25)) / 1.34) or deviation
    h = 0.9 * spread * m**-0.2
    low, high = ordered[0] - 7 * h, ordered[-1] + 7 * h

    # The kernel is sampled at a step slightly shorter than the grid's, as Bioconductor's is.
    step = 2 * (high - low) / (2 * _GRID - 1)
    kernel = np.maximum(1 - _SQUARED_LAGS * (step**2 / (5 * h**2)), 0)
    # The margins of 7 h are wider than the kernel, so the circular convolution does not wrap.
    density = irfft(rfft(_bin_linearly(ordered, low, high)) * rfft(kernel))
    points = np.linspace(low + 4 * h, high - 4 * h, _GRID)
    return float(points[np.argmax(np.interp(points, np.linspace(low, high, _GRID), density))])


def _quantile(ordered: np.ndarray, share: float) -> float:
    below, fraction = divmod(share * (len(ordered) - 1), 1)
    return float((1 - fraction) * ordered[int(below)] + fraction * ordered[int(below) + 1])


@compiled
def _bin_linearly(ordered: np.ndarray, low: float, high: float) -> np.ndarray:
    """Share each value between the grid points on either side of it."""
    weights = np.zeros(_GRID)
    scale = (_GRID - 1) / (high - low)
    below, count, shares = 0, 0, 0.0
    for k in range(len(ordered) + 1):
        position = (ordered[k] - low) * scale if k < len(ordered) else _GRID
        if position >= below + 1:  # sorted values fill one interval at a time
            weights[below] += count - shares
            weights[below + 1] += shares
            below, count, shares = min(int(position), _GRID - 2), 0, 0.0
        count += 1
        shares += position - below
    return weights


@compiled
def _expected_signal(ordered: np.ndarray, shift: float, sigma: float) -> np.ndarray:
    """a + sigma phi(a / sigma) / Phi(a / sigma) with a = x - shift, once for each run of ties."""
    out = ordered - shift
    previous, signal = np.nan, np.nan
    for k in range(len(out)):
        a = out[k]
        if a != previous:
            z = a / sigma
            if z > _NEGLIGIBLE:
                break
            if z > _FAR_TAIL:
                ratio = math.sqrt(2 / math.pi) * math.exp(-z * z / 2) / math.erfc(-z / math.sqrt(2))
                signal = a + sigma * ratio
            else:
                signal = -sigma / z * (1 - 2 / z**2 + 10 / z**4 - 74 / z**6 + 706 / z**8)
            previous = a
        out[k] = signal
    return out
