"""The posterior of the correlated probit by Gibbs sampling: slow, exact in the limit, and free of EP."""

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

INTERCEPT_VARIANCE = 100.0


def gibbs_pip(
    X: np.ndarray,
    y: np.ndarray,
    K: np.ndarray,
    prior: float,
    variances: np.ndarray,
    sweeps: int,
    chains: int = 50,
) -> tuple[np.ndarray, np.ndarray]:
    """Each gene's inclusion probability and its standard error, from chains that run side by side.

    y = sign(b + X w + u + N(0, I)) with u ~ N(0, K). A gene has an effect with the `prior` odds, which is then
    normal with one of the `variances`. Given the liabilities, b and u are integrated out.
    """
    rng, (n, p) = np.random.default_rng(0), X.shape
    values, vectors = np.linalg.eigh(np.eye(n) + K + INTERCEPT_VARIANCE)
    precision, shrink = (vectors / values) @ vectors.T, np.maximum(1 - 1 / values, 0)
    pulls = X.T @ precision
    gram = pulls @ X
    weights, shared, total = np.zeros((p, chains)), np.zeros((n, chains)), np.zeros((p, chains))
    burn_in = sweeps // 5
    for sweep in range(sweeps):
        means = y[:, None] * (X @ weights + shared)
        liabilities = y[:, None] * (means - ndtri_exp(log_ndtr(means) - rng.exponential(size=means.shape)))
        projected = pulls @ liabilities
        for j in range(p):
            weights[j] = 0
            pull, spread = projected[j] - gram[j] @ weights, (1 / (1 / variances + gram[j, j]))[:, None]
            factors = np.sqrt(spread / variances[:, None]) * np.exp(np.minimum(pull**2 * spread / 2, 600))
            odds = prior * np.cumsum(factors, axis=0) / len(variances)
            drawn = np.sum(rng.random(chains) * (1 + odds[-1]) > odds, axis=0)
            chosen = np.append(spread, 0)[drawn]
            weights[j] = chosen * pull + np.sqrt(chosen) * rng.normal(size=chains)
            total[j] += (sweep >= burn_in) * odds[-1] / (1 + odds[-1])
        rotated = shrink[:, None] * (vectors.T @ (liabilities - X @ weights))
        shared = vectors @ (rotated + np.sqrt(shrink)[:, None] * rng.normal(size=(n, chains)))
    total /= sweeps - burn_in
    return total.mean(axis=1), total.std(axis=1, ddof=1) / np.sqrt(chains)
