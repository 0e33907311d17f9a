"""Both linear tests of every gene: given the design, and given hidden factors as well."""

from dataclasses import dataclass, replace

import numpy as np

from ..._support.errors import DesignError, InputError
from .blocks import Blocks
from .correlation import is_identified, pooled_correlation
from .counts import PrecisionWeights
from .factors import Factors, find_factors, most_factors
from .inflation import inflation
from .least_squares import Fit, Weights, fit
from .model import Clusters, Model
from .moderation import Moderated, moderate, statistics

_GENES_FOR_CORRELATION = 2000
# The few genes that vary far more than their like are missed by a fit to all; a firmer prior would list them.
_MOST_PRIOR_DF = 6.0


@dataclass(frozen=True)
class Outcome:
    model: Model
    fit: Fit
    moderated: Moderated
    statistic: np.ndarray
    pvalue: np.ndarray
    inflation: float = 1.0

    @property
    def correlation(self) -> float | None:
        return None if self.model.clusters is None else self.model.clusters.correlation


@dataclass(frozen=True)
class Analysis:
    weighted: bool
    plain: Outcome
    factors: Factors | None = None
    adjusted: Outcome | None = None


def analyze(
    blocks: Blocks,
    model: Model,
    *,
    groups: np.ndarray | None,
    libraries: np.ndarray | None,
    trend: bool,
    n_factors: int | None,
) -> Analysis:
    """With `groups`, `model` has no clusters. With `libraries`, the values are log CPM and get weights."""
    weights = None if libraries is None else PrecisionWeights.learn(blocks, model, libraries)
    first = _with_correlation(blocks, model, groups, weights)
    fitted = fit(blocks, first, weights)
    if not (usable := np.count_nonzero(~np.isnan(fitted.variance + fitted.scores[0]))):
        raise InputError(
            "No gene can be tested: each is constant over these samples, or has too many missing values.",
            "Check the layer and the samples.",
        )
    moderated = moderate(fitted.variance, fitted.df, [fitted.mean] if trend else [])
    plain = Outcome(first, fitted, moderated, *statistics(fitted, moderated))
    if n_factors == 0:
        return Analysis(weights is not None, plain)
    if n_factors is not None and n_factors > (most := most_factors(first.df, int(usable))):
        raise DesignError(
            f"{n_factors} hidden factors are too many: {first.df} residual degrees of freedom and {usable:,} "
            f"genes allow at most {most}.",
            "Lower {n_factors}, or leave it out to have it estimated.",
        )
    factors = find_factors(blocks, first, fitted if weights is None else fit(blocks, first), n_factors)
    before, after, second = fitted, fitted, first
    if factors.shares.size:
        some = replace(blocks, genes=blocks.genes[:: -(-len(blocks.genes) // _GENES_FOR_CORRELATION)])
        second = _with_correlation(some, model.given(factors.values), groups, weights)
        if groups is not None:
            before = fit(blocks, replace(model, clusters=second.clusters), weights)
        after = fit(blocks, second, weights)
    return Analysis(weights is not None, plain, factors, _adjusted(second, before, after))


def _adjusted(model: Model, before: Fit, after: Fit) -> Outcome:
    """A gene that the factors move much is noisier in other ways too, so its prior variance follows that."""
    moved = np.nan_to_num(before.variance * before.df - np.nan_to_num(after.variance) * after.df).clip(0)
    trends = [after.mean]
    if (typical := np.median(moved[~np.isnan(before.variance)])) > 0:
        trends.append(np.log(moved + typical / 10))
    moderated = moderate(after.variance, after.df, trends, _MOST_PRIOR_DF)
    variance = np.where(moderated.variance > 0, moderated.variance, np.nan)
    width = inflation(after.scores / np.sqrt(variance), moderated.df)
    return Outcome(model, after, moderated, *statistics(after, moderated, width), width)


def _with_correlation(
    blocks: Blocks, model: Model, groups: np.ndarray | None, weights: Weights | None
) -> Model:
    if groups is None or not is_identified(model, groups):
        return model
    return replace(model, clusters=Clusters(groups, pooled_correlation(blocks, model, groups, weights)))
