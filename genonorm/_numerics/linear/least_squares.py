"""Each gene's least-squares fit: one product for complete genes, and its own equations given gaps or weights."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..._support.parallel import spans
from .blocks import Blocks
from .model import Clusters, Model

Weights = Callable[[np.ndarray], np.ndarray]  # from a block of genes to the precision of each value

# A ridge lets the factorisation pass a column that a gene's gaps have made redundant; its pivot then shows it.
_RIDGE, _REDUNDANT = 1e-12, 1e-9
_ROUNDING = 1e-24
_CANCELLED = 1e-5  # a smaller share of the sum of squares has lost too many digits to the subtraction


@dataclass(frozen=True)
class Fit:
    """One entry for each gene. A gene that is constant, or lacks the samples to answer, has NaN `scores`."""

    mean: np.ndarray
    variance: np.ndarray  # NaN without degrees of freedom, and for a constant gene
    df: np.ndarray
    unscaled: np.ndarray  # the last coefficient's standard error, over the gene's sd
    present: np.ndarray  # the number of values
    scores: (
        np.ndarray
    )  # a row for each tested direction: under the null, independent with the gene's variance

    @property
    def coefficient(self) -> np.ndarray:
        return self.scores[-1] * self.unscaled


def fit(blocks: Blocks, model: Model, weights: Weights | None = None) -> Fit:
    rows = blocks.join(partial(_fit_block, model, weights), room=room(model) if weights else 0)
    (mean, squares, df, unscaled, present), scores = rows[:5], rows[5:]
    constant = squares + np.nansum(scores**2, axis=0) <= _ROUNDING * present * mean**2
    variance = np.where((df > 0) & ~constant, squares / np.maximum(df, 1), np.nan)
    return Fit(mean, variance, df, unscaled, present, np.where(constant, np.nan, scores))


def sum_of_squares(values: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", values, values)


def room(model: Model) -> int:
    """How many numbers one gene's equations take."""
    size = model.basis.shape[1] + 1
    return size * (size + (0 if model.clusters is None else len(model.clusters.sizes)))


def _fit_block(model: Model, weights: Weights | None, block: np.ndarray) -> np.ndarray:
    if weights is not None:
        return _fit_each(model, block, weights(block))
    whitened = model.whiten(block)
    coordinates, whole = model.basis.T @ whitened, sum_of_squares(whitened)
    out = np.empty((5 + model.n_tested, block.shape[1]))
    out[0], out[1] = np.full(len(block), 1 / len(block)) @ block, whole - sum_of_squares(coordinates)
    if (close := out[1] < _CANCELLED * whole).any():
        out[1, close] = sum_of_squares(model.split(block[:, close])[1])
    out[2:5] = [[model.df], [1 / model.triangle[-1, -1]], [len(block)]]
    out[5:] = coordinates[-model.n_tested :]
    gapped = np.flatnonzero(np.isnan(out[0]))
    for part in spans(len(gapped), max(1, 4 * block.size // room(model))):
        out[:, gapped[part]] = _fit_each(model, block[:, gapped[part]], None)
    return out


def _fit_each(model: Model, block: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    equations = Equations(model, block, weights)
    factor, informative = equations.factor(model.clusters)
    q, df = model.n_tested, equations.free - informative.sum(axis=1)
    scores = np.where(informative[:, -q:].all(axis=1), factor[:, -1, -1 - q : -1].T, np.nan)
    unscaled = 1 / (factor[:, -2, -2] * model.triangle[-1, -1])
    return np.vstack([equations.mean, equations.squares(factor), df, unscaled, equations.present, scores])


def coefficients(blocks: Blocks, model: Model) -> np.ndarray:
    """A row for each tested column."""
    return np.linalg.solve(model.triangle, blocks.join(partial(_coordinates, model), room=room(model)))


def _coordinates(model: Model, block: np.ndarray) -> np.ndarray:
    q = model.n_tested
    out = model.basis[:, -q:].T @ model.whiten(block)
    if (gapped := np.isnan(out[0])).any():
        factor = Equations(model, block[:, gapped], None).factor(model.clusters)[0][:, -1 - q :, -1 - q : -1]
        out[:, gapped] = np.linalg.solve(factor[:, :q].mT, factor[:, q:].mT)[:, :, 0].T
    return out


class Equations:
    """For each gene, the weighted products of the model's columns and, last, of the gene itself."""

    def __init__(self, model: Model, block: np.ndarray, weights: np.ndarray | None) -> None:
        self.mean, self.present = block.mean(axis=0), np.full(block.shape[1], len(block))
        if weights is None or np.isnan(self.mean).any():
            here = ~np.isnan(block)
            self.present, weights = here.sum(axis=0), np.where(here, 1.0 if weights is None else weights, 0.0)
            block = np.where(here, block, 0.0)
            self.mean = block.sum(axis=0) / np.where(self.present, self.present, np.nan)
        values = block - np.nan_to_num(self.mean) if model.has_intercept else block
        columns, weighted = model.columns, weights * values
        size = columns.shape[1] + 1
        self.products = np.zeros((block.shape[1], size, size))  # only the lower triangle is read
        for i in range(size - 1):
            self.products[:, i, : i + 1] = weights.T @ (columns[:, : i + 1] * columns[:, i, None])
        self.products[:, -1, :-1] = weighted.T @ columns
        self.products[:, -1, -1] = np.einsum("ij,ij->j", weighted, values)
        self._scale = np.where(self.present, weights.max(axis=0), 1.0)[:, None]
        self._ridge = _RIDGE * self.products[:, -1, -1] + np.finfo(float).tiny
        self.free = self.present
        if model.clusters is not None:
            members, shares = model.clusters.members, weights if model.paired else np.sqrt(weights)
            self.totals = (members @ (weights if model.paired else 1.0 * (weights > 0))).T
            sums = [*(members * column @ shares for column in columns.T), members @ (shares * values)]
            self._sums = np.ascontiguousarray(np.transpose(sums, (2, 0, 1)))
            self.free = self.present - model.paired * np.count_nonzero(self.totals, axis=1)

    def factor(self, clusters: Clusters | None) -> tuple[np.ndarray, np.ndarray]:
        """Each gene's Cholesky factor, and which of the model's columns add to those before them."""
        if clusters is None:
            products = self.products.copy()
        elif (rho := clusters.correlation) is None:
            products = self._less(1 / np.where(self.totals > 0, self.totals, np.inf))
        else:
            products = self._less(rho / (1 - rho + rho * self.totals)) / (1 - rho)
        diagonal = np.einsum("gii->gi", products)
        diagonal[:, :-1] += _RIDGE * self._scale
        diagonal[:, -1] += self._ridge
        factor = np.linalg.cholesky(products)
        return factor, np.einsum("gii->gi", factor)[:, :-1] ** 2 > _REDUNDANT * self._scale

    def squares(self, factor: np.ndarray) -> np.ndarray:
        """The residual sum of squares."""
        return np.maximum(factor[:, -1, -1] ** 2 - self._ridge, 0.0)

    def _less(self, shares: np.ndarray) -> np.ndarray:
        return self.products - (self._sums * shares[:, None]) @ self._sums.mT
