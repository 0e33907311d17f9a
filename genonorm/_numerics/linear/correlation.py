"""One correlation between the repeated samples of a patient, pooled over genes (Smyth, Michaud and Scott 2005)."""

from dataclasses import replace

import numpy as np

from ..blocks import Blocks
from .least_squares import Equations, Weights, room
from .model import Clusters, Model

_GRID = 20
_NEAR, _FINE = np.arange(-2, 3), np.linspace(-2, 2, 201)  # a quartic through five points finds the minimum
_LIMIT_MARGIN, _TRIM = 0.01, 0.15


def pooled_correlation(blocks: Blocks, model: Model, groups: np.ndarray, weights: Weights | None) -> float:
    """The trimmed mean, on Fisher's scale, of the genes' REML estimates. `model` must have no clusters."""
    grouped, largest = replace(model, clusters=Clusters(groups, 0.0)), int(np.bincount(groups).max())
    limits = np.array([min(1 / (1 - largest) + _LIMIT_MARGIN, 0.0), 1 - _LIMIT_MARGIN])
    # The likelihood is smooth in the logarithm of the ratio of the variances between and within groups.
    low, high = np.log((1 + (largest - 1) * limits) / (1 - limits))
    grid = np.linspace(low, high, _GRID)
    trials = [Clusters(groups, rho) for rho in _correlation(grid, largest)]
    between = np.vander(_FINE, len(_NEAR)) @ np.linalg.inv(np.vander(_NEAR))

    def best_ratios(block: np.ndarray) -> np.ndarray:
        equations = Equations(grouped, block, None if weights is None else weights(block))
        deviances = np.array([_deviance(equations, clusters) for clusters in trials])
        nearest = np.clip(deviances.argmin(axis=0), 2, len(grid) - 3)
        around = np.take_along_axis(deviances, nearest + _NEAR[:, None], axis=0)
        best = grid[nearest] + _FINE[(around.T @ between.T).argmin(axis=1)] * (grid[1] - grid[0])
        return np.where(np.ptp(deviances, axis=0) > 1e-4, best, np.nan)

    best = blocks.join(best_ratios, room=room(grouped))
    estimates = np.sort(np.arctanh(_correlation(best[~np.isnan(best)], largest)))
    cut = int(_TRIM * len(estimates))
    return float(np.tanh(estimates[cut : len(estimates) - cut].mean())) if estimates.size else 0.0


def is_identified(model: Model, groups: np.ndarray) -> bool:
    """Whether what the design leaves varies both within groups and between them."""
    return 0 < within_df(model, groups) < model.df


def within_df(model: Model, groups: np.ndarray) -> int:
    return Model(np.hstack([model.nuisance, model.tested]), model.tested[:, :0], Clusters(groups)).df


def _correlation(log_ratio: np.ndarray, largest: int) -> np.ndarray:
    return np.expm1(log_ratio) / (np.exp(log_ratio) + largest - 1)


def _deviance(equations: Equations, clusters: Clusters) -> np.ndarray:
    """Minus twice the restricted log likelihood, at each gene's best variance. NaN for a constant gene."""
    rho, (factor, informative) = clusters.correlation or 0.0, equations.factor(clusters)
    pivots = np.where(informative, np.einsum("gii->gi", factor)[:, :-1], 1.0)
    df, squares = equations.present - informative.sum(axis=1), equations.squares(factor)
    volume = equations.present * np.log1p(-rho) + np.log1p(equations.totals * rho / (1 - rho)).sum(axis=1)
    squares = np.where((squares > 1e-20) & (df > 1), squares, np.nan)
    return df * np.log(squares) + volume + 2 * np.log(pivots).sum(axis=1)
