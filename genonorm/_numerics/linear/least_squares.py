"""Each gene's least-squares fit: one product for complete genes, and its own equations given gaps or weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..._support.parallel import spans
from ..blocks import Blocks
from ..centring import known_means
from .model import Clusters, Model

Weights = Callable[[np.ndarray], np.ndarray]  # from a block of genes to the precision of each value

# A ridge lets the factorisation pass a column that a gene's gaps have made redundant; its pivot then shows it.
_RIDGE, _REDUNDANT = 1e-12, 1e-9
_ROUNDING, _FILLING_STEPS = 1e-24, 8
_CANCELLED = 1e-5  # a smaller share of the sum of squares has lost too many digits to the subtraction


@dataclass(frozen=True)
class Fit:
    """One entry for each gene. A gene that is constant, or lacks the samples to answer, has NaN `scores`."""

    mean: np.ndarray
    variance: np.ndarray  # NaN without degrees of freedom, and for a constant gene
    df: np.ndarray
    present: np.ndarray  # the number of values
    unscaled: np.ndarray  # the standard error of a contrast of one row, over the gene's sd
    # A row for each tested direction: under the null, independent with the gene's variance.
    scores: np.ndarray


def fit(blocks: Blocks, model: Model, weights: Weights | None = None) -> Fit:
    return fit_contrasts(blocks, model, [np.eye(model.n_tested)], weights)[0]


def fit_contrasts(
    blocks: Blocks, model: Model, contrasts: Sequence[np.ndarray], weights: Weights | None = None
) -> list[Fit]:
    """One pass over the genes for all contrasts, each being rows of weights for the tested coefficients."""
    directions, lengths = zip(*map(model.directions, contrasts), strict=True)
    rows = blocks.join(partial(_fit_block, model, directions, weights), room=room(model) if weights else 0)
    (mean, squares, df, present, explained), rows = rows[:5], rows[5:]
    constant = squares + explained <= _ROUNDING * present * mean**2
    variance = np.where((df > 0) & ~constant, squares / np.maximum(df, 1), np.nan)
    rows[:, constant] = np.nan
    parts = np.split(rows, np.cumsum([1 + len(contrast) for contrast in contrasts])[:-1])
    return [
        Fit(mean, variance, df, present, part[0] * length, part[1:])
        for part, length in zip(parts, lengths, strict=True)
    ]


def sum_of_squares(values: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", values, values)


def room(model: Model) -> int:
    """How many numbers one gene's equations take."""
    size = model.basis.shape[1] + 1
    return size * (size + (0 if model.clusters is None else len(model.clusters.sizes)))


def filled(model: Model, block: np.ndarray, gaps: np.ndarray | None = None) -> np.ndarray:
    """With each missing value filled by its gene's own fit. `gaps` marks the genes that have any, if that is known."""
    gaps = np.isnan(block.sum(axis=0)) if gaps is None else gaps
    if gaps.any():
        block, genes = block.copy(), block[:, gaps]
        genes = np.where(missing := np.isnan(genes), known_means(genes), genes)
        for _ in range(_FILLING_STEPS):
            genes -= missing * model.color(model.split(genes)[1])
        block[:, gaps] = genes
    return block


def _fit_block(
    model: Model, directions: Sequence[np.ndarray], weights: Weights | None, block: np.ndarray
) -> np.ndarray:
    if weights is not None:
        return _fit_each(model, directions, block, weights(block))
    whitened, ones = model.whiten(block), np.ones(block.shape[1])
    coordinates, whole = model.basis.T @ whitened, sum_of_squares(whitened)
    mean, squares = np.full(len(block), 1 / len(block)) @ block, whole - sum_of_squares(coordinates)
    if (close := squares < _CANCELLED * whole).any():
        squares[close] = sum_of_squares(model.split(block[:, close])[1])
    scores = coordinates[-model.n_tested :]
    answers = [row for each in directions for row in (ones, each.T @ scores)]
    out = np.vstack([mean, squares, model.df * ones, len(block) * ones, sum_of_squares(scores), *answers])
    gapped = np.flatnonzero(np.isnan(mean))
    for part in spans(len(gapped), max(1, 4 * block.size // room(model))):
        out[:, gapped[part]] = _fit_each(model, directions, block[:, gapped[part]], None)
    return out


def _fit_each(
    model: Model, directions: Sequence[np.ndarray], block: np.ndarray, weights: np.ndarray | None
) -> np.ndarray:
    equations = Equations(model, block, weights)
    factor, informative = equations.factor(model.clusters)
    tested = slice(-1 - model.n_tested, -1)
    scores, df = factor[:, -1, tested], equations.free - informative.sum(axis=1)
    out = [equations.mean, equations.squares(factor), df, equations.present, sum_of_squares(scores.T)]
    solved = _forward_solve(factor[:, tested, tested], np.hstack(directions))
    for own in np.split(solved, np.cumsum([each.shape[1] for each in directions])[:-1], axis=2):
        lengths = np.sqrt(np.einsum("gij,gij->gj", own, own))
        if own.shape[2] == model.n_tested > 1:  # every tested direction, for which any axes serve
            along = scores.T
        else:
            axes = own / lengths[:, None] if own.shape[2] == 1 else np.linalg.qr(own)[0]
            along = np.einsum("gi,gij->jg", scores, axes)
        estimable = (lengths**2 * equations.scale < 1 / _REDUNDANT).all(axis=1)
        answers = np.vstack([lengths[:, -1], along])
        out.append(np.where(estimable, answers, np.nan))
    return np.vstack(out)


def _forward_solve(triangles: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Row by row for all genes at once, since a LAPACK call for each gene costs more than its arithmetic."""
    solved = np.empty((len(triangles), *columns.shape))
    for i, row in enumerate(columns):
        known = np.einsum("gi,gij->gj", triangles[:, i, :i], solved[:, :i])
        solved[:, i] = (row - known) / triangles[:, i, i, None]
    return solved


def coefficients(blocks: Blocks, model: Model) -> np.ndarray:
    """A row for each tested column."""
    return np.linalg.solve(model.triangle, blocks.join(partial(_coordinates, model), room=room(model)))


def _coordinates(model: Model, block: np.ndarray) -> np.ndarray:
    q = model.n_tested
    out = model.tested_basis.T @ model.whiten(block)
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
        self.scale = np.where(self.present, weights.max(axis=0), 1.0)[:, None]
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
        diagonal[:, :-1] += _RIDGE * self.scale
        diagonal[:, -1] += self._ridge
        factor = np.linalg.cholesky(products)
        return factor, np.einsum("gii->gi", factor)[:, :-1] ** 2 > _REDUNDANT * self.scale

    def squares(self, factor: np.ndarray) -> np.ndarray:
        """The residual sum of squares."""
        return np.maximum(factor[:, -1, -1] ** 2 - self._ridge, 0.0)

    def _less(self, shares: np.ndarray) -> np.ndarray:
        return self.products - (self._sums * shares[:, None]) @ self._sums.mT
