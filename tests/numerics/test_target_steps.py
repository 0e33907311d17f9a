"""Each step of SUQUAN against a general-purpose solver on the explicit problem."""

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression, Ridge

from genonorm._numerics.folds import stratified_folds
from genonorm._numerics.ranks.ranking import rank
from genonorm._numerics.ranks.targets import fixed_target, standardized
from genonorm._numerics.suquan import gram_root, nonnegative, ridge
from genonorm._numerics.suquan.bounded import bounded_step
from genonorm._numerics.suquan.losses import LOSSES
from genonorm._numerics.suquan.nonnegative import nonnegative_ridge
from genonorm._numerics.suquan.rank_operator import RankOperator
from genonorm._numerics.suquan.ridge import fit_ridge
from genonorm._numerics.suquan.target_steps import anchored_step, smooth_step, svd_step

PLAIN_LOSSES = {"logistic": lambda y, m: np.log1p(np.exp(-y * m)), "squared": lambda y, m: (y - m) ** 2}
SHAPES = [(12, 20), (60, 8)]


def problem(n, p, seed, scale=1.0):
    rng = np.random.default_rng(seed)
    values, coef = np.round(rng.normal(size=(n, p)), 1), scale * rng.normal(size=p)
    y = np.where(values @ coef / scale + 2 * rng.normal(size=n) > 0, 1.0, -1.0)
    values[rng.random((n, p)) < 0.05 * (seed % 2)] = np.nan
    ranks = rank(values)[0]
    explicit = np.stack([ranks.gather(unit) for unit in np.eye(p)], axis=2)
    explicit = np.where(np.isnan(explicit), np.nanmean(explicit, axis=0), explicit)
    return RankOperator(ranks), explicit, coef, y


def least(objective, start, n_free=1, **options):
    bounds = [(None, None)] * n_free + [(0, None)] * (len(start) - n_free)
    return minimize(
        objective, start, method="SLSQP", bounds=bounds, options={"ftol": 1e-14, "maxiter": 2000}, **options
    )


def increments_design(explicit, coef):
    margins = coef @ explicit
    return np.cumsum((margins - margins.mean(axis=0))[:, ::-1], axis=1)[:, ::-1][:, 1:]


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("seed", "scale"), [(0, 0.1), (1, 0.1), (2, 1.0), (3, 3.0)])
def test_bounded_step_is_optimal(loss, shape, seed, scale):
    operator, explicit, coef, y = problem(*shape, seed, scale)
    start, design = standardized(fixed_target("cauchy", shape[1])), coef @ explicit

    def objective(x):
        return PLAIN_LOSSES[loss](y, x[0] + design @ np.cumsum(x[1:])).mean()

    ball = {"type": "ineq", "fun": lambda x: 1 - np.mean(np.cumsum(x[1:]) ** 2)}
    reference = least(objective, np.zeros(shape[1] + 1), n_free=2, constraints=ball)
    target, converged = bounded_step(operator, coef, y, LOSSES[loss], start)
    ours = least(lambda b: objective(np.r_[b, target[0], np.diff(target)]), [0.0])
    assert converged
    assert np.diff(target).min() >= -1e-12
    assert np.mean(target**2) <= 1 + 1e-12
    assert ours.fun == pytest.approx(reference.fun, rel=2e-5, abs=1e-9)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("seed", "gamma"), [(0, 1e-4), (1, 1e-2), (2, 1.0)])
def test_smooth_step_is_optimal(loss, shape, seed, gamma):
    operator, explicit, coef, y = problem(*shape, seed)
    design = increments_design(explicit, coef)
    design /= np.sqrt(np.mean(np.sum(design**2, axis=1)))
    reference = least(
        lambda x: PLAIN_LOSSES[loss](y, x[0] + design @ x[1:]).mean() + gamma * x[1:] @ x[1:],
        np.zeros(shape[1]),
    ).x[1:]
    target, converged = smooth_step(operator, coef, y, LOSSES[loss], gamma, np.float64)
    assert converged
    np.testing.assert_allclose(np.diff(target), reference, atol=1e-3 * reference.max())


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("seed", "gamma"), [(0, 0.003), (1, 0.03), (2, 1.0)])
def test_anchored_step_is_optimal(loss, shape, seed, gamma):
    operator, explicit, coef, y = problem(*shape, seed)
    start = standardized(fixed_target("exponential", shape[1]))
    steps, design = np.diff(start), increments_design(explicit, coef)
    design /= np.std(design @ steps)

    def objective(x):
        loss_term = PLAIN_LOSSES[loss](y, x[0] + design @ (steps * x[1:])).mean()
        return loss_term + gamma * steps @ (x[1:] - 1) ** 2 / steps.sum()

    reference = least(objective, np.ones(shape[1])).x[1:]
    target, converged = anchored_step(operator, coef, y, LOSSES[loss], gamma, start, np.float64)
    assert converged
    np.testing.assert_allclose(np.diff(target) / steps, reference, atol=2e-3 * reference.max())


@pytest.mark.parametrize("seed", range(40))
def test_nonnegative_ridge_meets_its_conditions_on_hard_problems(seed):
    rng = np.random.default_rng(seed)
    n, p, gamma = rng.integers(4, 40), rng.integers(1, 40), 10 ** rng.uniform(-7, 0)
    design = np.cumsum(rng.normal(size=(n, p)), axis=1) / p
    design -= design.mean(axis=0)
    y, anchor = np.resize([1.0, -1.0], n), rng.random(p) * (seed % 2)
    solution, converged = nonnegative_ridge(design, y, LOSSES["logistic"], gamma, anchor)

    def objective(x):
        return np.logaddexp(0, -y * (x[0] + design @ x[1:])).mean() + gamma * np.sum((x[1:] - anchor) ** 2)

    ours = least(lambda b: objective(np.r_[b, solution]), [0.0])
    assert converged
    assert ours.fun <= least(objective, np.r_[ours.x, solution]).fun * (1 + 1e-7)


@pytest.mark.parametrize("seed", [0, 1])
def test_svd_step_is_the_first_singular_vector_of_the_class_difference(seed):
    operator, explicit, _, y = problem(30, 15, seed)
    y[:20] = 1
    expected = np.linalg.svd(explicit[y > 0].mean(axis=0) - explicit[y < 0].mean(axis=0))[2][0]
    target, _ = svd_step(operator, y)
    np.testing.assert_allclose(target, expected * np.sign(expected @ np.linspace(-1, 1, 15)), atol=1e-6)


@pytest.mark.filterwarnings(
    "ignore:.*\\bC\\b.*deprecated:FutureWarning"
)  # its successor needs scikit-learn 1.10
@pytest.mark.parametrize("shape", [(25, 70), (70, 10)])
@pytest.mark.parametrize("alpha", [1e-3, 1.0])
def test_ridge_equals_scikit_learn(shape, alpha):
    rng, n = np.random.default_rng(0), shape[0]
    values = rng.normal(5, 2, shape)
    y = np.where(values[:, 0] + rng.normal(size=n) > 6, 1.0, -1.0)
    peers = {
        "logistic": LogisticRegression(C=1 / (2 * n * alpha), solver="newton-cholesky", tol=1e-12),
        "squared": Ridge(alpha=n * alpha),
    }
    for name, peer in peers.items():
        ours = fit_ridge(lambda genes: values[:, genes].copy(), shape[1], y, LOSSES[name], alpha, 0)
        peer.fit(values, y)
        assert ours.converged
        np.testing.assert_allclose(ours.coef, peer.coef_.ravel(), atol=1e-7)
        np.testing.assert_allclose(ours.intercept, peer.intercept_, atol=1e-6)


@pytest.mark.parametrize("distinct", [40, 20, 1])
def test_a_factored_gram_gives_the_fit_of_its_eigenvectors(distinct, monkeypatch):
    rng = np.random.default_rng(0)
    values = np.resize(rng.normal(5, 2, (distinct, 90)), (40, 90))
    values[:, 3], y = 7.0, rng.choice([-1.0, 1.0], 40)
    expected = fit_ridge(lambda genes: values[:, genes].copy(), 90, y, LOSSES["logistic"], 0.01, 0)
    monkeypatch.setattr(gram_root, "_LEAST_TO_FACTOR", 2)
    monkeypatch.setattr(gram_root, "_LEADING", 5)
    monkeypatch.setattr(ridge, "_VALUES_PER_TASK", 300)  # float32 products, in several runs of rows
    ours = fit_ridge(lambda genes: values[:, genes].copy(), 90, y, LOSSES["logistic"], 0.01, 0)
    assert ours.converged
    assert ours.coef[3] == 0
    np.testing.assert_allclose(ours.coef, expected.coef, atol=1e-8)
    np.testing.assert_allclose(ours.intercept, expected.intercept, atol=1e-7)


def test_a_float32_gram_steers_to_the_same_optimum(monkeypatch):
    rng = np.random.default_rng(0)
    design, y = rng.normal(size=(30, 80)) / 9, rng.choice([-1.0, 1.0], 30)
    problem = design - design.mean(axis=0), y, LOSSES["logistic"], 0.003, np.full(80, 0.1)
    expected = nonnegative.nonnegative_ridge(*problem)[0]
    monkeypatch.setattr(nonnegative, "_MANY_SAMPLES", 2)
    solution, converged = nonnegative.nonnegative_ridge(*problem)
    assert converged
    assert 0 < np.count_nonzero(expected) < 80
    np.testing.assert_allclose(solution, expected, atol=1e-8)


def test_alpha_is_large_for_noise_and_small_for_a_clear_signal():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(200, 10))
    alphas = [
        fit_ridge(lambda genes: values[:, genes].copy(), 10, y, LOSSES["logistic"], None, 0).alpha
        / values.var(0).sum()
        for y in (rng.choice([-1.0, 1.0], 200), np.sign(values[:, 0]))
    ]
    assert alphas[0] > 0.03
    assert alphas[1] < 1e-3


@pytest.mark.parametrize("seed", range(5))
def test_folds_keep_groups_whole_and_ignore_which_class_is_positive(seed):
    groups = np.random.default_rng(seed).integers(0, 15, 60)
    y = np.where(groups % 3 == 0, 1.0, -1.0)
    folds = stratified_folds(y, 3, seed, groups)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(60))
    for (train, test), (_, swapped) in zip(folds, stratified_folds(-y, 3, seed, groups), strict=True):
        assert not set(groups[train]) & set(groups[test])
        assert set(y[test]) == {-1, 1}
        np.testing.assert_array_equal(test, swapped)


def test_pooled_columns_steer_the_anchored_step_to_the_same_target(monkeypatch):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(40, 3000))
    y, operator = np.sign(rng.normal(size=40)), RankOperator(rank(values)[0])
    problem = operator, y @ values, y, LOSSES["logistic"], 0.03, np.sort(values[0]), values.dtype
    expected, widths, gram = anchored_step(*problem)[0], [], nonnegative.gram
    monkeypatch.setattr(nonnegative, "_MANY_SAMPLES", 2)
    monkeypatch.setattr(nonnegative, "gram", lambda *given: widths.append(given[2]) or gram(*given))
    target, converged = anchored_step(*problem)
    assert converged
    assert max(widths) < 300
    np.testing.assert_allclose(target, expected, atol=1e-6)
