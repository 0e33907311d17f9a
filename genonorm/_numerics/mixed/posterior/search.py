"""The search for the most probable lead genes, one for each effect, among a pool of genes held in memory."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import orth

from ...._support.messages import progress
from ...genes import Genes
from ...gram import gram_type
from ..ep.covariance import Dense, Factorization, Updated
from ..ep.propagation import Problem, propagate
from .evidence import VARIANCES, Fit, Scan, gaussian_log_factors, mixed, scan
from .signals import LEAST_CORRELATION

Leads = tuple[tuple[int, int], ...]  # each effect's gene, and the number of its variance

_TOLERANCE = 0.03  # before the last sweep; the evidence is stationary in the sites, so it errs far less
_CERTAIN = 15.0  # log odds past which the model without an effect needs no sites of its own
_GAIN = 0.02  # in log evidence, for a move to be worth making
_MOVES_PER_SIGNAL = 10
_KEPT_VALUES = 10_000_000  # a factorisation can hold an n x n matrix


@dataclass(frozen=True)
class Effect:
    """For each variance and each gene of the pool, as the carrier of one effect given the other leads."""

    log_odds: np.ndarray  # against no such effect
    means: np.ndarray  # of its size
    variances: np.ndarray


class Search:
    """Add, resize, swap and drop leads until no move helps."""

    def __init__(self, null: Problem, genes: Genes, prior: float, max_signals: int) -> None:
        self.null, self.genes, self.prior, self.max_signals = null, genes, prior, max_signals
        self.covariates = orth(null.design)
        n, q = self.covariates.shape
        # Fitted covariates take up noise, which inflates a probit's log likelihood ratios by about n / (n - q).
        self.trust = 1.0 if null.gaussian else (n - q) / (n - 1)
        self.leads: Leads = ()
        self.pool, self.columns, self.directions = np.empty(0, int), np.empty((n, 0)), np.empty((n, 0))
        self._visited: set[Leads] = {()}
        self._sites: dict[Leads, tuple[np.ndarray, bool]] = {}  # a cavity, and whether EP converged on it
        self._factorizations: dict[Leads, Factorization] = {}  # of the null model's K, by the sites
        self._factorize: Callable[[np.ndarray], Factorization] = null.covariance.factorize
        if isinstance(null.covariance, Dense) and null.covariance.mean_variance <= 100:
            self._factorize = partial(null.covariance.factorize, dtype=gram_type(n))
        # By the model, and the model whose sites it has.
        self._fits: dict[tuple[Leads, Leads], Fit] = {}
        self._scans: dict[tuple[Leads, Leads], tuple[float, Scan]] = {}

    @property
    def current(self) -> Fit:
        return self._fit(self.leads)

    @property
    def converged(self) -> bool:
        return self._sites[self.leads][1]

    @property
    def noise_sd(self) -> float:
        return float(np.sqrt(self.current.posterior.noise))

    def hold(self, wanted: np.ndarray) -> None:
        if (new := np.setdiff1d(wanted, self.pool)).size:
            order = np.argsort(both := np.concatenate([self.pool, new]))
            self.pool = both[order]
            self.columns = np.hstack([self.columns, self.genes.columns(new)])[:, order]
            # Genes are alike if they correlate once the covariates, or the pairs, are taken out.
            left = self.columns - self.covariates @ (self.covariates.T @ self.columns)
            self.directions = left / np.maximum(np.linalg.norm(left, axis=0), 1e-300)
            self._scans.clear()

    def run(self, *, revise: bool) -> bool:
        """Move while that helps, and say whether it came to an end."""
        moves = range(_MOVES_PER_SIGNAL * (self.max_signals + 1))
        for _ in progress(iter(moves), "Searching for signals", unit=" moves"):
            leads = self._resized() or self._added()
            if leads is None and (not revise or (leads := self._revised()) is None):
                return True
            self._fit(leads)  # started from the sites of the present leads
            self.leads = leads
            self._visited.add(leads)
        return False

    def further(self) -> np.ndarray:
        """The log odds of one more effect, variances x pool."""
        reference, scanned = self._scan(self.leads)
        return self._log_odds(scanned.log_evidence - reference, scanned)

    def effect(self, number: int) -> Effect:
        """Sites understate the evidence of a model far from their own, so the better of two views counts.

        One is from the sites of the model with the effect, and one from those of the model without.
        """
        others, unit = self._without(number), self.noise_sd
        reference, near = self._scan(others, self.leads)
        wald = self._log_odds(gaussian_log_factors(near.pull / unit, near.information), near).max()
        # Wald's odds understate a probit's, but overstate those of Gaussian labels that a gene fits closely.
        if wald > _CERTAIN and not self.null.gaussian:
            odds = self._log_odds(near.log_evidence - reference, near)
            odds += wald - odds.max()
        else:
            reference, far = self._scan(others)
            odds = self._log_odds(np.maximum(near.log_evidence, far.log_evidence) - reference, near)
        variances = self.trust * VARIANCES[:, None] / (1 + VARIANCES[:, None] * near.information)
        return Effect(odds, variances * near.pull / unit, variances)

    def best(self, log_odds: np.ndarray) -> tuple[int, int] | None:
        """The likeliest gene and its variance, unless the odds are against it and the genes like it together."""
        top = int(np.argmax(by_gene := mixed(log_odds)))
        alike = np.abs(self.directions[:, top] @ self.directions) >= LEAST_CORRELATION
        if np.logaddexp.reduce(by_gene[alike]) < 0:
            return None
        return int(self.pool[top]), int(np.argmax(log_odds[:, top]))

    def left_out(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The whitened leads, their V, and u and d of each once its own V x x' is taken out of K."""
        posterior, (columns, variances) = self.current.posterior, self._of(self.leads)
        whitened = posterior.projection.residuals(columns)
        kept = np.maximum(1 - variances * np.sum(whitened**2, axis=0), 1e-12)
        pulls = posterior.dual @ columns / (kept * self.noise_sd)
        return whitened, variances, pulls, (1 / kept - 1) / variances

    def _added(self) -> Leads | None:
        if len(self.leads) == self.max_signals or (lead := self.best(self.further())) is None:
            return None
        return None if (leads := (*self.leads, lead)) in self._visited else leads

    def _resized(self) -> Leads | None:
        """Each lead with the variance that suits its size: effects grow as others explain the noise."""
        sizes = gaussian_log_factors(*self.left_out()[2:]).argmax(axis=0)
        resized = zip(self.leads, sizes.tolist(), strict=True)
        return self._if_better(tuple((gene, size) for (gene, _), size in resized))

    def _revised(self) -> Leads | None:
        for number, (gene, size) in enumerate(self.leads):
            odds = self.effect(number).log_odds
            if (lead := self.best(odds)) is None:
                if self._without(number) not in self._visited:
                    return self._without(number)
            elif odds.max() > odds[size, np.searchsorted(self.pool, gene)] + _GAIN and (
                leads := self._if_better((*self.leads[:number], lead, *self.leads[number + 1 :]))
            ):
                return leads
        return None

    def _if_better(self, leads: Leads) -> Leads | None:
        if leads in self._visited:
            return None
        self._visited.add(leads)
        return leads if self.current.log_evidence + _GAIN < self._fit(leads).log_evidence else None

    def _fit(self, leads: Leads, sites: Leads | None = None) -> Fit:
        key = leads, leads if sites is None else sites
        if key not in self._fits:
            if key[1] not in self._sites:
                self._sites[leads] = self._own_sites(leads)
            known = self._factorization(() if self.null.gaussian else key[1])  # Gaussian sites never move
            self._fits[key] = Fit(self._problem(leads, lambda _: known), self._sites[key[1]][0])
        return self._fits[key]

    def _own_sites(self, leads: Leads) -> tuple[np.ndarray, bool]:
        problem, start = self._problem(leads, self._factorize), self._sites.get(self.leads, (None,))[0]
        if problem.gaussian:
            return problem.first_cavity(), True
        posterior = propagate(problem, cavity=start, tolerance=_TOLERANCE)
        return posterior.cavity, posterior.converged

    def _problem(self, leads: Leads, factorize: Callable[[np.ndarray], Factorization]) -> Problem:
        columns, variances = self._of(leads)
        covariance: Any = Updated(self.null.covariance, columns * np.sqrt(variances), factorize)
        return replace(self.null, covariance=covariance)

    def _factorization(self, sites: Leads) -> Factorization:
        if sites not in self._factorizations:
            if len(self._factorizations) * len(self.null.y) ** 2 > _KEPT_VALUES:
                self._factorizations = {
                    k: kept for k, kept in self._factorizations.items() if k == self.leads
                }
                self._fits = {k: kept for k, kept in self._fits.items() if k[1] == self.leads}
            self._factorizations[sites] = self._factorize(self.null.sites(self._sites[sites][0]).precision)
        return self._factorizations[sites]

    def _scan(self, leads: Leads, sites: Leads | None = None) -> tuple[float, Scan]:
        key = leads, leads if sites is None else sites
        if key not in self._scans:
            model = self._fit(leads, sites)
            self._scans[key] = model.log_evidence, scan(model, self.columns, self.prior)
        return self._scans[key]

    def _log_odds(self, log_factors: np.ndarray, scanned: Scan) -> np.ndarray:
        occam = np.log1p(VARIANCES[:, None] * scanned.information) / 2
        return self.trust * (log_factors + occam) - occam + self.prior

    def _without(self, number: int) -> Leads:
        return self.leads[:number] + self.leads[number + 1 :]

    def _of(self, leads: Leads) -> tuple[np.ndarray, np.ndarray]:
        places = np.searchsorted(self.pool, [gene for gene, _ in leads])
        return self.columns[:, places], VARIANCES[[size for _, size in leads]]
