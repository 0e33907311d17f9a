import anndata as ad
import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler

import genonorm as gn
from genonorm.evaluate._splits import make_splits
from tests import affymetrix_files as files
from tests.cohorts import confounded, expression, refused, through_file, through_h5ad

FITTED = []


class Spy(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        FITTED.append(set(X[:, -1]))
        return self

    def transform(self, X):
        return X[:, :-1]


def test_scores_and_the_corrected_paired_interval():
    result = gn.evaluate.compare(expression(45), methods=["median", "cauchy"], n_repeats=2)
    scores, summary = result.scores, result.summary()
    assert list(scores) == ["method", "repeat", "fold", "auc", "accuracy"]
    assert list(summary.index) == ["median", "cauchy"]
    first, second = scores["auc"].to_numpy().reshape(2, 6)
    expected = stats.t.interval(
        0.95, 5, np.mean(second - first), np.sqrt((1 / 6 + 1 / 2) * np.var(second - first, ddof=1))
    )
    np.testing.assert_allclose(summary.loc["cauchy", ["ci_low", "ci_high"]], expected)
    assert summary.loc["median", "auc"] == pytest.approx(first.mean())
    assert result.summary("cauchy").loc["median", "difference"] == -summary.loc["cauchy", "difference"]


@pytest.mark.filterwarnings(
    "ignore:.*\\bC\\b.*deprecated:FutureWarning"
)  # its successor needs scikit-learn 1.10
@pytest.mark.parametrize("method", ["raw", "cauchy"])
def test_each_score_is_that_of_a_scikit_learn_ridge_on_the_alpha_grid(method):
    adata = expression(90)
    X, y = adata.X, adata.obs["case"].to_numpy()
    X = X if method == "raw" else stats.cauchy.ppf(stats.rankdata(X, axis=1) / 61)
    scores = gn.evaluate.compare(adata, methods=[method], n_repeats=1).scores
    for split, auc in zip(make_splits(y, None, 3, 1, 0), scores["auc"], strict=True):
        alphas = np.geomspace(1e-5, 1, 11) * X[split.train].var(axis=0).sum()
        peers = [
            LogisticRegression(C=1 / (120 * alpha), solver="newton-cholesky", tol=1e-10) for alpha in alphas
        ]
        margins = [
            peer.fit(X[split.train], y[split.train]).decision_function(X[split.test]) for peer in peers
        ]
        assert min(abs(roc_auc_score(y[split.test], margin) - auc) for margin in margins) < 1e-12


def test_default_methods_give_the_same_scores_whatever_n_jobs():
    one, two = (gn.evaluate.compare(expression(), n_repeats=1, n_jobs=n_jobs).scores for n_jobs in (1, 2))
    pd.testing.assert_frame_equal(one, two, check_exact=True)
    assert {"raw", "median", "suquan", "suquan-svd", "suquan-bnd", "suquan-spav"} <= set(one["method"])


def test_transformers_see_only_whole_training_groups():
    adata = expression(48)
    adata.X[:, -1], adata.obs["patient"] = np.arange(48), np.arange(48) % 15
    FITTED.clear()
    gn.evaluate.compare(adata, methods={"spy": Spy()}, groups="patient", n_repeats=1)
    held_out = [set(range(48)) - seen for seen in FITTED]
    assert sorted(row for rows in held_out for row in rows) == list(range(48))
    assert sum(len({row % 15 for row in rows}) for rows in held_out) == 15


@pytest.mark.slow
def test_noise_scores_a_half():
    methods = {name: name for name in ("median", "suquan", "suquan-svd", "suquan-bnd", "suquan-spav")}
    scores = []
    for seed in range(25):
        adata = expression(90, 30, seed)
        adata.X = np.random.default_rng(seed).normal(size=adata.shape)
        result = gn.evaluate.compare(
            adata, methods=methods | {"best": SelectKBest(k=3)}, cv=2, n_repeats=1, n_jobs=1
        )
        scores.append(result.summary()["auc"])
    np.testing.assert_allclose(np.mean(scores, axis=0), 0.5, atol=0.05)


@pytest.mark.parametrize("compare", [gn.evaluate.compare, gn.evaluate.compare_selectors])
@pytest.mark.filterwarnings("ignore:The layer 'derived' has changed")
def test_a_layer_that_saw_the_labels_is_refused_however_it_got_here(compare, tmp_path):
    adata = expression()
    gn.pp.suquan(adata, train="train")
    gn.pp.quantile_normalize(adata, layer="suquan", key_added="derived")
    gn.pp.log2(adata, layer="derived", key_added="twice derived")
    adata.layers["copied"] = adata.layers["suquan"].astype(np.float32)
    on_arrays = gn.models.Suquan().fit(adata.X[:30], adata.obs["case"][:30])
    gn.pp.apply(adata, through_file(on_arrays, tmp_path), key_added="applied")
    gn.pp.quantile_normalize(adata, key_added="derived")
    adata = through_h5ad(adata, tmp_path)
    for layer in ("suquan", "twice derived", "copied", "applied"):
        with refused(adata, f"'{layer}' comes from a SUQUAN fit that saw the labels of 30 samples"):
            compare(adata, layer=layer)


def test_a_layer_fitted_on_other_samples_is_accepted():
    adata, new = expression(80)[:40].copy(), expression(80)[40:].copy()
    new.obs_names = adata.obs_names
    gn.pp.apply(new, gn.get.model(gn.pp.suquan(adata, copy=True), "suquan"))
    assert len(gn.evaluate.compare(new, layer="suquan", methods="raw", n_repeats=1).scores) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": {"spy": Spy(), "other": "quantile"}}, "'quantile' is not known.*'suquan-spav'"),
        ({"methods": {"spy": Spy(), "rma": "rma"}}, "needs raw probes"),
        ({"methods": {"spy": Spy(), "odd": Spy}}, "'odd' is not a scikit-learn estimator.*transform"),
        ({"methods": []}, "empty"),
        ({"cv": 17}, "16 samples, fewer than the 17 folds"),
        ({"groups": "batch", "cv": 4}, "3 groups, fewer than"),
        ({"n_jobs": 0}, "n_jobs=0"),
    ],
)
def test_errors_come_before_any_fit(options, message):
    FITTED.clear()
    with pytest.raises(ValueError, match=message):
        gn.evaluate.compare(expression(), **{"methods": {"spy": Spy()}} | options)
    assert not FITTED


def test_rma_is_fitted_in_each_fold(tmp_path, monkeypatch):
    chip = files.make_chip("Small", columns=40, rows=40, sizes=[8] * 60)
    cels = files.write_scans(tmp_path / "cel", chip, files.simulate_scans(chip, 12))
    adata = gn.io.read_cel(cels, layout=files.write(tmp_path / "small.rda", files.cdf_rda(chip)))
    adata.obs["case"] = np.arange(12) % 2
    adata.obsm["probes"][1::2, :80] *= 4
    sizes, fit = [], gn.models.RMA.fit_transform
    monkeypatch.setattr(
        gn.models.RMA, "fit_transform", lambda self, X: sizes.append(X.shape[0]) or fit(self, X)
    )
    assert gn.evaluate.compare(adata, "case", methods=["rma"], n_repeats=1).summary()["auc"].item() == 1
    assert sizes == [8, 8, 8]


@pytest.mark.filterwarnings("ignore::genonorm.ConfoundingWarning")
def test_selectors_score_as_their_estimators_do():
    adata = confounded()
    X, y = adata.X, adata.obs["label"].to_numpy()
    chosen = {
        "correlated-probit": gn.models.CorrelatedProbit,
        "sparse-probit": gn.models.SparseProbit,
        "gp": gn.models.GPClassifier,
        "lmm-lasso": gn.models.LMMLasso,
    }
    scores = gn.evaluate.compare_selectors(adata, cv=2, n_repeats=1).scores.set_index(["method", "fold"])
    split = make_splits(y, None, 2, 1, 0)[1]
    for name, estimator in chosen.items():
        model = estimator() if name == "gp" else estimator(rng=split.seed)
        expected = roc_auc_score(
            y[split.test], model.fit(X[split.train], y[split.train]).decision_function(X[split.test])
        )
        assert scores["auc"][name, 1] == pytest.approx(expected)


def test_selectors_by_training_size_with_a_known_kinship():
    adata = confounded(120, 50, model="authors", confounding=3.0)
    methods = {"plain": gn.models.SparseProbit(alpha=0.5), "ours": gn.models.CorrelatedProbit(alpha=0.5)}
    result = gn.evaluate.compare_selectors(
        adata, methods=methods, kinship="true_kinship", train_size=[0.75, 20], n_repeats=1
    )
    summary = result.summary()
    assert list(summary.index) == [("plain", 20), ("plain", 90), ("ours", 20), ("ours", 90)]
    assert summary["difference"]["ours", 90] > 0.15
    for size in (120, 1.5, 2):
        with pytest.raises(ValueError, match="train_size"):
            gn.evaluate.compare_selectors(adata, train_size=size)


def test_splits_by_size_are_stratified_nested_and_keep_groups_whole():
    y, groups = np.where(np.arange(100) < 30, 1.0, -1.0), np.arange(100) // 2
    splits = make_splits(y, groups, 2, 2, 0, [20, 60])
    for small, large in zip(splits[::2], splits[1::2], strict=True):
        assert (len(small.train), len(large.train), np.sum(y[small.train] > 0)) == (20, 60, 6)
        assert set(small.train) < set(large.train)
        assert not set(groups[large.train]) & set(groups[large.test])


def test_suquan_values_are_traced_after_a_move_and_suspected_without_a_record():
    adata = expression()
    gn.pp.suquan(adata, method="svd")
    joined = ad.concat([adata[:20], adata[20:]])
    with pytest.warns(UserWarning, match="looks like SUQUAN's output"):
        gn.evaluate.compare(joined, "case", layer="suquan", methods="raw", n_repeats=1)
    adata.X = adata.layers.pop("suquan")
    with refused(adata, "X comes from a SUQUAN fit"):
        gn.evaluate.compare(adata)
    gn.pp.suquan(adata, key_added="again")
    with pytest.warns(UserWarning, match="'svd' method.*not calibrated"):
        gn.tl.correlated_probit(adata, layer="again", kinship=None, alpha=1)


def test_pandas_output_changes_no_score():
    methods = {"median": "median", "suquan": "suquan", "scaled": StandardScaler()}
    expected = gn.evaluate.compare(expression(), methods=methods, n_repeats=1).scores
    with config_context(transform_output="pandas"):
        scores = gn.evaluate.compare(expression(), methods=methods, n_repeats=1, n_jobs=1).scores
    pd.testing.assert_frame_equal(scores, expected)


@pytest.mark.slow
def test_a_warning_from_worker_processes_reaches_the_caller_once():
    adata = expression()
    adata.X = 2**adata.X
    with joblib.parallel_config("loky", n_jobs=2), pytest.warns(UserWarning, match="pp.log2") as caught:
        gn.evaluate.compare(adata, methods="suquan", n_repeats=1)
    assert len(caught) == 1
