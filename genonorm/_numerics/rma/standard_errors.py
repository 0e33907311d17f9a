"""NUSE: how precisely a robust fit of probe and array effects gives each array's values (Bolstad, 2004)."""

import numpy as np

from ..._support.parallel import spans, thread_map
from ..ranks.ranking import with_half_ranks

_HUBER = 1.345
_MAD_PER_SD = 0.6745
_SWEEPS = 20
_SETS = 500  # the median over this many is within about 0.002 of that over a whole chip
_FEWEST_PROBES = 4
_VALUES_PER_TASK = 100_000


def median_nuse(probes: np.ndarray, sizes: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Each array's median normalised unscaled standard error, over probe sets spread evenly along the chip."""
    starts, usable = np.cumsum(sizes) - sizes, np.flatnonzero(sizes >= _FEWEST_PROBES)
    if not usable.size:
        return np.full(len(probes), np.nan)
    sets = usable[np.linspace(0, len(usable) - 1, min(_SETS, len(usable))).astype(int)]
    sets = sets[np.argsort(sizes[sets], kind="stable")]
    columns = np.concatenate([np.arange(starts[s], starts[s] + sizes[s]) for s in sets])
    values = normalized_probes(probes, columns, target)

    blocks, start = [], 0
    for size, count in zip(*np.unique(sizes[sets], return_counts=True), strict=True):
        alike = values[:, start : start + size * count].T.reshape(count, size, len(probes))
        blocks += [alike[part] for part in spans(count, max(1, _VALUES_PER_TASK // alike[0].size))]
        start += size * count
    errors = np.concatenate(list(thread_map(unscaled_errors, blocks)))
    return np.asarray(np.median(errors / np.median(errors, axis=1, keepdims=True), axis=0))


def normalized_probes(probes: np.ndarray, columns: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The log2 values that RMA summarises, for some of the probes."""
    table = np.log2(with_half_ranks(target)).astype(np.float32)

    def of_array(row: np.ndarray) -> np.ndarray:
        ordered, (wanted, places) = np.sort(row), np.unique(row[columns], return_inverse=True)
        doubled = np.searchsorted(ordered, wanted) + np.searchsorted(ordered, wanted, side="right") - 1
        return np.asarray(table[doubled][places])

    return np.array(list(thread_map(of_array, probes)))


def unscaled_errors(values: np.ndarray) -> np.ndarray:
    """Sets x arrays, from sets x probes x arrays: 1 / sqrt(sum of the weights) in Huber's fit of each set."""
    residuals = np.array(values, order="C")
    weights, count = np.ones_like(residuals), residuals[0].size
    for _ in range(_SWEEPS):
        residuals -= (np.einsum("spa,spa->sa", weights, residuals) / weights.sum(axis=1))[:, None]
        residuals -= (np.einsum("spa,spa->sp", weights, residuals) / weights.sum(axis=2))[..., None]
        sizes = np.abs(residuals)
        middle = np.sort(sizes.reshape(-1, count))[:, [(count - 1) // 2, count // 2]].mean(axis=1)
        bend = np.maximum(_HUBER / _MAD_PER_SD * middle, 1e-6)[:, None, None]
        weights = bend / np.maximum(sizes, bend)
    return np.asarray(1 / np.sqrt(weights.sum(axis=1, dtype=np.float64)))
