import inspect
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import log_ndtr, ndtr
from sklearn.linear_model import Lasso
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from genonorm import models
from genonorm._numerics.mixed.ep.covariance import _DENSE_COPIES
from tests.cohorts import confounded, expression


def arrays(n=60, p=40):
    adata = confounded(n, p)
    return adata.X, adata.obs["label"].to_numpy()


@pytest.mark.slow
def test_a_dense_fit_needs_no_more_memory_than_its_refusal_allows_for(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    model, (X, y) = models.CorrelatedProbit(lambda1=1.0, structure=False), arrays(400, 150)
    model.fit(*arrays())  # loads the compiled code
    tracemalloc.start()
    try:
        model.fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < _DENSE_COPIES * 8 * len(X) ** 2


def test_sparse_probit_equals_a_general_solver():
    X, y = arrays()
    model, signs = models.SparseProbit(alpha=0.3).fit(X, y), 2.0 * y - 1

    def objective(x):
        return (
            -log_ndtr(signs * (x[0] + X @ (x[1:41] - x[41:]))).sum() + 0.3 * model.lambda_max_ * x[1:].sum()
        )

    bounds = [(None, None)] + [(0, None)] * 80
    best = optimize.minimize(
        objective, np.zeros(81), method="SLSQP", bounds=bounds, options={"ftol": 1e-13}
    ).x
    np.testing.assert_allclose(model.coef_, best[1:41] - best[41:], atol=1e-5)
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], ndtr(best[0] + X @ model.coef_), atol=1e-5)


def test_lmm_lasso_equals_a_whitened_lasso():
    X, y = arrays()
    model = models.LMMLasso(lambda1=2.0, alpha=0.3).fit(X, y)
    whiten = np.linalg.inv(np.linalg.cholesky(np.eye(60) + 2 * X @ X.T / 40))
    centred = np.where(y, 1.0, -1.0) - np.mean(
        2.0 * y - 1
    )  # the constant is an eigenvector of the covariance
    peer = Lasso(0.3 * model.lambda_max_ / 60, fit_intercept=False, tol=1e-12).fit(
        whiten @ X, whiten @ centred
    )
    np.testing.assert_allclose(model.coef_, peer.coef_, atol=1e-7)


@pytest.mark.parametrize(
    "model",
    [models.GPClassifier(lambda1=2.0), models.CorrelatedProbit(lambda1=2.0, structure=False, alpha=0.7)],
)
@pytest.mark.filterwarnings("ignore::genonorm.ConfoundingWarning")
def test_predictions_agree_with_sampling_the_posterior(model):
    X, y = arrays(16, 30)
    model.fit(X[:10], y[:10])
    scaled = (X - X[:10].mean(axis=0)) / X[:10].std(axis=0)
    assert model.structure_weight_[0] == 0
    rng = np.random.default_rng(0)
    latent = model.intercept_ + (model.coef_ + rng.normal(0, np.sqrt(2 / 30), (200_000, 30))) @ scaled.T
    likelihood = np.exp(log_ndtr((2.0 * y[:10] - 1) * latent[:, :10]).sum(axis=1))
    expected = np.average(ndtr(latent[:, 10:]), axis=0, weights=likelihood)
    np.testing.assert_allclose(model.predict_proba(X[10:])[:, 1], expected, atol=0.015)
    assert model.log_evidence_ == pytest.approx(np.log(likelihood.mean()), abs=0.04)


@pytest.mark.filterwarnings("ignore::genonorm.ConfoundingWarning")
def test_structure_is_the_leading_components_as_a_kernel_of_their_own():
    adata = confounded(130, 400, confounding=2.0)
    X, y = adata.X, adata.obs["label"].to_numpy()
    model = models.CorrelatedProbit(lambda1=1.0, alpha=0.5).fit(X[:100], y[:100])
    scaled = (X - X[:100].mean(axis=0)) / X[:100].std(axis=0)
    _, singular, axes = np.linalg.svd(scaled[:100], full_matrices=False)
    omega = np.polyval([0.56, -0.95, 1.82, 1.43], 100 / 400)
    scores = scaled @ axes[singular**2 > omega**2 * np.median(singular**2)].T
    kernel = scores @ scores.T / 400
    weight = 2 * model.structure_weight_[0] * np.diag(kernel)[:100].mean()
    plain = models.CorrelatedProbit(lambda1=[1.0, weight], structure=False, alpha=0.5)
    plain.fit(X[:100], y[:100], kernels=[kernel[:100, :100]])
    assert weight > 0
    np.testing.assert_allclose(model.z_, plain.z_, atol=1e-6)
    pair = (kernel[100:, :100], np.diag(kernel)[100:])
    np.testing.assert_allclose(
        model.predict_proba(X[100:]), plain.predict_proba(X[100:], kernels=[pair]), atol=1e-6
    )


def test_cross_validation_scores_what_a_refit_would_predict():
    from genonorm._numerics.folds import folds_in_order

    X, y = arrays(70, 100)
    path = models.CorrelatedProbit(lambda1=1.0, structure=False).fit(X, y).path_
    for step in (0, 12, 29):
        model, loss = models.CorrelatedProbit(lambda1=1.0, structure=False, alpha=path["alphas"][step]), 0
        for train, test in folds_in_order(5, y, 0, None, np.sum(stats.zscore(X) ** 2, axis=1)):
            loss -= stats.bernoulli.logpmf(
                y[test], model.fit(X[train], y[train]).predict_proba(X[test])[:, 1]
            ).sum()
        assert path["cv_loss"][step] == pytest.approx(loss / 70, rel=2e-3)


@pytest.mark.slow
def test_pipeline_under_cross_val_score():
    adata = expression(60)
    pipeline = make_pipeline(models.Suquan(), models.CorrelatedProbit(alpha=0.4))
    labels = np.where(adata.obs["case"], "tumour", "normal")
    assert (
        cross_val_score(pipeline, adata.to_df(), labels, cv=3, scoring="roc_auc", error_score="raise").mean()
        > 0.85
    )


def test_the_model_keeps_its_own_training_matrix_and_matches_genes_by_name():
    adata = expression()
    frame = adata.to_df()
    model = models.GPClassifier(lambda1=1.0).fit(frame, adata.obs["case"])
    new = frame.copy()
    before = model.predict_proba(new)
    frame.iloc[:] = 0.0
    np.testing.assert_allclose(model.predict_proba(new.iloc[:, ::-1].assign(extra=1.0)), before)
    assert not model.coef_.any()


def test_kernels_and_covariates_are_checked():
    X, y = arrays()
    with pytest.raises(ValueError, match=r"kernels\[0\] has shape \(5, 5\), but 60 samples"):
        models.CorrelatedProbit().fit(X, y, kernels=[np.eye(5)])
    with pytest.raises(ValueError, match=r"kernels=\[K\]"):
        models.CorrelatedProbit().fit(X, y, kernels=np.eye(60))
    model = models.SparseProbit(alpha=0.5).fit(X, y, kernels=[np.eye(60)], covariates=X[:, :1] ** 2)
    with pytest.raises(ValueError, match="'covariate 0', which are missing"):
        model.predict(X, kernels=[(np.eye(60), np.ones(60))])
    with pytest.raises(ValueError, match="fitted with 1 kernel"):
        model.predict(X, covariates=X[:, :1])
    with pytest.raises(ValueError, match="must be a pair"):
        model.predict(X, kernels=[np.eye(60)], covariates=X[:, :1])


@pytest.mark.parametrize("model", [models.Suquan(), models.SparseProbit(alpha=0.3)])
@pytest.mark.parametrize("names", [np.arange(1000, 1060), pd.CategoricalIndex([f"g{j}" for j in range(60)])])
def test_any_kind_of_column_name_is_a_name(model, names):
    adata = expression()
    frame = adata.to_df().set_axis(names, axis=1)
    model.fit(frame, adata.obs["case"].astype("boolean"))
    np.testing.assert_allclose(model.decision_function(frame.iloc[:, ::-1]), model.decision_function(frame))
    assert model.predict(frame).dtype == bool


def test_transform_keeps_the_genes_with_a_weight_by_name():
    adata = confounded()
    frame = adata.to_df()
    model = models.CorrelatedProbit(n_genes=4).set_output(transform="pandas").fit(frame, adata.obs["label"])
    pd.testing.assert_frame_equal(
        model.transform(frame.iloc[:, ::-1]), frame.loc[:, model.coef_ != 0], check_column_type=False
    )
    assert len(model.get_support(indices=True)) == 4
    qvalues = stats.false_discovery_control(2 * stats.norm.sf(np.abs(model.z_)))
    for fdr in (0.001, 0.3, 0.9):
        np.testing.assert_array_equal(model.get_support(fdr=fdr), qvalues <= fdr)


def test_a_mask_means_missing():
    X, y = arrays()
    X[:20, 5] = -999
    masked, gappy = np.ma.masked_equal(X, -999), np.where(X == -999, np.nan, X)
    model, expected = (models.SparseProbit(alpha=0.3).fit(values, y) for values in (masked, gappy))
    np.testing.assert_array_equal(model.z_, expected.z_)
    np.testing.assert_array_equal(model.predict_proba(masked), expected.predict_proba(gappy))
    with pytest.raises(ValueError, match="missing or infinite for 20"):
        model.fit(gappy, y, covariates=masked[:, 5])
    with pytest.raises(ValueError, match="missing"):
        model.fit(gappy, np.ma.masked_array(y, np.arange(60) < 2))
    with pytest.raises(ValueError, match="missing"):
        model.fit(gappy, y, kernels=[np.ma.masked_equal(np.eye(60), 0)])


@pytest.mark.parametrize("name", ["CorrelatedProbit", "SparseProbit", "GPClassifier", "LMMLasso"])
def test_help_shows_readable_signatures(name):
    kind = getattr(models, name)
    for function in (kind, kind.fit, kind.predict_proba, kind.score):
        assert len(str(inspect.signature(function))) < 300
