"""Hidden factors that leave the signal in (after Wang, Zhao, Hastie and Owen 2017).

They are found in what the design leaves unexplained, so no response to the phenotype can create one. Only their
tie to the phenotype is estimated across genes, by a robust regression that sets responding genes aside.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..._support.parallel import spans
from ..blocks import Blocks
from ..lapack import Spectrum
from .least_squares import Fit, filled, sum_of_squares
from .model import Model
from .moderation import moderate

_MANY_SAMPLES = 700
_GENES_PER_FACTOR = 10
_HUBER, _HUBER_STEPS, _BISQUARE, _BISQUARE_STEPS = 1.345, 3, 4.685, 7
NORMAL_MAD = 0.6745
_LEAST_PRESENT = 0.8


@dataclass(frozen=True)
class Factors:
    values: np.ndarray  # samples by factors, each with a mean square of 1
    shares: np.ndarray  # of the standardised variance that the design leaves
    ties: np.ndarray  # factors by tested directions: the slopes a

    def along(self, directions: np.ndarray) -> "Factors":
        """With their ties to these combinations of the tested directions."""
        return replace(self, ties=self.ties @ directions)

    @property
    def label_share(self) -> float:
        """The share of the tested directions that the factors explain."""
        squares = np.linalg.eigvalsh(self.ties.T @ self.ties).clip(0)
        return float(np.mean(squares / (1 + squares)))

    @property
    def correlations(self) -> np.ndarray:
        """Of each factor with the tested direction; without a sign if there are several."""
        sizes = self.ties[:, 0] if self.ties.shape[1] == 1 else np.linalg.norm(self.ties, axis=1)
        return sizes / np.sqrt(1 + sizes**2)


def most_factors(df: int, genes: int) -> int:
    return min(df - 1, genes // _GENES_PER_FACTOR)


def find_factors(blocks: Blocks, model: Model, fit: Fit, count: int | None) -> Factors:
    """`fit` is that of `model`, without weights. `count` is estimated if it is None."""
    usable = ~np.isnan(fit.variance + fit.scores[0])
    usable &= fit.present >= min(_LEAST_PRESENT * len(blocks.rows), np.median(fit.present[usable]))
    blocks, d, q = replace(blocks, genes=blocks.genes[usable]), model.df, model.n_tested
    gaps = (fit.present < len(blocks.rows))[usable]
    variance, df = fit.variance[usable], fit.df[usable]
    sds = _sds(variance, df)
    eigenvalues, axes, total = _axes(blocks, model, sds, gaps, count)
    for is_second in (False, True):  # a third round changes no error rate
        if is_second and _is_large(blocks):
            eigenvalues, axes = _refined(blocks, model, sds, gaps, axes)
            total = float(np.mean(variance * df / sds**2))
        elif is_second:
            eigenvalues, axes, total = _axes(blocks, model, sds, gaps, count)
        if not (count := len(eigenvalues)):
            return Factors(np.empty((len(blocks.rows), 0)), np.empty(0), np.empty((0, q)))
        directions = model.whiten(np.hstack([model.tested_basis, axes]))
        scores, loadings = np.split(coordinates(blocks, model, directions, gaps), [q])
        left = np.maximum(df - count, 1)
        sds = _sds(np.maximum(variance * df - sum_of_squares(loadings), 0) / left, left)
    noise, loadings = (total - eigenvalues.sum()) / (d - len(eigenvalues)), loadings / sds
    ties = np.column_stack([_tie(loadings, row / sds, noise) for row in scores])
    values = model.color(axes + model.tested_basis @ ties.T)
    # The farthest sample is positive. The two of a pair are equally far, and then the comparison decides.
    signs = np.where(values.max(axis=0) + values.min(axis=0) + 1e-6 * ties[:, 0] < 0, -1.0, 1.0)
    values *= signs / np.sqrt(np.mean(values**2, axis=0))
    return Factors(values, eigenvalues / total, ties * signs[:, None])


def _sds(variance: np.ndarray, df: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(moderate(variance, df).variance, np.finfo(float).tiny))


def _axes(
    blocks: Blocks, model: Model, sds: np.ndarray, gaps: np.ndarray, count: int | None
) -> tuple[np.ndarray, np.ndarray, float]:
    """The standardised residuals' largest eigenvalues, their vectors over samples, and the sum of all."""
    residuals, standardized = None, partial(_standardized, model)
    if len(sds) < len(blocks.rows):
        residuals = _take_out(model, blocks.join(standardized, sds, gaps))
        gram = residuals.T @ residuals
    elif _is_large(blocks):  # single precision serves, since `_refined` follows
        gram = blocks.gram(lambda *part: model.split(standardized(*part))[1], sds, gaps, dtype=np.float32)
        gram = gram.astype(np.float32)
    else:  # the design is taken out of the product, which is cheaper than out of every gene
        gram = _take_out(model, _take_out(model, blocks.gram(standardized, sds, gaps)).T)
    total, d, p = float(np.trace(gram)), model.df, len(sds)
    spectrum = Spectrum(gram.T, overwrite=True)
    if count is None:  # those above the largest that noise gives
        count = min(d // 2, int(np.sum(spectrum.values > (1 + np.sqrt(d / p)) ** 2 * total / d)))
    noise_floor = 1e-6 if _is_large(blocks) else 1e-10
    count = min(count, most_factors(d, p), int(np.sum(spectrum.values > noise_floor * total)))
    eigenvalues, axes = spectrum.values[:count], spectrum.vectors(count)
    if residuals is not None:
        axes = residuals @ axes / np.sqrt(eigenvalues)
    return eigenvalues / p, axes, total / p


def _is_large(blocks: Blocks) -> bool:
    return _MANY_SAMPLES <= len(blocks.rows) <= len(blocks.genes)


def _refined(
    blocks: Blocks, model: Model, sds: np.ndarray, gaps: np.ndarray, axes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues and vectors for new sds, by one Nystrom step from the old ones, without a second Gram matrix."""
    axes = model.split(model.color(axes))[1]  # single precision has left a trace of the design
    whitened = model.whiten(axes)

    def times_gram(*part: np.ndarray) -> np.ndarray:
        values = _standardized(model, *part)
        return values @ (values.T @ whitened)

    product = _take_out(model, blocks.total(times_gram, sds, gaps))
    root = np.linalg.solve(np.linalg.cholesky(axes.T @ product), product.T).T
    vectors, sizes, _ = np.linalg.svd(root, full_matrices=False)
    return sizes**2 / len(sds), vectors


def _take_out(model: Model, values: np.ndarray) -> np.ndarray:
    """The residuals of each column, in its place."""
    for part in spans(values.shape[1], 32):
        values[:, part] = model.split(values[:, part])[1]
    return values


def _standardized(model: Model, block: np.ndarray, sds: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    block = filled(model, block, gaps)
    values = block - block[0] * model.has_intercept  # a large mean would cost the product its digits
    values *= 1 / sds
    return values


def coordinates(blocks: Blocks, model: Model, directions: np.ndarray, *gaps: np.ndarray) -> np.ndarray:
    """Of every gene along these columns, with its gaps filled."""
    return blocks.join(lambda *part: directions.T @ filled(model, *part), *gaps)


def _tie(loadings: np.ndarray, scores: np.ndarray, noise: float) -> np.ndarray:
    """The robust slope of scores on loadings, made up for the shrinking that noise in the loadings causes."""
    weights = np.ones(len(scores))
    for step in range(1 + _HUBER_STEPS + _BISQUARE_STEPS):
        weighted = loadings * np.sqrt(weights)
        covariance = weighted @ weighted.T / weights.sum()
        slope = np.linalg.solve(covariance, loadings @ (weights * scores) / weights.sum())
        sizes = np.abs(scores - slope @ loadings)
        sizes /= max(np.median(sizes) / NORMAL_MAD, np.finfo(float).eps)
        huber = step < _HUBER_STEPS
        weights = (
            _HUBER / np.maximum(sizes, _HUBER) if huber else np.maximum(1 - (sizes / _BISQUARE) ** 2, 0) ** 2
        )
    strengths, rotation = np.linalg.eigh(covariance)
    return rotation @ (rotation.T @ slope * strengths / np.maximum(strengths - noise, strengths / 2))
