"""Both linear tests of every gene, for each contrast: given the design, and given hidden factors as well."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..._support.errors import DesignError, InputError
from ..._support.parallel import thread_map
from ..blocks import Blocks
from .censoring import common_limit
from .correlation import is_identified, pooled_correlation, within_df
from .counts import PrecisionWeights
from .factors import Factors, find_factors, most_factors
from .inflation import inflation
from .least_squares import Fit, Weights, fit, fit_contrasts
from .model import Clusters, Model
from .moderation import LEAST_VARIANCE, Moderated, f_pvalue, moderate, t_pvalue
from .strata import stratum_variances
from .unequal import guards

_GENES_FOR_CORRELATION = 2000
# The few genes that vary far more than their like are missed by a fit to all; a firmer prior would list them.
_MOST_PRIOR_DF = 6.0


@dataclass(frozen=True)
class Test:
    """One entry for each gene. An F test has NaN for `effect` and `se`."""

    statistic: np.ndarray  # the moderated t or F
    pvalue: np.ndarray
    effect: np.ndarray
    se: np.ndarray  # this and `df` are those behind the p-value, which a guard may have made more cautious
    df: np.ndarray
    inflation: float
    is_guarded: bool
    is_noisier: bool = False  # the samples that carry it vary more than the rest


@dataclass(frozen=True)
class Tests:
    plain: Test
    adjusted: Test | None


@dataclass(frozen=True)
class Analysis:
    tests: list[Tests]  # for each contrast
    blocks: Blocks  # the values that were tested
    model: Model  # with the correlation of repeats
    fit: Fit
    prior_df: float
    is_weighted: bool
    limit: float | None  # values under it were taken as missing
    factors: Factors | None = None
    adjusted_model: Model | None = None


def analyze(
    blocks: Blocks,
    model: Model,
    contrasts: Sequence[np.ndarray] | None = None,
    *,
    groups: np.ndarray | None = None,
    libraries: np.ndarray | None = None,
    trend: bool = False,
    shrink: bool = True,
    n_factors: int | None = None,
) -> Analysis:
    """By default all tested columns are one contrast. With `groups`, which share a correlation, `model` has no
    clusters. With `libraries`, the values are log CPM and get weights. Z-scores must not `shrink`: their total
    variance is fixed, so the more a gene differs, the less of it is left, and a prior would undo that.
    """
    contrasts = contrasts or [np.eye(model.n_tested)]
    weights = None if libraries is None else PrecisionWeights.learn(blocks, model, libraries)
    first = _with_correlation(blocks, model, groups, weights)
    fits = fit_contrasts(blocks, first, contrasts, weights)
    if (limit := common_limit(blocks, first, fits[0])) is not None:
        blocks = blocks.above(limit)
        fits = fit_contrasts(blocks, first, contrasts, weights)
    if not (usable := np.count_nonzero(~np.isnan(fits[0].variance + fits[0].scores[0]))):
        raise InputError(
            "No gene can be tested: each is constant over these samples, or has too many missing values.",
            "Check the layer and the samples.",
        )
    moderated = moderate(fits[0].variance, fits[0].df, [fits[0].mean] if trend else [])
    moderated = moderated if shrink else _unshrunk(blocks, fits[0])
    plain = _tests(blocks, first, contrasts, weights, fits, moderated, inflate=False)
    tests = [Tests(test, None) for test in plain]
    result = Analysis(tests, blocks, first, fits[0], moderated.prior_df, weights is not None, limit)
    if n_factors == 0:
        return result
    if n_factors is not None and n_factors > (most := most_factors(first.df, int(usable))):
        raise DesignError(
            f"{n_factors} hidden factors are too many: {first.df} residual degrees of freedom and {usable:,} "
            f"genes allow at most {most}.",
            "Lower {n_factors}, or leave it out to have it estimated.",
        )
    unweighted = fits[0] if weights is None else fit(blocks, first)
    factors = find_factors(blocks, first, unweighted, n_factors)
    # Factors that took all the variation within individuals would leave many repeats to count as independent.
    within = 0 if groups is None else within_df(model, groups)
    if n_factors is None and first.df / 3 <= within <= len(factors.shares):
        factors = find_factors(blocks, first, unweighted, within - 1)
    before, second = fits[0], first
    if factors.shares.size:
        some = blocks.sample(_GENES_FOR_CORRELATION)
        second = _with_correlation(some, model.given(factors.values), groups, weights)
        if groups is not None:
            before = fit(blocks, replace(model, clusters=second.clusters), weights)
        fits = fit_contrasts(blocks, second, contrasts, weights)
    moderated = _moderate_given_factors(before, fits[0]) if shrink else _unshrunk(blocks, fits[0])
    adjusted = _tests(blocks, second, contrasts, weights, fits, moderated, inflate=True)
    adjusted = list(map(_with_their_noise, plain, adjusted))
    return replace(result, tests=list(map(Tests, plain, adjusted)), factors=factors, adjusted_model=second)


def _unshrunk(blocks: Blocks, fitted: Fit) -> Moderated:
    """Each gene's own variance, but at least the usual one if many samples tie, as those without a read do."""
    ties = blocks.join(lambda block: np.count_nonzero(block == np.fmin.reduce(block), axis=0))
    least = np.where(ties >= max(2, len(blocks.rows) / 4), 1, LEAST_VARIANCE)
    return Moderated(
        np.maximum(fitted.variance, least * (np.nanmedian(fitted.variance) or 1.0)), fitted.df, 0.0
    )


def _moderate_given_factors(before: Fit, after: Fit) -> Moderated:
    """A gene that the factors move much is noisier in other ways too, so its prior variance follows that."""
    moved = np.nan_to_num(before.variance * before.df - np.nan_to_num(after.variance) * after.df).clip(0)
    trends = [after.mean]
    if (typical := np.median(moved[~np.isnan(before.variance)])) > 0:
        trends.append(np.log(moved + typical / 10))
    return moderate(after.variance, after.df, trends, _MOST_PRIOR_DF)


def _tests(
    blocks: Blocks,
    model: Model,
    contrasts: Sequence[np.ndarray],
    weights: Weights | None,
    fits: list[Fit],
    moderated: Moderated,
    *,
    inflate: bool,
) -> list[Test]:
    guarded = guards(blocks, model, contrasts, weights)
    strata = stratum_variances(blocks, model, contrasts, weights)
    sd = np.sqrt(np.where(moderated.variance > 0, moderated.variance, np.nan))

    def test_of(number: int) -> Test:
        fitted, guard = fits[number], guarded[number]
        width = inflation(fitted.scores / sd, moderated.df) if inflate else 1.0
        is_chi_squared = len(fitted.scores) > 1 and np.isinf(moderated.prior_df)
        test = _test(fitted, width * sd, np.full(len(sd), np.inf) if is_chi_squared else moderated.df, width)
        if (own := strata[number]) is not None:
            test = _more_cautious(test, _test(fitted, width * np.sqrt(own[0]), own[1], width))
        if guard is None:
            return test
        # The inflation has measured the typical ratio too, which must count once.
        robust = sd * np.sqrt(guard.ratios * max(1.0, width**2 / guard.typical))
        test = _more_cautious(test, _test(fitted, robust, np.minimum(moderated.df, guard.df), width))
        return replace(test, is_guarded=True, is_noisier=guard.is_noisier)

    return list(thread_map(test_of, range(len(fits))))


def _test(fitted: Fit, sd: np.ndarray, df: np.ndarray, width: float) -> Test:
    if (count := len(fitted.scores)) == 1:
        effect, se = fitted.scores[0] * fitted.unscaled, sd * fitted.unscaled
        return Test(effect / se, t_pvalue(effect, se, df), effect, se, df, width, False)
    f, none = np.mean((fitted.scores / sd) ** 2, axis=0), np.full(len(sd), np.nan)
    return Test(f, f_pvalue(f, count, df), none, none, df, width, False)


def _with_their_noise(plain: Test, adjusted: Test) -> Test:
    """Noisy samples become factors, which hides their noise from the residuals but leaves it in the effect.

    So no gene's standard error may fall by more than the typical gene's does.
    """
    gains = adjusted.se / plain.se
    if not plain.is_noisier or np.isnan(gains).all():
        return adjusted
    se = plain.se * min(1.0, np.nanmedian(gains))
    robust = replace(adjusted, se=se, df=plain.df, pvalue=t_pvalue(adjusted.effect, se, plain.df))
    return replace(_more_cautious(adjusted, robust), is_guarded=True)


def _more_cautious(pooled: Test, robust: Test) -> Test:
    weaker = robust.pvalue > pooled.pvalue
    se, df = np.where(weaker, robust.se, pooled.se), np.where(weaker, robust.df, pooled.df)
    return replace(pooled, pvalue=np.where(weaker, robust.pvalue, pooled.pvalue), se=se, df=df)


def _with_correlation(
    blocks: Blocks, model: Model, groups: np.ndarray | None, weights: Weights | None
) -> Model:
    if groups is None or not is_identified(model, groups):
        return model
    return replace(model, clusters=Clusters(groups, pooled_correlation(blocks, model, groups, weights)))
