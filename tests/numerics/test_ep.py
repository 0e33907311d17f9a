"""Expectation propagation against integration, finite differences and its own hard cases."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import log_ndtr, logsumexp
from statsmodels.discrete.discrete_model import Probit

from genonorm._numerics.genes import Genes
from genonorm._numerics.mixed.ep.covariance import Dense, LowRank
from genonorm._numerics.mixed.ep.propagation import Problem, fixed_margins, propagate
from genonorm._numerics.mixed.ep.score_test import gene_scores
from genonorm._numerics.mixed.ep.sites import probit_sites
from genonorm._numerics.mixed.lasso.coordinate_descent import solve_lasso
from genonorm._numerics.mixed.lasso.path import PenaltyPath
from genonorm._numerics.mixed.lasso.path_point import Point


def problem(n, rank, seed, dense=True, strength=1.0):
    rng = np.random.default_rng(seed)
    factor = rng.normal(size=(n, rank)) * np.sqrt(strength / max(rank, 1))
    covariance = Dense(factor @ factor.T) if dense else LowRank(factor)
    return Problem(rng.permutation(np.resize([1.0, -1.0, -1.0], n)), np.ones((n, 1)), covariance), factor, rng


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("dense", [True, False])
def test_evidence_agrees_with_quadrature(seed, dense):
    task, factor, rng = problem(7, 2, seed, dense)
    margins = rng.normal(size=7) / 2
    fit = propagate(task, fixed_margins(margins))
    nodes, weights = np.polynomial.hermite_e.hermegauss(80)
    grid = np.array(np.meshgrid(nodes, nodes)).reshape(2, -1)
    likelihood = log_ndtr(task.y[:, None] * ((margins + fit.fixed)[:, None] + factor @ grid)).sum(axis=0)
    exact = logsumexp(likelihood, b=np.outer(weights, weights).ravel() / (2 * np.pi))
    assert fit.converged
    assert fit.log_evidence == pytest.approx(exact, rel=0.005)  # EP's own error; the next test is exact


@pytest.mark.parametrize("seed", range(4))
def test_evidence_equals_sequential_ep_on_the_full_posterior(seed):
    task, factor, _ = problem(7, 2, seed)
    fit, y, prior = propagate(task), task.y, factor @ factor.T
    offset, tau, nu, log_scales = fit.fixed[0], np.zeros(7), np.zeros(7), np.zeros(7)
    for i in list(range(7)) * 60:
        tau[i] = nu[i] = 0
        cavity = np.linalg.solve(np.eye(7) + prior * tau, prior)
        mean, variance = cavity[i] @ nu, cavity[i, i]
        f = mean + np.sqrt(variance) * np.linspace(-10, 10, 801)
        weights = stats.norm.pdf(np.linspace(-10, 10, 801)) / 40
        tilted = weights * stats.norm.cdf(y[i] * (offset + f))
        first = np.average(f, weights=tilted)
        second = np.average((f - first) ** 2, weights=tilted)
        tau[i], nu[i] = 1 / second - 1 / variance, first / second - mean / variance
        log_scales[i] = np.log(tilted.sum() / (weights @ np.exp(nu[i] * f - tau[i] * f**2 / 2)))
    system = np.eye(7) + prior * tau
    expected = (
        log_scales.sum() + (nu @ np.linalg.solve(system, prior) @ nu - np.linalg.slogdet(system)[1]) / 2
    )
    assert fit.log_evidence == pytest.approx(expected, abs=1e-7)


def test_evidence_is_exact_for_independent_noise():
    y, variances = np.array([1.0, -1, 1, -1, -1]), np.array([0, 0.5, 1, 4, 30])
    fit = propagate(Problem(y, np.ones((5, 1)), Dense(np.diag(variances))))
    assert fit.log_evidence == pytest.approx(
        log_ndtr(y * fit.fixed / np.sqrt(1 + variances)).sum(), abs=1e-10
    )


@pytest.mark.parametrize("rank", [0, 3, 30])
def test_gradient_and_hessian_agree_with_finite_differences(rank):
    task, _, rng = problem(20, rank, 0, dense=rank > 3)
    genes, weights, step = rng.normal(size=(20, 3)), rng.normal(size=3) / 3, 1e-4

    def at(w):
        return propagate(task, fixed_margins(genes @ w), tolerance=1e-12)

    pairs = [(at(weights + step * unit), at(weights - step * unit)) for unit in np.eye(3)]
    gradient = [(up.log_evidence - down.log_evidence) / (2 * step) for up, down in pairs]
    hessian = np.array([(down.dual - up.dual) @ genes / (2 * step) for up, down in pairs])
    whitened = at(weights).projection.residuals(genes)
    np.testing.assert_allclose(at(weights).dual @ genes, gradient, atol=1e-6)
    np.testing.assert_allclose(whitened.T @ whitened, hessian, atol=0.02 * hessian.max())


def test_low_rank_and_dense_paths_agree():
    dense, low = (
        propagate(problem(40, 4, 0, dense, strength=30)[0], tolerance=1e-11) for dense in (True, False)
    )
    np.testing.assert_allclose(low.dual, dense.dual, atol=1e-9)
    assert low.log_evidence == pytest.approx(dense.log_evidence, abs=1e-8)


def test_sites_are_finite_far_in_both_tails():
    means = np.array([-1e8, -1e3, -499.0, -40, 0, 40, 1e8])
    sites = probit_sites(np.ones(7), means, np.zeros(7))
    assert np.isfinite([sites.precision, sites.response]).all()
    np.testing.assert_allclose(sites.precision[:3], 1, atol=1e-5)
    assert sites.precision[4] == pytest.approx(2 / np.pi)


@pytest.mark.parametrize("weight", [1, 100, 1e4])
@pytest.mark.parametrize("case", ["duplicates", "singular", "batch is outcome", "five cases"])
@pytest.mark.slow
def test_converges_on_hard_kinships(case, weight):
    rng = np.random.default_rng(0)
    y, genes = np.repeat([1.0, -1.0], 100), rng.normal(size=(200, 300)) / np.sqrt(300)
    if case == "duplicates":
        genes = genes[np.arange(200) // 25]
    elif case == "singular":
        genes = np.column_stack([genes[:, 0] * 17 + y, np.ones(200)])
    elif case == "batch is outcome":
        genes = np.column_stack([y > 0, y < 0]).astype(float)
    else:
        y = np.where(np.arange(200) < 5, 1.0, -1.0)
    fit = propagate(Problem(y, np.ones((200, 1)), Dense(weight * genes @ genes.T)))
    assert fit.converged
    assert fit.dual.sum() == pytest.approx(0, abs=1e-8)
    assert -250 < fit.log_evidence < 0


def test_without_kinship_z_is_the_score_test_of_probit_regression():
    task, _, rng = problem(50, 0, 0, dense=False)
    values, null = rng.normal(size=(50, 6)), propagate(task)
    z, _, _ = gene_scores(Genes.standardize(values), (null, 1.0), (null, 1.0), np.empty((50, 0)))
    at_null = [stats.norm.ppf(np.mean(task.y > 0)), 0]
    for gene, ours in zip(values.T, z, strict=True):
        peer = Probit(task.y > 0, np.c_[np.ones(50), gene])
        assert ours == pytest.approx(
            peer.score(at_null)[1] * np.sqrt(np.linalg.inv(-peer.hessian(at_null))[1, 1])
        )


@pytest.mark.parametrize("seed", range(10))
def test_lasso_is_optimal_with_duplicate_genes_and_more_genes_than_samples(seed):
    rng = np.random.default_rng(seed)
    design = (rng.normal(size=(15, 40)) + 2 * rng.normal(size=(15, 1)))[:, rng.integers(0, 40, 60)]
    gram, linear = design.T @ design, rng.normal(size=15) @ design
    penalty = 10 ** rng.uniform(-3, -0.5) * np.abs(linear).max()
    weights, breach = solve_lasso(gram, linear, penalty, np.zeros(60), 1e-9)
    pull = (linear - gram @ weights) / penalty
    assert breach <= 1e-9
    assert np.abs(pull).max() <= 1 + 1e-8
    np.testing.assert_allclose(pull[weights != 0], np.sign(weights[weights != 0]), atol=1e-8)


@pytest.mark.parametrize("rank", [0, 3, 80])
def test_path_is_optimal_on_all_genes_even_with_too_few_candidates(rank, monkeypatch):
    monkeypatch.setattr(PenaltyPath, "_room", 10)
    task, _, rng = problem(60, rank, 1, dense=rank > 3, strength=3)
    values = stats.zscore(rng.normal(size=(60, 3000)))
    path = PenaltyPath(task, Genes.standardize(values), Point.of(propagate(task)))
    for solution in path.walk(np.geomspace(0.99, 0.05, 12), 1e-8):
        refit = propagate(task, fixed_margins(values[:, solution.genes] @ solution.weights))
        pull = refit.dual @ values / (solution.alpha * path.lambda_max)
        assert solution.converged
        assert len(solution.genes) > 0
        assert np.abs(pull).max() <= 1 + 1e-5
        np.testing.assert_allclose(pull[solution.genes], np.sign(solution.weights), atol=1e-5)
