"""Whether a set's genes move more than the others do, given the noise that they share."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from ..linear.moderation import moderate

_MOST_PRIOR_DF = 6.0  # a few sets are far noisier than their like, and a firmer prior would list them
_SETS_FOR_A_PRIOR = 20
# Of the error rate. The test beyond the factors needs little: where it is the better one, it is so by far.
_SHARE_BEYOND_FACTORS = 0.2


@dataclass(frozen=True)
class SetTest:
    means: np.ndarray  # sets by tested directions: the mean z, less that of all genes
    pvalue: np.ndarray

    @property
    def score(self) -> np.ndarray:
        """Signed for one direction, and a length for several."""
        return self.means[:, 0] if self.means.shape[1] == 1 else np.linalg.norm(self.means, axis=1)


def normal_scores(pvalues: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Each gene's z along each direction, centred over genes. `directions` has signs, or columns of length 1."""
    pvalues, directions = np.maximum(pvalues, 1e-300), np.atleast_2d(directions)
    count = len(directions)
    sizes = -special.ndtri(pvalues / 2) if count == 1 else np.sqrt(special.chdtri(count, pvalues))
    z = np.nan_to_num(directions * sizes)
    return z - z.mean(axis=1, keepdims=True)


def compare_sets(
    members: sparse.csr_array, z: np.ndarray, noise: np.ndarray, df: float, collections: np.ndarray
) -> SetTest:
    """`noise` rests on `df` degrees of freedom, and is moderated among the sets of each collection.

    Real effects spread z too, which adds (var z - 1) / m to the variance of any m genes' mean.
    """
    sizes = members.sum(axis=1)
    noise, degrees = np.maximum(noise, 1e-12), np.full(len(noise), float(df))
    for collection in np.unique(collections):
        if np.count_nonzero(own := collections == collection) >= _SETS_FOR_A_PRIOR:
            noise[own], degrees[own] = _moderated(noise[own], degrees[own], sizes[own])
    means = members @ z.T / sizes[:, None]
    spreads, axes = np.linalg.eigh(z @ z.T / z.shape[1])
    total = noise[:, None] + np.maximum(spreads - 1, 0) / sizes[:, None]
    f = np.mean((means @ axes) ** 2 / total, axis=1)
    return SetTest(means, special.fdtrc(len(z), degrees / np.mean(noise[:, None] / total, axis=1) ** 2, f))


def _moderated(noise: np.ndarray, df: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    line = np.column_stack([np.ones(len(sizes)), np.log(sizes)])
    trend = np.exp(line @ np.linalg.lstsq(line, np.log(noise))[0])
    shrunk = moderate(noise / trend, df, most_df=_MOST_PRIOR_DF)
    return shrunk.variance * trend, shrunk.df


def either(plain: SetTest, beyond_factors: SetTest) -> tuple[SetTest, np.ndarray]:
    """The test that either shows a difference (weighted Bonferroni), and where it is the second that does."""
    first, second = plain.pvalue / (1 - _SHARE_BEYOND_FACTORS), beyond_factors.pvalue / _SHARE_BEYOND_FACTORS
    is_second = second < first
    means = np.where(is_second[:, None], beyond_factors.means, plain.means)
    return SetTest(means, np.minimum(first, second).clip(max=1)), is_second
