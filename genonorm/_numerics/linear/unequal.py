"""A check on the pooled variance, for a comparison that a few samples carry, or noisier ones.

With c the tested direction and h the leverages, a gene's robust variance is sum c^2 e^2 / (1 - h). Its ratio to the
pooled variance rests on few degrees of freedom (Bell and McCaffrey 2002), so it is shrunk towards that of all genes.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..blocks import Blocks
from ..centring import known_means
from .least_squares import Weights, filled
from .model import Model

# The weight of the typical ratio; the degrees of freedom that it adds; and the least share of it that a gene keeps.
_PRIOR_WEIGHT, _PRIOR_DF, _LEAST_SHARE = 10.0, 30.0, 0.88
_MOST_DF, _LARGE_SHARE = 1e6, 1 / 3
# Mean ratios: one that sets off the guard, and one that, in a glance at some genes, is reason to read them all.
_NOISIER, _MAYBE_NOISIER, _GLANCE = 1.2, 1.15, 1000
_SKEWED, _HIGH_LEVERAGE = 0.5, 3.0
_MUCH_NOISIER = 1.4
_NEGLIGIBLE = 1e-8


@dataclass(frozen=True)
class Guard:
    ratios: np.ndarray  # for each gene, its robust variance over its pooled one
    typical: float
    df: float

    @property
    def is_noisier(self) -> bool:
        return self.typical > _NOISIER


def guards(
    blocks: Blocks, model: Model, contrasts: Sequence[np.ndarray], weights: Weights | None
) -> list[Guard | None]:
    """For each contrast; `None` where the pooled variance serves."""
    left = 1 - _leverages(model)
    left[left < _NEGLIGIBLE] = 0
    directions = [model.tested_basis @ model.directions(each)[0] for each in contrasts]
    shares = np.array([np.mean(each**2, axis=1) for each in directions]) / np.where(left > 0, left, np.inf)
    behind = np.array([_degrees_of_freedom(model, left, row) for row in shares])
    uneven = (behind > 0) & (behind < model.df * (1 - _NEGLIGIBLE))
    lopsided = uneven & (behind < model.df / 2) & [not _is_balanced(each, left) for each in directions]

    def ratios(block: np.ndarray) -> np.ndarray:
        here = ~np.isnan(block)
        squares = model.split(filled(model, block, ~here.all(axis=0)))[1] ** 2
        squares *= here if weights is None else here * weights(block)
        with np.errstate(divide="ignore", invalid="ignore"):
            each = (shares @ squares) / (shares * left @ here) * (left @ here) / squares.sum(axis=0)
        return np.where(np.isfinite(each), each, np.nan)

    found: list[Guard | None] = [None] * len(contrasts)
    if not uneven.any():
        return found
    if not lopsided.any() and _typical(blocks.sample(_GLANCE).join(ratios)).max() < _MAYBE_NOISIER:
        return found
    own = blocks.join(ratios)
    for number, typical in enumerate(_typical(own)):
        if lopsided[number] or (uneven[number] and typical > _NOISIER):
            df = min(1 / (1 / behind[number] - 1 / model.df), _MOST_DF)
            # The more of it that one sample carries, the more the statistic has that sample's heavy tails.
            added = _PRIOR_DF * min(1.0, _LARGE_SHARE / np.sum(directions[number] ** 2, axis=1).max()) ** 1.5
            added /= max(1.0, typical / _MUCH_NOISIER) ** 2  # the pooled variance then rests on them too
            weight = df / (_PRIOR_WEIGHT + df)
            shrunk = typical + weight * np.nan_to_num(own[number] - typical)
            found[number] = Guard(np.maximum(shrunk, _LEAST_SHARE * typical), typical, added + df)
    return found


def _leverages(model: Model) -> np.ndarray:
    own = np.einsum("ij,ij->i", model.basis, model.basis)
    return own + 1 / model.clusters.sizes[model.clusters.codes] if model.clusters and model.paired else own


def _degrees_of_freedom(model: Model, left: np.ndarray, shares: np.ndarray) -> float:
    """tr(G)^2 / tr(G^2) for G = diag(shares) (I - H), without forming the hat matrix H."""
    if (whole := shares @ left) < _NEGLIGIBLE:
        return 0.0
    weighted = shares[:, None] * model.basis
    squares = shares**2 @ (2 * left - 1) + np.sum((model.basis.T @ weighted) ** 2)
    if model.clusters and model.paired:
        members, sizes = model.clusters.members, model.clusters.sizes
        squares += np.sum((members @ shares / sizes) ** 2) + 2 * np.sum((members @ weighted).T ** 2 / sizes)
    return float(whole**2 / squares)


def _is_balanced(directions: np.ndarray, left: np.ndarray) -> bool:
    """As two of several equal classes are, or a symmetric number: few samples carry it, but none stands out."""
    if directions.shape[1] > 1:
        return False
    c = directions[:, 0]
    is_symmetric = abs(np.sum(c**3)) < _SKEWED * np.sqrt(np.sum(c**4))
    return bool(is_symmetric and c**2 @ (1 - left) < _HIGH_LEVERAGE * np.mean(1 - left))


def _typical(ratios: np.ndarray) -> np.ndarray:
    return np.maximum(known_means(ratios.T), 1.0)
