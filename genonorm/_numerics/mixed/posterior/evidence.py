"""The evidence for a few genes having effects of their own, and for adding any one gene to them.

An effect is normal with one of `VARIANCES`, so it is integrated out by adding V x x' to K. Given EP's sites the
model is Gaussian, and adding a gene has a closed form. That form misleads when the gene would move the sites, so
for genes that matter each label's true likelihood is put back, at the cavity that the gene would give it.
Where the labels are taken as Gaussian the closed form is exact, and V is relative to their noise variance.
"""

from dataclasses import dataclass

import numpy as np

from ..ep.propagation import Problem, fixed_margins, sweep
from ..ep.sites import site_terms

VARIANCES = np.array([0.03, 0.3, 3.0, 30.0])  # of an effect per sd of its gene; equally likely
_FEWEST_CORRECTED = 12


class Fit:
    """A model as the Gaussian one that the sites of a cavity make of it. They need not be its own sites."""

    def __init__(self, problem: Problem, cavity: np.ndarray) -> None:
        self.y, self.gaussian, sites = problem.y, problem.gaussian, problem.sites(cavity)
        self.posterior, self.precision = (
            sweep(problem, fixed_margins(0.0), cavity, np.inf)[0],
            sites.precision,
        )
        self.log_evidence = self.gaussian_evidence = self.posterior.log_evidence
        if (
            not self.gaussian
        ):  # take out the terms of single sites, and put back those of the model's own cavity
            self.gaussian_evidence -= float(site_terms(self.y, cavity, self.precision, sites.slope))
            own = site_terms(self.y, self.posterior.cavity, self.precision, self.posterior.dual)
            self.log_evidence = self.gaussian_evidence + float(own)


@dataclass(frozen=True)
class Scan:
    """For each variance and gene, what adding that effect to a model would give."""

    log_evidence: np.ndarray  # variances x genes
    pull: np.ndarray  # u = x'a
    information: np.ndarray  # d = x' Pz x


def gaussian_log_factors(pull: np.ndarray, information: np.ndarray, trust: float = 1.0) -> np.ndarray:
    """Log Bayes factors, variances x genes, if the sites stayed as they are."""
    spread = VARIANCES[:, None] * information
    return (trust * pull**2 * VARIANCES[:, None] / (1 + spread) - np.log1p(spread)) / 2


def mixed(log_factors: np.ndarray) -> np.ndarray:
    """Averaged over the variances."""
    top = log_factors.max(axis=0)
    return top + np.log(np.exp(log_factors - top).mean(axis=0))


def prior_log_odds(n_genes: int) -> float:
    """Of an effect on any one gene: two are expected in all, but a short panel is not presumed to hold them."""
    return float(np.log(min(2 / n_genes, 0.1)))


def contenders(log_factors: np.ndarray, prior: float, fewest: int) -> np.ndarray:
    """A mask of the genes that could hold a share of an effect. Ties stay together."""
    ranked = np.sort(log_factors)
    floor = min(max(-prior - 5, ranked[-1] - 10), ranked[-min(fewest, len(ranked))])
    return log_factors >= floor - 1e-7


def scan(model: Fit, columns: np.ndarray, prior: float) -> Scan:
    projection = model.posterior.projection
    whitened = projection.whitening.whiten(columns)
    explained = projection.basis.T @ whitened
    whole = np.einsum("ij,ij->j", whitened, whitened)
    information = np.maximum(whole - np.einsum("ij,ij->j", explained, explained), 0)
    pull = model.posterior.dual @ columns
    if model.gaussian:  # the noise variance is estimated afresh with each gene
        freedom, spread = len(columns) - projection.basis.shape[1], VARIANCES[:, None] * information
        share = pull**2 * VARIANCES[:, None] / (1 + spread) / (freedom * model.posterior.noise)
        return Scan(
            model.log_evidence - (freedom * np.log1p(-share) + np.log1p(spread)) / 2, pull, information
        )
    factors = gaussian_log_factors(pull, information)
    evidence = model.log_evidence + factors

    chosen = contenders(factors.max(axis=0), prior, _FEWEST_CORRECTED)
    whitened, variances = whitened[:, chosen], VARIANCES[:, None, None]
    plain = projection.whitening.adjoint(whitened.T)  # P x, and then Pz x
    projected = plain - explained[:, chosen].T @ projection.whitening.adjoint(projection.basis.T)
    u, d, d_whole = (values[chosen, None] for values in (pull, information, whole))
    means, before = model.posterior.cavity
    spread = before + 1 / model.precision  # 1 / diag(P)
    lost = spread * plain**2 * variances / (1 + variances * d_whole)  # the share by which diag(P) falls
    widening = spread * lost / np.maximum(1 - lost, 1e-12)
    change = projected * u * variances / (1 + variances * d)
    dual = model.posterior.dual - change
    cavity = means + spread * change - widening * dual, before + widening
    gaussian = (u**2 * variances / (1 + variances * d) - np.log1p(variances * d_whole))[..., 0] / 2
    evidence[:, chosen] = (
        model.gaussian_evidence + gaussian + site_terms(model.y, cavity, model.precision, dual)
    )
    return Scan(evidence, pull, information)
