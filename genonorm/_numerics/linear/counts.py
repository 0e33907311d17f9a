"""Read counts: which genes are expressed, each library's scale, and the precision of each log count."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..._support.parallel import spans, thread_map
from .blocks import Blocks
from .least_squares import fit
from .model import Model

_LEAST_READS, _LEAST_TOTAL = 10, 15
_LARGE_GROUP, _SHARE_OF_LARGE_GROUP = 10, 0.7
_TRIM_RATIOS, _TRIM_LEVELS = 0.3, 0.05
_VALUES_PER_BLOCK, _VALUES_PER_CHUNK = 100_000, 4_000_000
_TABLE = 2**15


def by_sample(function: Callable[[np.ndarray], np.ndarray], counts: Any) -> np.ndarray:
    """`function` on blocks of whole samples, stacked."""
    n, p = counts.shape
    if isinstance(counts, np.ndarray):
        parts = thread_map(lambda rows: function(counts[rows]), spans(n, max(1, _VALUES_PER_BLOCK // p)))
        return np.concatenate(list(parts))
    import dask

    chunks = counts.rechunk((max(1, _VALUES_PER_CHUNK // p), -1)).to_delayed().ravel()
    return np.concatenate(dask.compute(*(dask.delayed(function)(chunk) for chunk in chunks)))


def expressed(blocks: Blocks, libraries: np.ndarray, smallest_group: float) -> np.ndarray:
    """Ten reads, at the median depth, in about as many samples as the smallest group has (Chen et al. 2016)."""
    needed = min(smallest_group, _LARGE_GROUP + (smallest_group - _LARGE_GROUP) * _SHARE_OF_LARGE_GROUP)
    least = _LEAST_READS * (libraries / np.median(libraries)) * (1 - 1e-14)
    return blocks.join(partial(_has_reads, least[:, None], needed - 1e-9))


def _has_reads(least: np.ndarray, needed: float, block: np.ndarray) -> np.ndarray:
    return (np.count_nonzero(block >= least, axis=0) >= needed) & (block.sum(axis=0) >= _LEAST_TOTAL)


def tmm(counts: Any, genes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's reads in `genes`, and its trimmed mean of M-values (Robinson and Oshlack 2010).

    Each of the genes must have a read, and each sample too.
    """
    libraries, quartiles, roots = by_sample(partial(_summaries, genes), counts).T
    shares = quartiles / libraries
    chosen = np.abs(shares - shares.mean()).argmin() if np.median(shares) > 0 else roots.argmax()
    reference = np.asarray(counts[chosen], float)[genes]
    logs = by_sample(partial(_trimmed_means, genes, reference), counts)
    return libraries, np.exp2(logs - logs.mean())


def _summaries(genes: np.ndarray, block: np.ndarray) -> np.ndarray:
    ordered = np.sort(block.take(genes, axis=1))
    below, part = divmod(0.75 * (len(genes) - 1), 1)
    around = ordered[:, int(below) : int(below) + 2].astype(float)
    quartile = around[:, 0] + part * (around[:, -1] - around[:, 0])
    return np.column_stack([ordered.sum(axis=1, dtype=float), quartile, np.sqrt(ordered).sum(axis=1)])


def _trimmed_means(genes: np.ndarray, reference: np.ndarray, block: np.ndarray) -> np.ndarray:
    return np.array([_trimmed_mean(row.take(genes).astype(float), reference) for row in block])


def _trimmed_mean(sample: np.ndarray, reference: np.ndarray) -> float:
    """Ratios and products of counts rank as M and A do, and tie exactly where those would but for rounding."""
    size, reference_size = sample.sum(), reference.sum()
    if not (both := sample * reference > 0).all():
        sample, reference = sample[both], reference[both]
    if not sample.size:
        return 0.0
    ratios = sample / reference
    kept = np.flatnonzero(_middle(ratios, _TRIM_RATIOS) & _middle(sample * reference, _TRIM_LEVELS))
    variances = 1 / sample[kept] - 1 / size + 1 / reference[kept] - 1 / reference_size
    if not kept.size or not variances.all():
        return 0.0
    return float(np.average(np.log2(ratios[kept] * (reference_size / size)), weights=1 / variances))


def _middle(values: np.ndarray, trim: float) -> np.ndarray:
    """Those whose rank lies inside the trimmed ends. Ties stay or go together, by their mean rank."""
    ordered, cut = np.sort(values), int(trim * len(values))
    ends = ordered[[cut, -1 - cut]]
    ranks = (np.searchsorted(ordered, ends, "left") + np.searchsorted(ordered, ends, "right") - 1) / 2
    above = values >= ends[0] if ranks[0] >= cut else values > ends[0]
    return above & (values <= ends[1] if ranks[1] <= len(values) - 1 - cut else values < ends[1])


def log_cpm(counts: Any, libraries: np.ndarray) -> Any:
    per_million = (1e6 / (libraries + 1)).astype(counts.dtype)[:, None]
    if not isinstance(counts, np.ndarray):
        return np.log2((counts + 0.5) * per_million)
    out = np.empty(counts.shape, counts.dtype)

    def fill(rows: slice) -> None:
        np.log2((counts[rows] + 0.5) * per_million[rows], out=out[rows])

    list(thread_map(fill, spans(len(out), max(1, _VALUES_PER_BLOCK // out.shape[1]))))
    return out


@dataclass(frozen=True)
class PrecisionWeights:
    """One over the variance that the trend across genes gives each fitted log count (Law et al. 2014)."""

    model: Model
    offsets: np.ndarray  # what takes each sample's log CPM to a log count, from the table's start
    step: float
    table: np.ndarray

    @classmethod
    def learn(cls, blocks: Blocks, model: Model, libraries: np.ndarray) -> "PrecisionWeights | None":
        """`None` where too few genes vary to show a trend."""
        from statsmodels.nonparametric.smoothers_lowess import lowess

        plain, offsets = fit(blocks, model), np.log2((libraries + 1) / 1e6)
        known = plain.variance > 0
        levels = plain.mean[known] + offsets.mean()
        if len(np.unique(levels)) < 10:
            return None
        roots = plain.variance[known] ** 0.25
        curve = lowess(roots, levels, frac=0.5, it=3, delta=0.01 * np.ptp(levels))
        grid, step = np.linspace(levels.min(), levels.max(), _TABLE, retstep=True)
        table = np.maximum(np.interp(grid, *curve.T), roots.min()) ** -4
        return cls(model, (offsets - grid[0] + step / 2)[:, None], float(step), table)

    def __call__(self, block: np.ndarray) -> np.ndarray:
        places = block - self.model.split(block)[1]
        if np.isnan(places[0]).any():
            means = np.nansum(block, axis=0) / np.maximum(np.count_nonzero(~np.isnan(block), axis=0), 1)
            places = np.where(np.isnan(places), means, places)
        places += self.offsets
        places *= 1 / self.step
        return self.table.take(places.astype(np.intp), mode="clip")
