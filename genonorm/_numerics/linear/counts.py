"""Read counts: which genes are expressed, each library's scale, and the precision of each log count."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..._support.parallel import row_spans, thread_each, thread_map
from ..blocks import Blocks
from ..centring import known_means
from .least_squares import fit
from .model import Model

_LEAST_READS, _LEAST_TOTAL = 10, 15
_LARGE_GROUP, _SHARE_OF_LARGE_GROUP = 10, 0.7
_TRIM_RATIOS, _TRIM_LEVELS = 0.3, 0.05
_VALUES_PER_BLOCK, _VALUES_PER_CHUNK = 100_000, 4_000_000
_TABLE = 2**15


def by_sample(function: Callable[[np.ndarray], np.ndarray], counts: Any) -> np.ndarray:
    """`function` on blocks of whole samples, stacked."""
    if isinstance(counts, np.ndarray):
        parts = thread_map(lambda rows: function(counts[rows]), row_spans(counts.shape, _VALUES_PER_BLOCK))
        return np.concatenate(list(parts))
    import dask

    chunks = counts.rechunk((max(1, _VALUES_PER_CHUNK // counts.shape[1]), -1)).to_delayed().ravel()
    return np.concatenate(dask.compute(*(dask.delayed(function)(chunk) for chunk in chunks)))


def expressed(blocks: Blocks, libraries: np.ndarray, smallest_group: float) -> np.ndarray:
    """Ten reads, at the median depth, in about as many samples as the smallest group has (Chen et al. 2016)."""
    needed = min(smallest_group, _LARGE_GROUP + (smallest_group - _LARGE_GROUP) * _SHARE_OF_LARGE_GROUP)
    least = _LEAST_READS * (libraries / np.median(libraries))[:, None] * (1 - 1e-14)
    return blocks.join(
        lambda block: (
            (np.count_nonzero(block >= least, axis=0) >= needed - 1e-9) & (block.sum(axis=0) >= _LEAST_TOTAL)
        )
    )


def tmm(counts: Any, genes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's reads in `genes`, and its trimmed mean of M-values (Robinson and Oshlack 2010).

    Each of the genes must have a read, and each sample too.
    """
    libraries, quartiles = by_sample(partial(_summaries, genes), counts).T
    if np.median(shares := quartiles / libraries) > 0:
        chosen = np.abs(shares - shares.mean()).argmin()
    else:
        chosen = by_sample(lambda block: np.sqrt(block.take(genes, axis=1)).sum(axis=1), counts).argmax()
    reference = np.asarray(counts[chosen], float)[genes]
    logs = by_sample(
        lambda block: np.array([_trimmed_mean(row.take(genes), reference) for row in block]), counts
    )
    return libraries, np.exp2(logs - logs.mean())


def _summaries(genes: np.ndarray, block: np.ndarray) -> np.ndarray:
    block, (below, part) = block.take(genes, axis=1), divmod(0.75 * (len(genes) - 1), 1)
    block.partition(int(below))
    low = block[:, int(below)].astype(float)
    high = block[:, int(below) + 1 :].min(axis=1) if part else low
    return np.column_stack([block.sum(axis=1, dtype=float), low + part * (high - low)])


def _trimmed_mean(sample: np.ndarray, reference: np.ndarray) -> float:
    """Ratios and products of counts rank as M and A do, and tie exactly where those would but for rounding."""
    sample = sample.astype(float)
    size, reference_size = sample.sum(), reference.sum()
    if not (products := sample * reference).all():
        both = np.flatnonzero(products > 0)
        sample, reference, products = sample[both], reference[both], products[both]
    if not sample.size:
        return 0.0
    ratios = sample / reference
    kept = np.flatnonzero(_middle(ratios, _TRIM_RATIOS) & _middle(products, _TRIM_LEVELS))
    variances = (1 / sample[kept] - 1 / size) + (1 / reference[kept] - 1 / reference_size)
    if not kept.size or not variances.all():
        return 0.0
    return float(np.average(np.log2(ratios[kept] * (reference_size / size)), weights=1 / variances))


def _middle(values: np.ndarray, trim: float) -> np.ndarray:
    """Those whose rank lies inside the trimmed ends. Ties stay or go together, by their mean rank."""
    cut, last, parted = int(trim * len(values)), len(values) - 1, values.copy()
    parted.partition(cut)
    low = parted[cut]
    parted[cut:].partition(last - 2 * cut)
    high = parted[last - cut]
    return _inside(values > low, values >= low, cut) & _inside(values < high, values <= high, cut)


def _inside(without_ties: np.ndarray, with_ties: np.ndarray, cut: int) -> np.ndarray:
    mean_rank = len(with_ties) - (np.count_nonzero(with_ties) + np.count_nonzero(without_ties) + 1) / 2
    return with_ties if mean_rank >= cut else without_ties


def log_cpm(counts: Any, libraries: np.ndarray) -> Any:
    per_million = (1e6 / (libraries + 1)).astype(counts.dtype)[:, None]
    if not isinstance(counts, np.ndarray):
        return np.log2((counts + 0.5) * per_million)
    out = np.empty(counts.shape, counts.dtype)

    def fill(rows: slice) -> None:
        part = np.add(counts[rows], 0.5, out=out[rows])
        np.log2(np.multiply(part, per_million[rows], out=part), out=part)

    thread_each(fill, row_spans(out.shape, _VALUES_PER_BLOCK))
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
            places = np.where(np.isnan(places), known_means(block), places)
        places += self.offsets
        places *= 1 / self.step
        return self.table.take(places.astype(np.intp), mode="clip")
