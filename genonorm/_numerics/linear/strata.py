"""A check on the pooled correlation: each gene's own variance between individuals, and within them.

Some genes differ between individuals far more than most do. The pooled correlation misses that, so it would list
them in any comparison between individuals. As in a split-plot design, each stratum has its own residuals.
"""

from collections.abc import Sequence

import numpy as np

from ..blocks import Blocks
from .least_squares import Weights, filled, sum_of_squares
from .model import Model
from .moderation import moderate

_LEAST_DF = 0.5


def stratum_variances(
    blocks: Blocks, model: Model, contrasts: Sequence[np.ndarray], weights: Weights | None
) -> list[tuple[np.ndarray, np.ndarray] | None]:
    """For each contrast, the genes' variances along it and Satterthwaite's degrees of freedom."""
    if (clusters := model.clusters) is None or model.paired:
        return [None] * len(contrasts)

    def between(columns: np.ndarray) -> np.ndarray:
        """The part of each column's sum of squares that lies between the clusters."""
        return (1 / clusters.sizes) @ (clusters.members @ columns) ** 2

    def by_stratum(block: np.ndarray) -> np.ndarray:
        here = ~np.isnan(block)
        residuals = model.split(filled(model, block, ~here.all(axis=0)))[1]
        if weights is not None:
            residuals = model.split(model.color(residuals) * np.sqrt(weights(block)))[1]
        outer = between(residuals)
        return np.array([outer, sum_of_squares(residuals) - outer]) / np.maximum(here.mean(axis=0), 0.01)

    outer_df = len(clusters.sizes) - between(model.basis).sum()
    if min(dfs := (outer_df, model.df - outer_df)) < _LEAST_DF:
        return [None] * len(contrasts)
    squares = blocks.join(by_stratum)
    squares[:, ~(squares.sum(axis=0) > 0)] = np.nan
    strata = [moderate(row / df, np.full(len(row), df)) for row, df in zip(squares, dfs, strict=True)]
    variances, df = np.array([each.variance for each in strata]), np.array([each.df for each in strata])
    found: list[tuple[np.ndarray, np.ndarray] | None] = []
    for contrast in contrasts:
        share = between(model.tested_basis @ model.directions(contrast)[0]).mean()
        parts = np.array([[share], [1 - share]]) * variances
        found.append((parts.sum(axis=0), parts.sum(axis=0) ** 2 / np.sum(parts**2 / df, axis=0)))
    return found
