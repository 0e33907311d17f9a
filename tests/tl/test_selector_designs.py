"""Pairs, covariates, untestable genes and the tests alone, each against an independent value."""

import logging
from math import sqrt

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.model_selection import LeaveOneGroupOut, StratifiedKFold

import genonorm as gn
from benchmarks.calibration import paired_study
from genonorm._numerics.mixed.ep.propagation import propagate
from genonorm._numerics.mixed.ep.score_test import dispersion, left_out_margins
from genonorm._store.results import selectors
from genonorm.errors import DataWarning, StaleResultError, StaleResultWarning
from tests.cohorts import confounded, refused, through_file, through_h5ad

KEY = "correlated_probit"


def result(adata, **options):
    return gn.tl.correlated_probit(adata, copy=True, **{"predictor": False} | options)


def stored_null(adata, key):
    problem, genes = selectors.tested_problem(selectors.stored_training(adata, key), key)
    return problem, propagate(problem), genes


def scores(adata, **options):
    return result(adata, **options).varm[KEY]["z"].to_numpy()


def test_the_paired_score_is_that_of_conditional_logistic_regression():
    adata = paired_study(n_genes=200)
    differences = adata.X[1::2] - adata.X[::2]
    expected = differences.sum(axis=0) / np.sqrt((differences**2).sum(axis=0))
    np.testing.assert_allclose(scores(adata, paired="patient", kinship=None), expected, atol=1e-8)
    np.testing.assert_allclose(scores(adata, covariates="patient", kinship=None), expected, atol=1e-6)
    model = gn.models.SparseProbit(alpha=1).fit(adata.X, adata.obs["label"], paired=adata.obs["patient"])
    np.testing.assert_allclose(model.z_, expected, atol=1e-8)


def test_paired_effects_are_listed_and_the_kinship_spares_them():
    adata = paired_study()
    listed = gn.get.top_genes(result(adata, paired="Patient"), fdr=0.1).index
    assert adata.var["causal"][listed].sum() >= max(90, 0.9 * len(listed))


def test_the_kinship_corrects_for_a_hidden_factor_within_pairs():
    adata, rng = paired_study(n_genes=1000), np.random.default_rng(1)
    handling = 1.2 * adata.obs["label"].to_numpy() + rng.normal(size=40)
    adata.X[:, 20:] += np.outer(handling, rng.normal(0, 0.5, 980))
    with pytest.warns(gn.ConfoundingWarning, match="correlates 0.73"):
        table = result(adata, paired="patient").varm[KEY].iloc[20:]
    assert table["z_unadjusted"].std() > 1.5
    assert table["z"].std() < 1.2


@pytest.mark.parametrize("lazy", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_missing_value_costs_a_gene_one_pair(lazy):
    adata = paired_study(n_genes=200)
    adata.X[np.random.default_rng(0).random(adata.shape) < 0.05] = np.nan
    differences = adata.X[1::2] - adata.X[::2]
    expected = np.nansum(differences, axis=0) / np.sqrt(np.nansum(differences**2, axis=0))
    if lazy:
        adata.X = pytest.importorskip("dask.array").from_array(adata.X, chunks=(15, 70))
    np.testing.assert_allclose(scores(adata, paired="patient", kinship=None), expected, atol=1e-8)


def test_repeated_samples_of_one_class_get_a_kinship():
    adata = confounded(60)
    adata.obs["donor"] = adata.obs["label"] * 100 + adata.obs.groupby("label").cumcount() // 3
    assert list(result(adata, groups="donor", kinship=None).uns[KEY]["params"]["kinship"]) == [
        "kinship_donor"
    ]
    gn.tl.kinship(adata, kind="group", obs="donor", key_added="donors")
    assert result(adata, groups="donor", kinship="donors", lambda1=0).uns[KEY]["converged"]


def test_a_sample_without_its_partner_adds_nothing():
    adata = paired_study(n_genes=200)
    options = {"paired": "patient", "kinship": None}
    np.testing.assert_allclose(scores(adata[1:], **options), scores(adata[2:], **options), atol=1e-8)


@pytest.mark.slow
def test_pairs_stay_in_one_fold_and_a_new_patient_needs_none():
    adata = confounded(60)
    adata.obs["patient"] = adata.obs.groupby("label").cumcount()
    paired, grouped = (
        result(adata, predictor=True, key_added="r", **o)
        for o in ({"paired": "patient"}, {"groups": adata.obs["patient"]})
    )
    model, alike = gn.get.model(paired, "r"), gn.get.model(grouped, "r")
    np.testing.assert_array_equal(model.path_["cv_loss"], alike.path_["cv_loss"])
    np.testing.assert_array_equal(model.predict_proba(adata.to_df()), alike.predict_proba(adata.to_df()))
    with refused(adata, "would leak"):
        gn.tl.correlated_probit(adata, paired="patient", cv=StratifiedKFold(3, shuffle=True, random_state=0))


@pytest.mark.parametrize("options", [{"groups": "patient"}, {}])
def test_groups_that_are_pairs_are_taken_as_pairs(options):
    adata = paired_study(n_genes=200)[1:].copy()
    np.testing.assert_array_equal(scores(adata, **options), scores(adata, paired="patient"))


def test_a_kinship_of_pairs_points_to_paired():
    adata = paired_study(n_genes=200)[1:].copy()
    gn.tl.kinship(adata, kind="group", obs="patient", key_added="by_patient")
    with pytest.warns(DataWarning, match="Pass paired='patient'"):
        result(adata, kinship="by_patient", groups="none")


def test_a_kinship_of_weight_zero_is_recorded_and_said(caplog):
    adata = confounded(200, 150, confounding=1.5, n_causal=0)
    adata.obs["site"] = adata.obs.groupby("label").cumcount() % 4
    for name in ("site", "group"):
        gn.tl.kinship(adata, kind="group", obs=name, key_added=name)
    with caplog.at_level(logging.INFO, "genonorm"):
        record = result(adata, kinship=["site", "group"]).uns[KEY]
    assert list(record["weights"]["kinship"]) == ["site", "group"]
    assert record["weights"]["weight"][0] == 0 < record["weights"]["weight"][1]
    assert "'site' has a weight of 0" in caplog.text
    assert "'group' has a weight of 0" not in caplog.text
    assert "paired='site'" in caplog.text
    assert f"{record['listed']['uncorrected']} gene(s) are listed without" in caplog.text


def test_covariates_that_separate_by_their_number_give_the_partial_correlation():
    rng, names = np.random.default_rng(0), [f"x{k}" for k in range(25)]
    obs = (
        pd.DataFrame(rng.normal(size=(40, 25)), columns=names).assign(y=np.arange(40) < 20).rename(index=str)
    )
    adata, design = ad.AnnData(rng.normal(size=(40, 50)), obs=obs), np.c_[np.ones(40), obs[names]]
    leave = np.eye(40) - design @ np.linalg.pinv(design)
    expected = stats.pearsonr(leave @ adata.X, leave @ obs[["y"]].to_numpy(float), axis=0).statistic
    found = scores(adata, label="y", covariates=names, kinship=None, predictor=True, alpha=0.5)
    np.testing.assert_allclose(found, sqrt(40 - 26) * expected, atol=1e-8)


def test_dispersion_and_left_out_margins_equal_their_definitions():
    adata = confounded(40, 150)
    adata.obs["x"] = np.random.default_rng(0).normal(size=40)
    problem, null, _ = stored_null(result(adata, covariates=["age", "x"], lambda1=1, structure=False), KEY)
    design = problem.design
    sites, kernel = problem.sites(null.cavity), problem.covariance.matrix
    total = kernel + np.diag(1 / sites.precision)

    def fit(rows):
        inverse = np.linalg.inv(total[np.ix_(rows, rows)])
        solve = np.linalg.solve(design[rows].T @ inverse @ design[rows], design[rows].T @ inverse)
        return solve @ sites.response[rows], inverse - inverse @ design[rows] @ solve

    fixed, projection = fit(np.arange(40))
    dual = projection @ sites.response
    assert dispersion(problem, null) == pytest.approx(dual @ dual / np.trace(projection), rel=1e-6)
    own_fixed, rest = fit(np.arange(1, 40))
    predicted = design[0] @ own_fixed + kernel[0, 1:] @ rest @ sites.response[1:]
    expected = predicted - design[0] @ fixed + np.mean(design @ fixed)
    assert left_out_margins(problem, null)[0] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    "options", [{}, {"paired": "patient", "covariates": "age", "kinship": ["kinship", "few"]}]
)
def test_the_tests_alone_equal_the_full_fit_and_give_their_null_model_back(options, tmp_path):
    adata = confounded()
    adata.obs["patient"] = adata.obs.groupby("label").cumcount()
    gn.tl.kinship(adata, mask_var="control", key_added="few")
    alone, full = (
        through_h5ad(result(adata, **options), tmp_path),
        result(adata, predictor=True, alpha=0.5, **options),
    )
    pd.testing.assert_frame_equal(alone.varm[KEY], full.varm[KEY].assign(coef=np.nan), check_index_type=False)
    problem, null, genes = stored_null(alone[::-1, ::-1].copy(), KEY)
    genes = genes.columns(np.arange(200))
    variances = dispersion(problem, null) * null.projection.variances(genes)
    np.testing.assert_allclose(null.dual @ genes / np.sqrt(variances), full.varm[KEY]["z"], atol=1e-6)
    for read in (lambda: gn.get.model(alone, KEY), lambda: gn.tl.stability_selection(alone)):
        with refused(alone, "predictor=True"):
            read()


@pytest.mark.parametrize("changed", ["patient", "family", "group", "age", "mine", "other"])
def test_all_that_the_selector_reads_is_fingerprinted(changed):
    adata = confounded()
    adata.obs = adata.obs.assign(patient=adata.obs.groupby("label").cumcount(), family=np.arange(90))
    adata.obsp["mine"], adata.layers["other"] = np.diag(np.arange(90.0)), adata.X[:, ::-1] ** 2
    recipes = {
        "b": {"kind": "group", "obs": "group"},
        "a": {"kind": "rbf", "obs": "age"},
        "o": {"layer": "other"},
    }
    for key, recipe in recipes.items():
        gn.tl.kinship(adata, key_added=key, **recipe)
    adata = result(adata, kinship=["mine", *recipes], paired="patient", groups="family")
    slot = {"mine": adata.obsp, "other": adata.layers}.get(changed, adata.obs)
    slot[changed] = np.asarray(slot[changed])[::-1].copy()
    with pytest.warns(StaleResultWarning, match=f"'{changed}'"):
        gn.get.top_genes(adata)
    with pytest.raises(StaleResultError, match=f"'{changed}'"):
        stored_null(adata, KEY)


@pytest.mark.parametrize("why", ["constant", "not expressed"])
@pytest.mark.slow
def test_an_untestable_gene_is_as_good_as_absent(why, tmp_path):
    adata = confounded(70, 260)
    out = np.arange(260) >= 200
    if why == "constant":
        adata.X[:, out] = -0.5
    gn.pp.quantile_normalize(adata, target="gaussian", key_added="q")
    if why == "not expressed":
        adata.var["expressed"] = ~out
    assert adata.layers["q"][:, out].std(axis=0).min() > 0.01
    absent = ad.AnnData(adata.layers["q"][:, ~out], adata.obs, adata.var[~out], uns={"label": "label"})
    for data, layer in ((adata, "q"), (absent, None)):
        gn.tl.kinship(data, mask_var="control", layer=layer, key_added="controls")
        gn.tl.correlated_probit(data, layer=layer, kinship=["kinship", "controls"], lambda1=[1, 1])
        gn.tl.predict(data, through_file(gn.get.model(data, KEY), tmp_path), layer=layer)
    assert adata.varm[KEY]["z"][out].isna().all()
    pd.testing.assert_frame_equal(adata.varm[KEY][~out], absent.varm[KEY], atol=1e-6)
    np.testing.assert_allclose(adata.obsp["kinship"], absent.obsp["kinship"], atol=1e-12)
    np.testing.assert_allclose(adata.obsp["controls"], absent.obsp["controls"], atol=1e-12)
    np.testing.assert_allclose(adata.obs["prediction"], absent.obs["prediction"], atol=1e-6)


@pytest.mark.filterwarnings("ignore::genonorm.ConfoundingWarning")
@pytest.mark.parametrize("options", [{}, {"paired": "patient"}])
def test_three_against_three_is_fitted_and_told_that_it_cannot_list(options):
    adata = paired_study(n_genes=500)[:6].copy()
    with pytest.warns(DataWarning, match="6 samples.*tl.differential"):
        gn.tl.correlated_probit(adata, **options)
    assert np.isfinite(adata.varm[KEY][["z", "coef"]]).all(axis=None)
    assert gn.get.model(adata, KEY).converged_


def test_a_list_that_the_correction_empties_warns_with_both_counts():
    rng = np.random.default_rng(0)
    label = np.arange(120) < 60
    hidden = np.column_stack([0.9 * label + rng.normal(size=120), 1.5 * rng.normal(size=(120, 2))])
    loadings = np.repeat(np.eye(3), 300, axis=1)
    adata = ad.AnnData(1.5 * hidden @ loadings + rng.normal(size=(120, 900)), obs={"y": label})
    uncorrected = len(gn.get.top_genes(result(adata, label="y", kinship=None), fdr=0.1))
    with pytest.warns(
        gn.ConfoundingWarning, match=f"data: the kinship explains every.* {uncorrected} gene.* 0 with"
    ):
        record = result(adata, label="y").uns[KEY]
    assert (record["listed"]["uncorrected"], record["listed"]["corrected"]) == (uncorrected, 0)


@pytest.mark.parametrize(
    ("classes", "positive"), [(["normal", "tumour"], "normal"), ([0, 1], 0), ([False, True], False)]
)
def test_a_stored_model_scores_against_the_labels_own_classes(classes, positive, tmp_path):
    adata = confounded()
    adata.obs["state"] = np.array(classes)[adata.obs["label"].to_numpy(int)]
    fitted = result(adata, label="state", positive=positive, predictor=True, alpha=0.4)
    model, frame = through_file(gn.get.model(fitted, KEY), tmp_path), adata.to_df()
    expected = np.mean(model.predict(frame) == (adata.obs["state"] == positive))
    assert model.score(frame, adata.obs["state"]) == expected > 0.8
    with pytest.raises(ValueError, match="'other', and the model's classes are"):
        model.score(frame, ["other"] * 90)


def test_a_splitter_chooses_the_penalty_and_the_result_is_saved(tmp_path):
    adata = confounded()
    fitted = through_h5ad(result(adata, predictor=True, groups="group", cv=LeaveOneGroupOut()), tmp_path)
    folds = list(LeaveOneGroupOut().split(adata.X, groups=adata.obs["group"]))
    expected = gn.models.CorrelatedProbit(cv=folds).fit(adata.X, adata.obs["label"])
    np.testing.assert_allclose(
        gn.get.model(fitted, KEY).path_["cv_loss"], expected.path_["cv_loss"], rtol=1e-6
    )


def test_two_empty_lists_raise_no_confounding_warning():
    rng, y = np.random.default_rng(0), np.arange(6) < 3
    adata = ad.AnnData(rng.normal(size=(6, 500)) + np.outer(y, rng.normal(0, 2, 500)), obs={"y": y})
    with pytest.warns(DataWarning) as caught:
        record = result(adata, label="y").uns[KEY]
    assert record["listed"]["uncorrected"] == 0
    assert ["With 6 samples" in str(warning.message) for warning in caught] == [True]


def test_two_small_batches_are_not_taken_for_pairs(caplog):
    obs = {"y": np.arange(7) % 2 == 0, "type": list("aaabbbb")}
    adata = ad.AnnData(np.random.default_rng(0).normal(size=(7, 50)), obs=obs)
    gn.tl.kinship(adata, kind="group", obs="type", key_added="by_type")
    with caplog.at_level(logging.INFO, "genonorm"):
        result(adata, label="y", kinship="by_type")
    assert "pass paired='type'" in caplog.text
