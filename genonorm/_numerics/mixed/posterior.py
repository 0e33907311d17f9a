"""Which genes have an effect of their own: w as a sum of a few effects, each on exactly one gene.

A priori the number of effects is Poisson with mean 1, and each falls on any gene alike. A search finds the most
probable lead genes. Each effect is then shared out, given the other leads, between the genes that could take
its lead's place and having no effect at all. Only a pool of candidates is held in memory.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logsumexp

from ..genes import Genes
from .ep import Problem, Projection
from .evidence import VARIANCES, Fit, Scan, contenders, fit, fit_at, gaussian_log_factors, scan, with_effects
from .signals import LEAST_CORRELATION, Signal, describe

Leads = tuple[tuple[int, int], ...]  # each effect's gene, and the number of its variance

_POOL, _RIVALS = 200, 30  # genes held at first, and at least for each effect
_LEAST_LOG_ODDS = 0.0  # of a lead with the genes correlated with it
_CERTAIN = 15.0  # log odds past which the model without an effect needs no fit of its own
_GAIN = 0.02  # in log evidence, for a move to be worth making
_MOVES_PER_SIGNAL, _MAX_PASSES = 10, 10


@dataclass(frozen=True)
class Inclusion:
    pip: np.ndarray  # NaN for a gene that was not tested
    signals: list[Signal]  # the most probable first
    converged: bool
    crowded: bool  # the data support more effects than were allowed


def own_effects(null: Problem, genes: Genes, z: np.ndarray, max_signals: int) -> Inclusion:
    """`z` is each gene's score, NaN if it was not tested."""
    tested = np.flatnonzero(~np.isnan(z))
    if not tested.size:
        return Inclusion(np.full(len(z), np.nan), [], converged=True, crowded=False)
    search = _Search(null, genes, len(tested), max_signals)
    search.hold(tested[contenders(z[tested] ** 2 / 2, len(tested), _POOL)])
    settled = search.run()
    for _ in range(_MAX_PASSES):
        leads = search.leads
        further, *rivals = search.survey()[:, tested]
        wanted = [contenders(row, len(tested), _RIVALS) for row in (further, *rivals)]
        search.hold(tested[np.any(wanted, axis=0)])
        settled = search.run()
        if search.leads == leads:
            break
    else:
        settled = False

    log_odds = np.full(len(z), np.nan)
    log_odds[tested] = further - np.log(len(tested))
    log_odds[search.pool] = further = _mixed(search.further(search.leads))
    absent, signals = expit(-log_odds), []
    for number in range(len(search.leads)):
        shares, weight = search.shares(number, further), search.weight(number)
        absent[search.pool] *= 1 - shares
        signals.append(
            (
                float(_mixed(search.instead(number)).max()),
                describe(search.pool, search.columns, shares, *weight),
            )
        )
    signals.sort(key=lambda pair: (-round(pair[1].probability, 3), -pair[0]))
    converged = settled and search.fitted(search.leads).posterior.converged
    crowded = len(search.leads) == max_signals and search.best(search.further(search.leads)) is not None
    return Inclusion(1 - absent, [signal for _, signal in signals], converged, crowded)


def _mixed(by_variance: np.ndarray) -> np.ndarray:
    top = by_variance.max(axis=0)
    return top + np.log(np.exp(by_variance - top).mean(axis=0))


class _Search:
    """Add, swap and drop leads until no move helps. Log odds are variances x the genes of the pool."""

    def __init__(self, null: Problem, genes: Genes, n_tested: int, max_signals: int) -> None:
        self.null, self.genes, self.n_tested = null, genes, n_tested
        self.max_signals = max_signals
        # Fitted covariates take up noise, which inflates a probit's log likelihood ratios by about n / (n - q).
        n, q = null.design.shape
        self.trust = 1.0 if null.gaussian else (n - q) / (n - 1)
        self.leads: Leads = ()
        self.pool, self.columns = np.empty(0, int), np.empty((len(null.y), 0))
        self.visited: set[Leads] = {()}
        self.fits: dict[tuple[Leads, Leads], Fit] = {}  # by the model, and the model whose sites it has
        self.scans: dict[tuple[Leads, Leads], tuple[float, Scan]] = {}
        self.cavities: dict[Leads, np.ndarray] = {}

    def hold(self, wanted: np.ndarray) -> None:
        if (new := np.setdiff1d(wanted, self.pool)).size:
            order = np.argsort(both := np.concatenate([self.pool, new]))
            self.pool, self.columns = (
                both[order],
                np.hstack([self.columns, self.genes.columns(new)])[:, order],
            )
            self.scans.clear()

    def run(self) -> bool:
        for _ in range(_MOVES_PER_SIGNAL * (self.max_signals + 1)):
            if (leads := self._resized() or self._added()) is None and (leads := self._revised()) is None:
                return True
            self.leads = leads
            self.visited.add(leads)
        return False

    def fitted(self, leads: Leads, sites: Leads | None = None) -> Fit:
        key = leads, leads if sites is None else sites
        if key not in self.fits:
            problem = with_effects(self.null, *self._of(leads))
            start = self.cavities.get(key[1], self.cavities.get(self.leads))
            self.fits[key] = fit(problem, start) if sites is None else fit_at(problem, self.cavities[sites])
            if sites is None:
                self.cavities[leads] = self.fits[key].posterior.cavity
        return self.fits[key]

    def further(self, leads: Leads) -> np.ndarray:
        """The log odds of one more effect."""
        reference, scanned = self._scan(leads)
        return self._log_odds(scanned.log_evidence - reference, scanned)

    def instead(self, number: int) -> np.ndarray:
        """The log odds of each gene as this effect's, given the other leads.

        Sites understate the evidence of models far from their own, so the better of two views counts: that of
        the model with the effect, and that of the model without.
        """
        others = self._without(number)
        reference, near = self._scan(others, self.leads)
        if (
            wald := self._log_odds(gaussian_log_factors(near.pull / self._noise_sd, near.information), near)
        ).max() > _CERTAIN:
            odds = self._log_odds(near.log_evidence - reference, near)
            return odds - odds.max() + wald.max()
        reference, far = self._scan(others)
        return self._log_odds(np.maximum(near.log_evidence, far.log_evidence) - reference, near)

    def shares(self, number: int, further: np.ndarray) -> np.ndarray:
        """Each gene's probability of being this effect's. Odds that it keeps beside the lead are no rivalry."""
        odds = _mixed(self.instead(number))
        top = max(odds.max(), 0.0)
        rivalry = np.maximum(np.exp(odds - top) - np.exp(further - top), 0) * expit(-further)
        return rivalry / (np.exp(-top) + rivalry.sum())

    def weight(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """The posterior mean and variance of each gene's weight, if the effect is that gene's."""
        near, odds = self._scan(self._without(number), self.leads)[1], self.instead(number)
        chances = np.exp(odds - logsumexp(odds, axis=0))
        variances = VARIANCES[:, None] / (1 + VARIANCES[:, None] * near.information)
        mean = np.sum(chances * (means := variances * near.pull / self._noise_sd), axis=0)
        variance = np.sum(chances * (variances + (means - mean) ** 2), axis=0)
        return self.trust * mean, self.trust * variance

    def best(self, log_odds: np.ndarray) -> tuple[int, int] | None:
        """The likeliest gene and its variance, unless it is improbable even with those correlated with it."""
        top = int(np.argmax(mixed := _mixed(log_odds)))
        alike = np.abs(self.columns[:, top] @ self.columns) >= LEAST_CORRELATION * len(self.columns)
        if np.logaddexp.reduce(mixed[alike]) < _LEAST_LOG_ODDS:
            return None
        return int(self.pool[top]), int(np.argmax(log_odds[:, top]))

    def survey(self) -> np.ndarray:
        """Every gene's rough log Bayes factor: as a further effect in row 0, and then in each lead's place."""
        posterior, (columns, variances) = self.fitted(self.leads).posterior, self._of(self.leads)
        whitened = posterior.projection.residuals(columns)
        # Taking a lead's V x x' out of K is an update of rank one.
        gains = 1 / np.maximum(1 / variances - np.sum(whitened**2, axis=0), 1e-12)
        dual = posterior.dual / self._noise_sd
        shared = posterior.projection, dual, whitened, dual @ columns, gains, self.trust
        return self.genes.per_gene(_survey_block, shared)

    def _added(self) -> Leads | None:
        if len(self.leads) == self.max_signals or (lead := self.best(self.further(self.leads))) is None:
            return None
        leads = (*self.leads, lead)
        return None if leads in self.visited else leads

    def _resized(self) -> Leads | None:
        """Each lead with the variance that suits its size: effects grow as others explain the noise."""
        if not self.leads:
            return None
        posterior, (columns, variances) = self.fitted(self.leads).posterior, self._of(self.leads)
        kept = np.maximum(1 - variances * np.sum(posterior.projection.residuals(columns) ** 2, axis=0), 1e-12)
        pull = posterior.dual @ columns / (kept * self._noise_sd)
        sizes = gaussian_log_factors(pull, (1 / kept - 1) / variances).argmax(axis=0)
        return self._if_better(
            tuple((gene, int(size)) for (gene, _), size in zip(self.leads, sizes, strict=True))
        )

    def _revised(self) -> Leads | None:
        for number, (gene, size) in enumerate(self.leads):
            odds = self.instead(number)
            if (lead := self.best(odds)) is None:
                if self._without(number) not in self.visited:
                    return self._without(number)
            elif odds[lead[1], self._place(lead[0])] > odds[size, self._place(gene)] + _GAIN and (
                leads := self._if_better((*self.leads[:number], lead, *self.leads[number + 1 :]))
            ):
                return leads
        return None

    def _if_better(self, leads: Leads) -> Leads | None:
        if leads in self.visited:
            return None
        return (
            leads if self.fitted(leads).log_evidence > self.fitted(self.leads).log_evidence + _GAIN else None
        )

    def _scan(self, leads: Leads, sites: Leads | None = None) -> tuple[float, Scan]:
        key = leads, leads if sites is None else sites
        if key not in self.scans:
            model = self.fitted(leads, sites)
            self.scans[key] = model.log_evidence, scan(model, self.columns, self.n_tested)
        return self.scans[key]

    def _log_odds(self, log_factors: np.ndarray, scanned: Scan) -> np.ndarray:
        occam = np.log1p(VARIANCES[:, None] * scanned.information) / 2
        return self.trust * (log_factors + occam) - occam - np.log(self.n_tested)

    @property
    def _noise_sd(self) -> float:
        return float(np.sqrt(self.fitted(self.leads).posterior.noise))

    def _without(self, number: int) -> Leads:
        return self.leads[:number] + self.leads[number + 1 :]

    def _place(self, gene: int) -> int:
        return int(np.searchsorted(self.pool, gene))

    def _of(self, leads: Leads) -> tuple[np.ndarray, np.ndarray]:
        places, sizes = [self._place(gene) for gene, _ in leads], [size for _, size in leads]
        return self.columns[:, places], VARIANCES[sizes]


def _survey_block(
    shared: tuple[Projection, np.ndarray, np.ndarray, np.ndarray, np.ndarray, float], block: np.ndarray
) -> np.ndarray:
    projection, dual, leads, lead_pulls, gains, trust = shared
    whitened = projection.whitening.whiten(block)
    explained, overlaps = projection.basis.T @ whitened, leads.T @ whitened
    information = np.einsum("ij,ij->j", whitened, whitened) - np.einsum("ij,ij->j", explained, explained)
    information, pull = np.maximum(information, 0), dual @ block
    rows = [(pull, information)] + [
        (pull + gain * own * overlap, information + gain * overlap**2)
        for gain, own, overlap in zip(gains, lead_pulls, overlaps, strict=True)
    ]
    return np.array([_mixed(gaussian_log_factors(u, d, trust)) for u, d in rows])
