"""Which genes have an effect of their own: w as a sum of a few effects, each on exactly one gene.

A priori the number of effects is Poisson with mean 2, and each falls on any gene alike. A search finds the most
probable lead genes. Each effect is then shared out, given the other leads, between the genes that could take
its lead's place and having no effect at all. Passes over all genes choose the pool that the search works on.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from ...genes import Genes
from ..ep.propagation import Problem
from .evidence import contenders, gaussian_log_factors, mixed, prior_log_odds
from .search import Effect, Search
from .signals import Signal, describe

_POOL, _RIVALS = 200, 30  # genes held at first, and at least for each effect
_MAX_PASSES = 10
_SAMPLES_PER_SIGNAL = 5  # more effects than this allows would fit any labels
_LEAST_FACTOR = 10  # by which the labels must raise a signal's odds


@dataclass(frozen=True)
class Inclusion:
    pip: np.ndarray  # NaN for a gene that was not tested
    signals: list[Signal]  # the most probable first
    converged: bool
    cut_at: int | None  # the most effects allowed, if the data support more
    noise_sd: float = 1.0  # of Gaussian labels, which is the unit of the effects


def own_effects(null: Problem, genes: Genes, z: np.ndarray, max_signals: int | None) -> Inclusion:
    """`z` is each gene's score, NaN if it was not tested."""
    tested, log_odds = np.flatnonzero(~np.isnan(z)), np.full(len(z), np.nan)
    if not tested.size:
        return Inclusion(log_odds, [], converged=True, cut_at=None)
    max_signals = max_signals or max(10, (len(null.y) - null.design.shape[1]) // _SAMPLES_PER_SIGNAL)
    search = Search(null, genes, prior_log_odds(len(tested)), max_signals)
    search.hold(tested[contenders(z[tested] ** 2 / 2, search.prior, _POOL)])
    log_odds[tested], settled = _explore(search, tested)
    log_odds[search.pool] = further = mixed(search.further())

    absent, ranked = expit(-log_odds), []
    effects: list[tuple[np.ndarray, np.ndarray, np.ndarray, float]] = []
    place_of_lead: dict[int, int] = {}
    for number in range(len(search.leads)):
        effect = search.effect(number)
        shares, (means, variances) = _shares(mixed(effect.log_odds), further), _sizes(effect)
        absent[search.pool] *= 1 - shares
        place = place_of_lead.setdefault(int(np.argmax(shares)), len(effects))
        # A gene that fits the labels almost exactly takes several of the largest effect that the prior allows.
        if place < len(effects) and shares.max() > 0.5:
            earlier_shares, earlier_means, *_ = effects[place]
            together = 1 - (1 - shares) * (1 - earlier_shares)
            effects[place] = together, means + earlier_means, variances, effect.log_odds.max()
        else:
            effects.append((shares, means, variances, effect.log_odds.max()))
    for number, (shares, means, variances, best_odds) in enumerate(effects):
        signal = describe(search.pool, search.directions, shares, means, variances)
        # With few samples hundreds of genes look alike, and together they are probable a priori.
        least_odds = max(1, _LEAST_FACTOR * len(signal.genes) * np.exp(search.prior))
        if signal.probability >= least_odds / (1 + least_odds):
            ranked.append((-round(signal.probability, 3), -best_odds, number, signal))
    crowded = len(search.leads) == max_signals and search.best(search.further()) is not None
    signals = [signal for *_, signal in sorted(ranked)]
    return Inclusion(
        1 - absent, signals, settled and search.converged, max_signals if crowded else None, search.noise_sd
    )


def _explore(search: Search, tested: np.ndarray) -> tuple[np.ndarray, bool]:
    """Search until no gene outside the pool changes the leads. Return each gene's log odds of a further effect."""
    for _ in range(_MAX_PASSES):  # x'a alone finds most genes that only show beside a lead, and costs little
        leads = search.leads
        search.run(revise=False)
        if search.leads == leads:
            break
        pulls = np.abs(search.genes.dot(search.current.posterior.dual))[tested]
        search.hold(tested[pulls >= np.sort(pulls)[-_RIVALS:][0] * (1 - 1e-9)])
    search.run(revise=True)
    for _ in range(_MAX_PASSES):
        leads, factors = search.leads, _survey(search)[:, tested]
        search.hold(tested[np.any([contenders(row, search.prior, _RIVALS) for row in factors], axis=0)])
        settled = search.run(revise=True)
        if search.leads == leads:
            break
    return factors[0] + search.prior, settled and search.leads == leads


def _survey(search: Search) -> np.ndarray:
    """Each gene's rough log Bayes factor: as a further effect in row 0, and then in each lead's place."""
    projection, dual = search.current.posterior.projection, search.current.posterior.dual / search.noise_sd
    whitened, variances, own_pulls, own_information = search.left_out()
    leads, trust = projection.whitening.adjoint(whitened.T), search.trust

    def of_block(block: np.ndarray) -> np.ndarray:
        pull, information = dual @ block, np.nan_to_num(projection.variances(block))
        rows = [(pull, information)] + [
            (pull + V * u * overlap, information + V * (1 + V * d) * overlap**2)
            for V, u, d, overlap in zip(variances, own_pulls, own_information, leads @ block, strict=True)
        ]
        return np.array([mixed(gaussian_log_factors(u, d, trust)) for u, d in rows])

    return search.genes.per_gene(of_block)


def _shares(log_odds: np.ndarray, further: np.ndarray) -> np.ndarray:
    """Each gene's probability of carrying an effect. The odds that it keeps beside the lead are no rivalry."""
    top = max(log_odds.max(), 0.0)
    rivalry = np.maximum(np.exp(log_odds - top) - np.exp(np.minimum(further - top, 0)), 0) * expit(-further)
    return rivalry / max(np.exp(-top) + rivalry.sum(), 1e-300)


def _sizes(effect: Effect) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of the effect on each gene, over the prior's variances."""
    chances = softmax(effect.log_odds, axis=0)
    mean = np.sum(chances * effect.means, axis=0)
    return mean, np.sum(chances * (effect.variances + (effect.means - mean) ** 2), axis=0)
