"""A check on the pooled correlation: each gene's own variance between individuals, and within them.

Some genes differ between individuals far more than most do, and often in one condition alone. The pooled correlation
misses that, so it would list them in any comparison between individuals. Such a comparison has one number from each
individual, and is judged by the spread of those. For the others, as in a split-plot design, each stratum has its own
residuals.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from ..blocks import Blocks
from .least_squares import Weights, filled, sum_of_squares
from .model import Clusters, Model
from .moderation import Moderated, moderate

_LEAST_DF = 0.5
_SLIGHT = 1e-3  # of the largest individual's part in a comparison: one with less hardly tells of its variance

Variances = tuple[np.ndarray, np.ndarray]  # for each gene, with their degrees of freedom


def stratum_variances(
    blocks: Blocks, model: Model, contrasts: Sequence[np.ndarray], weights: Weights | None
) -> list[Variances | None]:
    """For each contrast, the genes' variances along it."""
    if (clusters := model.clusters) is None or model.paired:
        return [None] * len(contrasts)
    between = len(clusters.sizes) - _between(clusters, model.basis).sum()
    if min(between, model.df - between) < _LEAST_DF:
        return [None] * len(contrasts)
    directions = [model.tested_basis @ model.directions(each)[0] for each in contrasts]
    own, paired = {}, replace(model, clusters=Clusters(clusters.codes))
    for number, contrast in enumerate(contrasts):
        is_between = len(contrast) == 1 and not paired.testing(contrast).estimable
        if is_between and (found := _by_individual(model, clusters, directions[number])):
            own[number] = found
    squares = blocks.join(partial(_squares, model, clusters, weights, [sums for sums, _ in own.values()]))
    squares[:, ~(squares[:2].sum(axis=0) > 0)] = np.nan
    dfs = [between, model.df - between, *(df for _, df in own.values())]
    shrunk = [moderate(row / df, np.full(len(row), df)) for row, df in zip(squares, dfs, strict=True)]
    variances = {number: (each.variance, each.df) for number, each in zip(own, shrunk[2:], strict=True)}
    # An individual's several differences may all be one, so an F test has only the individuals' degrees of freedom.
    few = moderate(squares[1] / dfs[1], np.full(squares.shape[1], min(dfs[:2])), most_df=shrunk[1].prior_df)
    for number, direction in enumerate(directions):
        within = shrunk[1] if direction.shape[1] == 1 else few
        variances.setdefault(number, _mixed(shrunk[0], within, _between(clusters, direction).mean()))
    return [variances[number] for number in range(len(contrasts))]


def _mixed(between: Moderated, within: Moderated, share: float) -> Variances:
    """With Satterthwaite's degrees of freedom."""
    first, second = share * between.variance, (1 - share) * within.variance
    return first + second, (first + second) ** 2 / (first**2 / between.df + second**2 / within.df)


def _by_individual(
    model: Model, clusters: Clusters, direction: np.ndarray
) -> tuple[sparse.csr_array, float] | None:
    """Rows that take residuals to each individual's part in a comparison, and the degrees of freedom of those.

    They are scaled so that the parts count alike, and their squares add up to that many times the variance.
    """
    sums = sparse.csr_array(clusters.members * direction[:, 0])
    fitted, whole = sums @ model.basis, clusters.members @ direction[:, 0] ** 2
    left = whole - sum_of_squares(fitted.T)  # each part's variance
    if left.max() < 1e-8:
        return None
    scales = 1 / np.maximum(left, _SLIGHT * left.max())
    # tr(G)^2 / tr(G^2) for the scaled parts' covariance G, without forming it.
    squares = scales**2 @ (whole * (2 * left - whole)) + np.sum((fitted.T * scales @ fitted) ** 2)
    df = float((scales @ left) ** 2 / squares)
    return sparse.csr_array(sums * np.sqrt(scales * df / (scales @ left))[:, None]), df


def _between(clusters: Clusters, columns: np.ndarray) -> np.ndarray:
    """The part of each column's sum of squares that lies between the clusters."""
    return (1 / clusters.sizes) @ (clusters.members @ columns) ** 2


def _squares(
    model: Model, clusters: Clusters, weights: Weights | None, sums: list[sparse.csr_array], block: np.ndarray
) -> np.ndarray:
    """A row between individuals, one within them, and one for each of `sums`."""
    here = ~np.isnan(block)
    residuals = model.split(filled(model, block, ~here.all(axis=0)))[1]
    if weights is not None:
        residuals = model.split(model.color(residuals) * np.sqrt(weights(block)))[1]
    between = _between(clusters, residuals)
    rows = [
        between,
        sum_of_squares(residuals) - between,
        *(sum_of_squares(each @ residuals) for each in sums),
    ]
    return np.array(rows) / np.maximum(here.mean(axis=0), 0.01)
