"""What large cohorts use to spare work, against exact sweeps and dense matrices."""

import tracemalloc
from functools import partial

import numpy as np
import pytest

import genonorm as gn
from genonorm import models
from genonorm._numerics import gram, lapack
from genonorm._numerics.genes import Genes
from genonorm._numerics.mixed.ep import large_cohorts as anchored
from genonorm._numerics.mixed.ep import propagation as ep
from genonorm._numerics.mixed.ep.covariance import Dense, LowRank, Updated
from genonorm._numerics.mixed.ep.variance_updates import anchor_at
from genonorm._numerics.mixed.kinship import folds as fold_kinships
from genonorm._numerics.mixed.kinship import kinds as kinships
from genonorm._numerics.mixed.kinship.cross_covariance import Factored, unexplained
from genonorm._numerics.mixed.kinship.kinds import GivenKinship, GroupKinship, LinearKinship
from tests.cohorts import confounded

pytestmark = pytest.mark.filterwarnings("ignore::genonorm.ConfoundingWarning")


def treat_as_large(monkeypatch):
    for module in (ep, fold_kinships):
        monkeypatch.setattr(module, "LARGE", 20)


def count_calls(monkeypatch, owner, name):
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: calls.append(1) or function(*arguments))
    return calls


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", ["dense", "low rank", "groups"])
def test_an_anchor_follows_the_variances_of_a_new_factorisation(kind, dtype):
    rng = np.random.default_rng(0)
    rank = {"dense": 400, "low rank": 20, "groups": 50}[kind]
    factor = np.eye(rank)[np.arange(230) % rank] if kind == "groups" else rng.normal(size=(230, rank))
    factor *= np.sqrt(3 / np.sum(factor[0] ** 2))
    new, known = factor[200:], factor[:200]
    covariance = Dense(known @ known.T) if kind == "dense" else LowRank(known)
    cross, before = (Factored(new, known), np.sum(new**2, axis=1)), rng.uniform(0.05, 0.5, 200)
    after = before * rng.uniform(0.85, 1.0, 200)
    anchor, (whitening, expected, half_log_det) = (
        anchor_at(covariance, before, dtype, cross),
        covariance.factorize(after),
    )
    (variances, doubt), stale = anchor.variances(after), anchor.variances(before)[0]
    np.testing.assert_allclose(stale, covariance.factorize(before)[1], atol=1e-4)
    assert np.linalg.norm(variances - expected) < 0.15 * np.linalg.norm(stale - expected)
    assert np.sqrt(np.mean(((variances - expected) / (1 + expected)) ** 2)) < 2 * doubt < 0.01
    expected = unexplained(cross, whitening)
    errors = [np.linalg.norm(anchor.new_variances(tau) - expected) for tau in (after, before)]
    assert errors[0] < 0.15 * errors[1]
    if kind == "dense":
        assert anchor.half_log_det(after) == pytest.approx(half_log_det, abs=2e-3)


def test_anchored_updates_reach_the_fixed_point_and_the_evidence_of_exact_sweeps():
    adata = confounded(150, 300)
    y, design = np.where(adata.obs["label"], 1.0, -1.0), np.c_[np.ones(150), adata.obs["age"]]
    problem = ep.Problem(y, design, Dense(3 * LinearKinship(Genes.standardize(adata.X)).covariance.matrix))
    exact, solver = ep.propagate(problem, tolerance=1e-11), anchored.AnchoredSolver(problem, 1e-3)
    assert solver.log_evidence(solver.solve(problem.first_cavity())) == pytest.approx(
        exact.log_evidence, abs=0.05
    )
    solver = anchored.AnchoredSolver(problem, 1e-9)
    estimate = solver.solve(problem.first_cavity())
    assert estimate.converged
    np.testing.assert_allclose(estimate.cavity, exact.cavity, atol=1e-6)
    np.testing.assert_allclose(solver.forecast(estimate, np.zeros(150))[0], exact.fixed, atol=1e-6)


CASES = {
    "default": (models.CorrelatedProbit, {}),
    "dense": (models.CorrelatedProbit, {"lambda1": 3.0}),
    "no kinship": (models.SparseProbit, {}),
    "gaussian": (models.LMMLasso, {"lambda1": 1.0}),
    "few genes": (models.CorrelatedProbit, {"lambda1": 1.0}),
    "covariates and batches": (models.CorrelatedProbit, {"lambda1": [1.0, None]}),
    "duplicates": (models.CorrelatedProbit, {"lambda1": 1.0}),
    "five cases": (models.CorrelatedProbit, {"lambda1": 1.0}),
    "huge weight": (models.CorrelatedProbit, {"lambda1": 1e4, "structure": False}),
    "by count": (models.CorrelatedProbit, {"lambda1": 1.0, "n_genes": 7}),
}


@pytest.mark.parametrize(
    "case",
    [
        name if name in ("dense", "few genes") else pytest.param(name, marks=pytest.mark.slow)
        for name in CASES
    ],
)
def test_a_whole_fit_equals_that_by_exact_sweeps(case, monkeypatch):
    adata, (kind, options) = confounded(120, 25 if case == "few genes" else 200), CASES[case]
    X, y, extra = adata.X, adata.obs["label"].to_numpy(), {}
    if case == "duplicates":
        X, y = X[np.arange(120) % 70][:, np.arange(200) % 150], y[np.arange(120) % 70]
    elif case == "five cases":
        y = X[:, 0] > np.sort(X[:, 0])[-6]
    elif case == "covariates and batches":
        batch = np.arange(120) % 6
        extra = {"covariates": adata.obs[["age"]], "kernels": [1.0 * (batch[:, None] == batch)]}
    exact = kind(**options).fit(X, y, **extra)
    treat_as_large(monkeypatch)
    anchors = count_calls(monkeypatch, anchored, "anchor_at")
    quick = kind(**options).fit(X, y, **extra)
    assert anchors
    assert quick.converged_
    assert quick.alpha_ == exact.alpha_
    np.testing.assert_array_equal(quick.lambda1_, exact.lambda1_)
    np.testing.assert_array_equal(quick.structure_weight_, exact.structure_weight_)
    np.testing.assert_allclose(quick.z_, exact.z_, atol=1e-6)
    np.testing.assert_allclose(X @ quick.coef_, X @ exact.coef_, atol=1e-6 * (1 + np.abs(exact.coef_).max()))
    np.testing.assert_allclose(quick._path["cv_loss"], exact._path["cv_loss"], rtol=2e-3)


def test_sweeps_finish_what_anchored_updates_do_not(monkeypatch):
    adata, model = confounded(80, 100), models.CorrelatedProbit(alpha=0.3, structure=False, lambda1=1.0)
    expected = model.fit(adata.X, adata.obs["label"]).coef_
    treat_as_large(monkeypatch)
    monkeypatch.setattr(anchored, "_MAX_UPDATES", 1)
    assert model.fit(adata.X, adata.obs["label"]).converged_
    np.testing.assert_allclose(model.coef_, expected, atol=1e-7)


def test_the_result_does_not_depend_on_the_number_of_threads(monkeypatch):
    adata, results = confounded(100, 2500), []
    treat_as_large(monkeypatch)
    monkeypatch.setattr(lapack, "_SPLIT_BYTES", 20_000)
    for threads in ("1", "3"):
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        model = models.CorrelatedProbit(lambda1=1.0).fit(adata.X, adata.obs["label"])
        results.append(np.r_[model.z_, model.coef_, model._path["cv_loss"]])
    np.testing.assert_array_equal(*results)


def test_a_folds_kinship_is_derived_from_the_cohorts():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(900, 600)) + rng.normal(size=(900, 2)) @ rng.normal(0, 0.4, (2, 600))
    values[rng.random(values.shape) < 0.01] = np.nan
    values[:, 0] = np.arange(900) == 3  # varies only in the held-out samples
    values[3, 1] = 300.0
    fold = np.arange(180, 900), np.arange(180)
    whole = LinearKinship(Genes.standardize(values))
    rebuilt = LinearKinship(whole.genes.subset(fold[0], np.float32))
    derived, cross = fold_kinships.split_kinship(whole, rebuilt, fold)
    assert derived.covariance.matrix.dtype == np.float32
    pairs = [
        (derived.covariance.matrix, rebuilt.covariance.matrix),
        *zip(cross, rebuilt.cross(whole.data(fold[1])), strict=True),
    ]
    for ours, exact in pairs:
        assert np.linalg.norm(ours - exact) < 0.015 * np.linalg.norm(exact)
    np.testing.assert_allclose(derived.covariance.matrix.mean(axis=0), 0, atol=1e-6)


@pytest.mark.slow
def test_cross_validation_of_a_large_cohort_scores_what_exact_refits_do(monkeypatch):
    adata, model = confounded(640, 400), models.CorrelatedProbit(lambda1=1.0)
    derived = count_calls(monkeypatch, fold_kinships, "_rescaled")
    quick = model.fit(adata.X, adata.obs["label"])._path["cv_loss"]
    assert len(derived) == 5
    for module in (ep, fold_kinships):
        monkeypatch.setattr(module, "LARGE", np.inf)
    np.testing.assert_allclose(quick, model.fit(adata.X, adata.obs["label"])._path["cv_loss"], rtol=2e-3)


@pytest.mark.parametrize("kind", ["linear", "group", "given"])
def test_a_factored_cross_equals_the_dense_one(kind, monkeypatch):
    values, training, new = np.random.default_rng(0).normal(size=(50, 6)), np.arange(40), np.arange(38, 50)
    names = np.array([*"abcd" * 11, "", "", "e", "e", "a", "b"])
    whole = {
        "linear": LinearKinship(Genes.standardize(values)),
        "group": GroupKinship(names),
        "given": GivenKinship(np.arange(50), LowRank(values)),
    }[kind]
    part = whole.subset(training)
    between, diagonal = part.cross(whole.data(new))
    monkeypatch.setattr(kinships, "is_low_rank", lambda *_: False)
    dense = GivenKinship(training, Dense(values @ values.T)) if kind == "given" else part
    expected = dense.cross(whole.data(new))
    whitening = part.covariance.factorize(np.full(40, 0.3))[0]
    assert isinstance(between, Factored)
    assert isinstance(expected[0], np.ndarray)
    np.testing.assert_allclose(between, expected[0], atol=1e-12)
    np.testing.assert_allclose(unexplained((between, diagonal), whitening), unexplained(expected, whitening))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The kinship is built from only")
def test_many_samples_of_few_genes_are_fitted_and_predicted_without_a_square_matrix():
    adata = confounded(4500, 20)
    gn.tl.correlated_probit(confounded(), alpha=0.5)  # loads the compiled code
    tracemalloc.start()
    try:
        gn.tl.correlated_probit(adata, lambda1=1.0)
        predicted = gn.get.model(adata, "correlated_probit").predict(adata.to_df())
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * 4500**2 / 3
    assert np.mean(predicted == adata.obs["label"]) > 0.7


def test_a_few_more_columns_need_no_new_factorisation():
    rng = np.random.default_rng(0)
    factor, columns, tau = rng.normal(size=(60, 80)) / 4, rng.normal(size=(60, 3)), rng.uniform(0.01, 0.6, 60)
    tau[:5] = 1e-7
    base, whole = Dense(factor @ factor.T), factor @ factor.T + columns @ columns.T
    others = [np.arange(60) != i for i in range(60)]
    system = whole + np.diag(1 / tau)
    cavities = [
        whole[i, i] - whole[i, rest] @ np.linalg.solve(system[np.ix_(rest, rest)], whole[i, rest])
        for i, rest in enumerate(others)
    ]
    for dtype, error in ((np.float64, 1e-7), (np.float32, 1e-4)):
        whitening, variances, half_log_det = Updated(
            base, columns, partial(base.factorize, dtype=dtype)
        ).factorize(tau)
        np.testing.assert_allclose(variances, cavities, rtol=error)
        np.testing.assert_allclose(
            whitening.adjoint(whitening.whiten(np.eye(60)).T), np.linalg.inv(system), atol=error
        )
        assert 2 * half_log_det == pytest.approx(np.linalg.slogdet(system * tau)[1], abs=10 * error)


def test_single_precision_changes_a_large_cohorts_results_by_little(monkeypatch):
    adata, results = confounded(520, 1200), []
    for least in (np.inf, 500):
        monkeypatch.setattr(gram, "_FLOAT32_FROM", least)
        fitted = gn.pp.suquan(adata, copy=True)
        gn.tl.correlated_probit(fitted, layer="suquan", lambda1=3, predictor=False)
        gn.tl.posterior(fitted)
        results.append(fitted.varm["correlated_probit"][["z", "pip"]].to_numpy())
    assert 0 < np.abs(results[0] - results[1]).max() < 1e-5


def test_a_stored_kinship_is_reused_only_if_it_is_that_of_the_genes():
    values = np.random.default_rng(0).normal(size=(30, 50))
    kinship = LinearKinship(Genes.standardize(values))
    matrix = kinship.covariance.matrix.copy()
    assert kinship.with_matrix(matrix).covariance.matrix is matrix
    matrix[3, 7] += 1e-6
    assert kinship.with_matrix(matrix) is kinship
