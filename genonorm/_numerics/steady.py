"""Each sample's distortion, fitted on the genes that vary least, which needs no label."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._support.parallel import row_spans, thread_each, thread_map
from .gram import column_blocks
from .quality.robust import row_quantiles

_FITTED_VALUES, _FITTED_GENES = 4_000_000, 2_000  # the most, unless that leaves fewer genes than this
_VALUES_PER_BLOCK = 200_000
_ROUNDS = 8
_MANY_SAMPLES = 500  # below, their Gram matrix costs less than the rounds' products
_PATTERNS, _PATTERN_WEIGHT = 4, 8
_FEWEST_GENES, _FEWEST_FOR_A_CURVE = 10, 200
_UNSUPPORTED = 0.002  # of the weight, at each end of the levels: there the curves are flat
_NEGLIGIBLE = 0.135  # of a typical gene's sd: RMA leaves about half as much between the arrays' means
_TMM_LEAVES, _TMM_LEAVES_AT_MOST = 0.17, 0.085  # between sound libraries: of a gene's sd, and in log2
_RMA_LEAVES = 0.03  # of the interquartile range: how much the quartiles of normalised arrays still vary
_USUAL_FLOOR = 0.9  # the quantile of the samples' floors, so that one failed sample does not set it for all


@dataclass(frozen=True)
class Correction:
    """What is taken from each sample, as a polynomial in the genes' levels."""

    coefficients: np.ndarray  # samples by powers
    basis: np.ndarray  # powers by genes
    floor: float | None = None  # a value that stands for "this or less"
    common_floor: float | None = None  # what takes its place, and that of lower values, in every sample

    def apply(self, values: Any) -> Any:
        if not isinstance(values, np.ndarray):
            return values.rechunk({1: -1}).map_blocks(self._lazily, meta=np.empty((0, 0), values.dtype))
        out = np.empty(values.shape, values.dtype)

        def fill(rows: slice) -> None:
            out[rows] = self._corrected(values[rows], rows)

        thread_each(fill, row_spans(values.shape, _VALUES_PER_BLOCK))
        return out

    def _lazily(self, block: np.ndarray, block_info: Any = None) -> np.ndarray:
        return self._corrected(block, slice(*block_info[0]["array-location"][0]))

    def _corrected(self, block: np.ndarray, rows: slice) -> np.ndarray:
        out: np.ndarray = block - (self.coefficients[rows] @ self.basis).astype(block.dtype)
        if self.floor is not None:
            out[(out < self.common_floor) | (block <= self.floor)] = self.common_floor
        return out


def fit_correction(
    values: Any, genes: np.ndarray, *, has_levels: bool, after_tmm: bool = False
) -> Correction | None:
    """None if the samples need none. `genes` masks those to use. Without levels, each sample gets only a shift."""
    n = len(values)
    floor = float(np.fmin.reduce(values, axis=None) if isinstance(values, np.ndarray) else np.nanmin(values))
    sums, blanks, at_floor = _column_sums(values, floor)
    levels, genes = sums / np.maximum(n - blanks, 1), genes & (blanks < n)
    is_floored = at_floor[genes].sum() > n * max(2, 0.005 * genes.sum())
    # A gene that sits at a floor looks steady, whatever has happened to the sample.
    usable = genes & ~(is_floored & (at_floor > n / 20))
    if n < 2 or usable.sum() < _FEWEST_GENES:
        return None
    usable &= blanks <= np.sort(blanks[usable])[:_FEWEST_FOR_A_CURVE][-1]
    chosen = np.flatnonzero(usable)[np.argsort(levels[usable], kind="stable")]
    chosen = np.sort(chosen[:: max(1, len(chosen) // max(_FITTED_GENES, _FITTED_VALUES // n))])
    some = np.asarray(np.take(values, chosen, axis=1), float)
    curves = _curves(some, levels, chosen, has_levels=has_levels and not after_tmm, after_tmm=after_tmm)
    if curves is None or not is_floored:
        return curves
    floors = floor - curves.coefficients @ curves.basis[:, chosen[levels[chosen].argmin()]]
    return replace(curves, floor=floor, common_floor=float(np.quantile(floors, _USUAL_FLOOR)))


def _column_sums(values: Any, floor: float) -> np.ndarray:
    """Of each gene's values, its blanks, and the samples in which it is at the floor."""

    def of(rows: slice) -> Any:
        block = values[rows]
        sums = np.nansum(block, axis=0, dtype=float)
        return np.stack([sums, np.isnan(block).sum(axis=0), (block == floor).sum(axis=0)])

    if not isinstance(values, np.ndarray):
        return np.asarray(of(slice(None)))
    return np.asarray(sum(thread_map(of, row_spans(values.shape, _VALUES_PER_BLOCK))))


def _curves(
    some: np.ndarray, levels: np.ndarray, chosen: np.ndarray, *, has_levels: bool, after_tmm: bool
) -> Correction | None:
    own = levels[chosen]
    excess = some - own
    shifts = np.nan_to_num(row_quantiles(excess, [0.5]))
    np.copyto(excess, shifts, where=np.isnan(excess))
    blocks = column_blocks(*excess.shape)
    variances = np.concatenate([(excess[:, genes] - shifts).var(axis=0) for genes in blocks])
    noise = np.sqrt(np.median(variances))
    # TMM makes the means agree even where many genes rise together, and then the others seem to fall.
    if not after_tmm and _agree(some, excess.mean(axis=1), noise, has_levels=has_levels):
        return None

    n_powers = 3 if has_levels and len(chosen) >= _FEWEST_FOR_A_CURVE else 1
    ends = np.quantile(own, (0.005, 0.995))
    excess -= excess.mean(axis=0)
    squares = np.einsum("ij,ij->j", excess, excess)
    patterns = _patterns(excess, variances)
    along, shared = patterns.T @ excess, np.zeros(len(chosen))
    for _ in range(_ROUNDS):
        weights = _weights(variances + _PATTERN_WEIGHT * shared)
        basis = _powers(levels, _supported(own, weights, ends), n_powers)
        used = basis[:, chosen]
        coefficients = excess @ (used * weights).T @ np.linalg.pinv((used * weights) @ used.T)
        # The residuals' variance, without forming them.
        explained = used * (2 * coefficients.T @ excess - coefficients.T @ coefficients @ used)
        variances = np.maximum(squares - explained.sum(axis=0), 0) / len(excess)
        shared = np.sum((along - patterns.T @ coefficients @ used) ** 2, axis=0) / len(excess)
    size = np.sqrt(np.mean(used * (coefficients.T @ coefficients @ used)) * n_powers / len(excess))
    least = _NEGLIGIBLE * noise
    if after_tmm:
        least = max(min(_TMM_LEAVES * noise, _TMM_LEAVES_AT_MOST), 5 * noise / np.sqrt(len(chosen)))
    return Correction(coefficients, basis) if size > least else None


def _agree(some: np.ndarray, means: np.ndarray, noise: float, *, has_levels: bool) -> bool:
    """Whether the samples' distributions are as close as a normalisation, or chance, leaves them."""
    if means.std() > noise * np.hypot(_NEGLIGIBLE, 1.5 / np.sqrt(some.shape[1])):
        return False
    quartiles = row_quantiles(some, [0.25, 0.5, 0.75]).T
    allowed = max(_RMA_LEAVES, 2 / np.sqrt(some.shape[1])) * np.nanmedian(quartiles[2] - quartiles[0])
    return bool(not has_levels or np.nanstd(quartiles, axis=1).mean() <= allowed)


def _patterns(excess: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """The main ways in which genes vary together, beyond each sample's shift, by subspace iteration.

    A response no larger than a gene's noise hardly shows in its variance, but does along these.
    """
    scaled = excess - excess.mean(axis=1, keepdims=True)
    scaled /= np.sqrt(variances + np.quantile(variances, 0.1) + 1e-12)
    patterns = scaled[:, np.argsort(-variances, kind="stable")[:_PATTERNS]]
    gram = scaled @ scaled.T if len(scaled) < _MANY_SAMPLES else None
    for _ in range(_ROUNDS):
        patterns = np.linalg.qr(scaled @ (patterns.T @ scaled).T if gram is None else gram @ patterns)[0]
    return patterns


def _weights(variances: np.ndarray) -> np.ndarray:
    least = max(float(np.quantile(variances, 0.1)), 1e-12)
    return (variances / least + 1) ** -3


def _supported(levels: np.ndarray, weights: np.ndarray, ends: np.ndarray) -> np.ndarray:
    order = levels.argsort()
    shares = np.cumsum(weights[order]) / weights.sum()
    return np.clip(np.interp([_UNSUPPORTED, 1 - _UNSUPPORTED], shares, levels[order]), *ends)


def _powers(levels: np.ndarray, ends: np.ndarray, count: int) -> np.ndarray:
    return np.interp(levels, ends, (-1, 1)) ** np.arange(count)[:, None]
