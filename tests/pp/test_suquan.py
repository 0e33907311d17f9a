import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import genonorm as gn
from genonorm._numerics.suquan import bounded
from tests.cohorts import expression, refused

METHODS = ["anchored", "spav", "bnd", "svd"]


@pytest.mark.parametrize("loss", ["logistic", "squared"])
@pytest.mark.parametrize("method", METHODS)
def test_layer_is_standardized_and_the_classifier_reads_it(method, loss):
    adata = expression()
    gn.pp.suquan(adata, method=method, loss=loss, n_iter=2)
    layer, model = adata.layers["suquan"], gn.get.model(adata, "suquan")
    np.testing.assert_allclose([layer.mean(axis=1), layer.var(axis=1) - 1], 0, atol=1e-12)
    np.testing.assert_allclose(model.decision_function(adata.to_df()), layer @ model.coef_ + model.intercept_)
    assert model.converged_
    assert method == "svd" or np.diff(model.target_).min() >= -1e-12
    assert roc_auc_score(adata.obs["case"], model.decision_function(adata.X)) > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("start", ["cauchy", "exponential"])
def test_the_authors_simulation_is_repaired(start):
    adata = gn.datasets.simulate_suquan(2000, 1000, corruption=start)
    train, y = adata.obs["train"].to_numpy(), adata.obs["label"].to_numpy()

    def auc(**options):
        model = gn.models.Suquan(alpha=0.03, **options).fit(adata.X[train], y[train])
        return roc_auc_score(y[~train], model.decision_function(adata.X[~train]))

    best = auc(start=adata.uns["true_target"], gamma=1e6)
    assert best > 0.88
    assert auc(start=start, gamma=1e6) < best - 0.05
    assert auc(method="bnd", n_iter=3) > best - 0.05
    assert auc(method="spav", n_iter=3) > best - 0.05


def test_only_labelled_training_samples_are_fitted_on():
    adata = expression()
    expected = gn.get.model(gn.pp.suquan(adata[5:30], copy=True), "suquan")
    adata.obs["case"] = adata.obs["case"].astype("boolean").mask(np.arange(40) < 5)
    gn.pp.suquan(adata, train="train")
    np.testing.assert_array_equal(adata.layers["suquan"], expected.transform(adata.X))
    assert list(adata.uns["suquan"]["samples"]) == list(adata.obs_names[5:30])


def test_a_missing_value_stays_missing_and_counts_as_its_genes_mean():
    adata = expression(missing=0.1)
    gn.pp.suquan(adata)
    layer, model = adata.layers["suquan"], gn.get.model(adata, "suquan")
    np.testing.assert_array_equal(np.isnan(layer), np.isnan(adata.X))
    filled = np.where(np.isnan(layer), np.nanmean(layer, axis=0), layer)
    np.testing.assert_allclose(model.decision_function(adata.X), filled @ model.coef_ + model.intercept_)


@pytest.mark.parametrize("method", METHODS)
def test_without_signal_the_previous_target_is_kept(method):
    adata = expression()
    adata.X[:] = adata.X[0]
    with pytest.warns(UserWarning, match="keeps the previous one"):
        gn.pp.suquan(adata, method=method, groups="none")
    model = gn.get.model(adata, "suquan")
    np.testing.assert_array_equal(model.target_, model.start_)


def test_linear_data_warn():
    adata = expression()
    adata.X = 2**adata.X
    with pytest.warns(UserWarning, match="pp.log2"):
        gn.pp.suquan(adata)
    with pytest.warns(UserWarning, match="pp.log2"):
        gn.tl.correlated_probit(adata, alpha=0.5)


def test_a_solver_that_stops_early_says_so(monkeypatch):
    monkeypatch.setattr(bounded, "_MAX_VERTICES", 1)
    adata = expression()
    with pytest.warns(UserWarning, match="not converged"):
        gn.pp.suquan(adata, method="bnd")
    assert not gn.get.model(adata, "suquan").converged_


@pytest.mark.parametrize(
    ("no", "yes", "positive"),
    [
        (0, 1, None),
        (-1, 1, None),
        (0.0, 1.0, None),
        (0.0, 1.0, True),
        ("False", "True", None),
        (True, False, False),
        ("tumour", "normal ", "Normal"),
        (2, 1, "1"),
    ],
)
@pytest.mark.parametrize("dtype", [object, "category"])
def test_labels_in_any_coding_give_the_same_fit(no, yes, positive, dtype):
    adata = expression()
    adata.obs["coded"] = pd.Series(
        [yes if case else no for case in adata.obs["case"]], adata.obs_names, dtype
    )
    gn.pp.suquan(adata, alpha=1)
    gn.pp.suquan(adata, "coded", positive=positive, alpha=1, key_added="other")
    np.testing.assert_array_equal(gn.get.model(adata, "other").coef_, gn.get.model(adata, "suquan").coef_)


@pytest.mark.parametrize("step", [gn.pp.suquan, gn.tl.correlated_probit, gn.evaluate.compare])
@pytest.mark.parametrize(
    ("label", "positive", "error", "message"),
    [
        (None, None, ValueError, "No label was given.*'case', 'train'"),
        ("absent", None, KeyError, "two-level columns are 'case'"),
        ("batch", "a", ValueError, r"has 3: 'a' \(14\), 'b' \(13\), 'c' \(13\)"),
        ("same", None, ValueError, "two classes, but has 1: 'x'"),
        ("lone", None, ValueError, "only one sample, 's0_0'"),
        ("text", None, ValueError, "'ill', 'well'. Name the cases with positive="),
        ("text", ["ill", "well"], ValueError, "must be one class"),
        (np.ones(40), None, ValueError, "must name an obs column"),
        ("text", "sick", ValueError, "'sick' is not a class"),
    ],
)
def test_bad_labels(step, label, positive, error, message):
    adata = expression()
    del adata.uns["label"]
    adata.obs = adata.obs.assign(
        same="x", lone=np.arange(40) == 0, text=np.where(adata.obs["case"], "ill", "well")
    )
    with refused(adata, message, error):
        step(adata, label, positive=positive)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "pav"},
        {"loss": "hinge"},
        {"n_iter": 0},
        {"alpha": 0},
        {"gamma": np.nan},
        {"start": "x"},
        {"rng": -1},
    ],
)
def test_bad_options_are_named(options):
    adata = expression()
    with refused(adata, f"{next(iter(options))}="):
        gn.pp.suquan(adata, **options)
