"""Effects in units that no platform changes, and their pooled size."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ..auc import Z95


def hedges_g(t: np.ndarray, size: float, df: float, n: int) -> tuple[np.ndarray, np.ndarray]:
    """The difference in standard deviations, and its variance. For two plain classes `size` is n1 n2 / n."""
    df = max(df, 2)  # below that, the difference has no mean
    unbiased = np.exp(special.gammaln(df / 2) - special.gammaln((df - 1) / 2)) / np.sqrt(df / 2)
    g = unbiased * t / np.sqrt(size)
    return g, 1 / size + g**2 / (2 * n)


def fishers_z(t: np.ndarray, df: float) -> tuple[np.ndarray, np.ndarray]:
    """Of the correlation given the covariates, and its variance."""
    return np.arcsinh(t / np.sqrt(df)), np.where(np.isnan(t), np.nan, 1 / max(df - 1, 1))


@dataclass(frozen=True)
class Pooled:
    effect: np.ndarray
    se: np.ndarray
    tau2: np.ndarray  # the variance of the true effect between cohorts
    i2: np.ndarray  # the share of the effects' spread that is due to that, from 0 to 1

    @property
    def ci_low(self) -> np.ndarray:
        return self.effect - Z95 * self.se

    @property
    def ci_high(self) -> np.ndarray:
        return self.effect + Z95 * self.se


def random_effects(effects: np.ndarray, variances: np.ndarray) -> Pooled:
    """DerSimonian and Laird (1986). A gene with fewer than two effects has none."""
    known = np.isfinite(effects) & (variances > 0)
    known &= known.sum(axis=0) > 1
    effects, variances = np.where(known, effects, 0), np.where(known, variances, np.inf)
    weights, df = 1 / variances, known.sum(axis=0) - 1
    with np.errstate(invalid="ignore", divide="ignore"):
        total = weights.sum(axis=0)
        q = (weights * (effects - (weights * effects).sum(axis=0) / total) ** 2).sum(axis=0)
        excess = np.maximum(q - df, 0)
        tau2 = excess / (total - (weights**2).sum(axis=0) / total)
        weights = 1 / (variances + tau2)
        total = weights.sum(axis=0)
        return Pooled((weights * effects).sum(axis=0) / total, total**-0.5, tau2, excess / (excess + df))
