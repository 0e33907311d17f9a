import re

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

import genonorm as gn
from genonorm._numerics.mixed.ep import propagation as ep
from tests.cohorts import confounded, expression, refused, through_h5ad


def table(adata, **options):
    return gn.get.top_genes(gn.tl.correlated_probit(adata, copy=True, **{"alpha": 0.5} | options))


def fitted(adata, **options):
    return gn.get.model(gn.tl.correlated_probit(adata, copy=True, **options), "correlated_probit")


def test_table_is_the_score_test_with_benjamini_hochberg():
    adata = confounded()
    adata.X[:, 7] = 3.3
    gn.tl.correlated_probit(adata)
    genes = gn.get.top_genes(adata)
    tested = genes.iloc[:-1]
    assert (genes.index[-1], genes["coef"].iloc[-1]) == ("gene7", 0)
    assert genes.iloc[-1][["z", "pvalue", "qvalue", "confounding"]].isna().all()
    assert tested["pvalue"].is_monotonic_increasing
    np.testing.assert_allclose(tested["pvalue"], stats.chi2.sf(tested["z"] ** 2, 1))
    np.testing.assert_allclose(tested["qvalue"], multipletests(tested["pvalue"], method="fdr_bh")[1])
    np.testing.assert_allclose(genes["z_unadjusted"], table(adata, kinship=None)["z"][genes.index])
    assert list(gn.get.top_genes(adata, fdr=0.2).index) == list(tested.index[tested["qvalue"] <= 0.2])
    assert len(gn.get.top_genes(adata, fdr=1, n=4)) == 4
    assert "kinship" in adata.obsp


def test_confounding_is_the_correlation_with_the_first_component_without_structure():
    adata = confounded()
    first = np.linalg.svd(adata.X, full_matrices=False)[0][:, :1]
    expected = np.abs(stats.pearsonr(adata.X, first, axis=0).statistic)
    np.testing.assert_allclose(
        table(adata, structure=False)["confounding"][adata.var_names], expected, atol=1e-9
    )


def test_kinship_formulas():
    adata = expression(missing=0.05)
    adata.obs.loc[adata.obs_names[:2], "batch"] = np.nan
    gn.tl.kinship(adata, train="train", mask_var=np.arange(60) < 20)
    gn.tl.kinship(adata, kind="group", obs="batch", key_added="group")
    gn.tl.kinship(adata, kind="rbf", obs="age", key_added="rbf")

    frame = adata.to_df().iloc[:, :20]
    frame = frame.fillna(frame[:30].mean())
    scaled = ((frame - frame[:30].mean()) / frame[:30].std(ddof=0)).to_numpy()
    batch, age = adata.obs["batch"].cat.codes.to_numpy(), stats.zscore(adata.obs["age"].to_numpy())
    np.testing.assert_allclose(adata.obsp["kinship"], scaled @ scaled.T / 20, atol=1e-12)
    np.testing.assert_array_equal(
        adata.obsp["group"], (batch[:, None] == batch) & (batch >= 0) | np.eye(40, dtype=bool)
    )
    np.testing.assert_allclose(adata.obsp["rbf"], np.exp(-((age[:, None] - age) ** 2) / 2))


def test_the_kinship_is_rebuilt_on_the_fitted_samples():
    adata = confounded()
    expected = table(adata[:72].copy(), alpha=None)
    gn.tl.kinship(adata)
    pd.testing.assert_frame_equal(table(adata[:72], alpha=None), expected)
    adata.X[72:] = 1e6
    pd.testing.assert_frame_equal(table(adata, train="train", alpha=None), expected)


@pytest.mark.parametrize("recipe", [{}, {"kind": "group", "obs": "group"}, {"kind": "rbf", "obs": ["age"]}])
def test_a_users_copy_of_a_kinship_gives_the_same_scores(recipe):
    adata = confounded()
    gn.tl.kinship(adata, **recipe)
    adata.obsp["mine"] = 7 * adata.obsp["kinship"]
    options = {"lambda1": 2.0, "structure": False}
    pd.testing.assert_frame_equal(
        table(adata, kinship="mine", **options)[["z", "coef"]],
        table(adata, **options)[["z", "coef"]],
        atol=1e-6,
    )


def test_a_matrix_written_over_the_recipe_is_used_as_it_is():
    adata = confounded(model="authors")
    gn.tl.kinship(adata)
    adata.obsp["kinship"] = adata.obsp["true_kinship"]
    pd.testing.assert_frame_equal(table(adata, lambda1=3), table(adata, kinship="true_kinship", lambda1=3))


def test_the_real_confounder_gets_the_weight():
    adata = confounded(300, 50, confounding=1.5, n_causal=0)
    adata.obs["other"] = np.random.default_rng(0).integers(0, 4, 300)
    for name in ("group", "other"):
        gn.tl.kinship(adata, kind="group", obs=name, key_added=name)
    weights = fitted(adata, kinship=["other", "group"], alpha=1).lambda1_
    assert weights[0] == 0
    assert weights[1] >= 0.3
    assert fitted(adata, kinship=["other", "group"], lambda1=[5, None], alpha=1).lambda1_[0] == 5


def test_lambda0_only_sets_the_scale():
    adata = confounded()
    one, four = table(adata, lambda1=1), table(adata, lambda0=4, lambda1=4)
    pd.testing.assert_frame_equal(one.assign(coef=2 * one["coef"]), four)


@pytest.mark.parametrize("n_genes", [0, 1, 7, 30])
def test_n_genes_is_met_exactly(n_genes):
    assert np.count_nonzero(table(confounded(), alpha=None, n_genes=n_genes)["coef"]) == n_genes


@pytest.mark.parametrize(
    "options", [{"alpha": 0.5}, {"alpha": 0.15, "lambda1": 1, "covariates": "age"}, {"kinship": None}]
)
def test_admm_agrees_with_newton(options):
    adata = confounded()
    newton, admm = (fitted(adata, solver=solver, **options) for solver in ("newton", "admm"))
    assert admm.converged_
    np.testing.assert_allclose(admm.coef_, newton.coef_, atol=0.01 * np.abs(newton.coef_).max())
    assert admm.log_evidence_ == pytest.approx(newton.log_evidence_, abs=0.01)


def test_covariates_take_away_what_they_explain():
    adata = confounded(200, 300, confounding=2.0, n_causal=0)
    adata.obs["twin"] = adata.X[:, 0]
    adjusted = table(adata, kinship=None, covariates=["group", "confounder", "twin"])
    assert (table(adata, kinship=None)["qvalue"] < 0.1).sum() > 20
    assert (adjusted["qvalue"] < 0.1).sum() == 0
    assert np.isnan(adjusted["z"]["gene0"])


def test_a_level_with_one_class_warns_and_counts_for_nothing():
    adata = confounded()
    pure = ~adata.obs["label"] & (np.arange(90) < 25)
    adata.obs["site"] = np.where(pure, "only controls", "both")
    with pytest.warns(UserWarning, match=f"'site' separates the classes in part.* {pure.sum()} samples"):
        genes = table(adata, kinship=None, covariates=["site", "age"], alpha=None)
    np.testing.assert_allclose(
        genes["z"], table(adata[~pure], kinship=None, covariates="age")["z"][genes.index], atol=1e-5
    )


@pytest.mark.parametrize(
    ("covariates", "error", "message"),
    [
        (["age", "outcome"], ValueError, "covariate 'outcome' separates the classes"),
        (["age", "group", "months"], ValueError, "'age', 'months' are collinear"),
        (["gappy"], ValueError, "'gappy' is missing or infinite for 1 sample.*'sample4'"),
        (["typed"], ValueError, "'typed' holds 'unknown' among numbers"),
        (["quoted"], ValueError, "'quoted' holds 90 different numbers as text"),
        (["padded"], ValueError, "'padded' is constant"),
        (["flat"], ValueError, "'flat' is constant"),
        (["absent"], KeyError, "no column 'absent'"),
        (["age", "age"], ValueError, "'age' are given twice"),
    ],
)
def test_bad_covariates(covariates, error, message):
    adata = confounded()
    age = adata.obs["age"]
    adata.obs = adata.obs.assign(
        outcome=adata.obs["label"] * 100 + age,
        months=12 * age,
        gappy=age.mask(age.index == "sample4", np.inf),
        flat=1,
    )
    adata.obs = adata.obs.assign(quoted=age.astype(str), padded=["a", "a "] * 45)
    adata.obs["typed"] = ["unknown", *age[1:].round().astype(str)]
    with refused(adata, message, error):
        gn.tl.correlated_probit(adata, covariates=covariates)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.tril(np.ones((90, 90))), "not symmetric"),
        (1 - np.eye(90), "not positive semi-definite"),
        (np.zeros((90, 90)), "all zero"),
        (np.full((90, 90), np.nan), "missing or infinite"),
        (np.ones((90, 90, 2)), "shape"),
    ],
)
def test_bad_kinships(matrix, message):
    adata = confounded()
    adata.obsp["mine"] = matrix
    with refused(adata, f"'mine'.* {message}"):
        gn.tl.correlated_probit(adata, kinship="mine")


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"layer": "qn_mean"}, ValueError, "built from X, but the selector reads layer 'qn_mean'"),
        ({"kinship": "absent"}, KeyError, "no kinship 'absent'"),
        ({"lambda1": [1, 2]}, ValueError, "2 weight.* for 1 kinship"),
        ({"lambda1": -1}, ValueError, "lambda1=-1"),
        ({"alpha": 2}, ValueError, "alpha=2"),
        ({"alpha": 0.5, "n_genes": 3}, ValueError, "only one"),
        ({"n_genes": 500}, ValueError, "n_genes=500"),
        ({"solver": "lbfgs"}, ValueError, "'newton', 'admm'"),
        ({"groups": "label"}, ValueError, "in one group"),
        ({"key_added": "qn_mean"}, ValueError, "already names a result of pp.quantile_normalize"),
    ],
)
def test_bad_options(options, error, message):
    adata = confounded()
    gn.pp.quantile_normalize(adata)
    gn.tl.kinship(adata)
    with refused(adata, message, error):
        gn.tl.correlated_probit(adata, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "genetic"}, "Use one of"),
        ({"obs": "age"}, "kind='group' or kind='rbf'"),
        ({"kind": "group"}, "needs obs="),
        ({"kind": "rbf", "obs": "group"}, "not numeric"),
        ({"mask_var": np.zeros(200, bool)}, "False for every row"),
    ],
)
def test_bad_recipes(options, message):
    adata = confounded()
    with refused(adata, message):
        gn.tl.kinship(adata, **options)


@pytest.mark.slow
def test_a_dense_kinship_beyond_memory_is_refused_and_a_low_rank_one_is_fitted():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(200_000, 4))
    adata = ad.AnnData(values, obs={"label": values[:, 0] + 3 * rng.normal(size=200_000) > 0})
    with refused(adata, r"200,000 samples takes 320.0 GB"):
        gn.tl.kinship(adata)
    gn.tl.correlated_probit(adata, "label", lambda1=0, structure=False, predictor=False)
    assert "kinship" not in adata.obsp
    model = gn.models.CorrelatedProbit(lambda1=1, structure=False, alpha=1).fit(values, adata.obs["label"])
    assert np.argmax(model.z_) == np.argmax(adata.varm["correlated_probit"]["z"]) == 0


def test_a_solver_that_stops_early_says_so(monkeypatch):
    monkeypatch.setattr(ep, "MAX_SWEEPS", 2)
    with pytest.warns(UserWarning, match="not converged"):
        assert not fitted(confounded(), alpha=0.3).converged_


@pytest.mark.filterwarnings("ignore::genonorm.ConfoundingWarning")
@pytest.mark.parametrize("case", ["duplicates", "batch is outcome", "five cases"])
@pytest.mark.slow
def test_whole_fit_converges_on_hard_cohorts(case):
    adata = confounded(200, 300)
    if case == "duplicates":
        source = np.arange(200) % 20
        adata.X, adata.obs["label"] = adata.X[source], adata.obs["label"].to_numpy()[source]
    adata.obs["label"] = np.arange(200) < 5 if case == "five cases" else adata.obs["label"]
    gn.tl.kinship(
        adata, kind="group", obs="label" if case == "batch is outcome" else "group", key_added="batch"
    )
    model = fitted(adata, kinship=["kinship", "batch"])
    assert model.converged_
    assert np.isfinite(model.z_).all()


def test_a_batch_equal_to_the_outcome_warns_with_both_readings():
    adata = confounded()
    gn.tl.kinship(adata, kind="group", obs="label")
    with pytest.warns(
        gn.ConfoundingWarning, match="accuracy of 1.00.*real signal.*confounded.*mask_var.*z_unadjusted"
    ) as caught:
        gn.tl.correlated_probit(adata, alpha=1)
    assert caught[0].filename == __file__


@pytest.mark.slow
def test_stability_picks_the_causal_genes_whatever_n_jobs(tmp_path):
    adata = confounded(160, 300, effect=1.5)
    adata.obs["patient"] = np.arange(160) // 2
    gn.tl.correlated_probit(adata, alpha=0.5, groups="patient")
    other = gn.tl.stability_selection(through_h5ad(adata, tmp_path), n_pairs=5, n_jobs=2, copy=True)
    gn.tl.stability_selection(adata, n_pairs=5, n_jobs=1)
    stability = gn.get.top_genes(adata)["stability"]
    pd.testing.assert_frame_equal(
        gn.get.top_genes(through_h5ad(other, tmp_path)), gn.get.top_genes(adata), check_exact=True
    )
    assert set(stability.nlargest(3).index) == set(adata.var_names[adata.var["causal"]])
    assert stability.sum() == pytest.approx(int(np.sqrt(0.2 * 300)))


def test_results_need_their_step_and_an_unchanged_layer():
    adata = confounded()
    for read in (gn.get.top_genes, gn.tl.stability_selection):
        with refused(adata, "Run tl.correlated_probit .*first", KeyError):
            read(adata)
    gn.tl.correlated_probit(adata, alpha=0.5)
    with pytest.raises(ValueError, match=r"40 of the samples .* no longer here"):
        gn.get.model(adata[:50], "correlated_probit")
    adata.X = adata.X[::-1].copy()
    with refused(adata, "X has changed"):
        gn.get.model(adata, "correlated_probit")


@pytest.mark.parametrize("seed", range(4))
def test_equal_batches_have_axes_that_do_not_depend_on_sample_order(seed):
    adata = expression(48, 120)
    adata.obs = adata.obs.assign(batch=np.arange(48) // 12, case=np.arange(48) < 18)
    adata.X[:, 5] = adata.obs["batch"] == 2
    adata = adata[np.random.default_rng(seed).permutation(48)].copy()
    gn.tl.kinship(adata, kind="group", obs="batch")
    with pytest.warns(gn.ConfoundingWarning, match=r"correlates 0\.75"):
        assert table(adata)["confounding"]["g5"] == pytest.approx(1)


@pytest.mark.parametrize("n", [90, 60])
def test_another_grouping_written_over_a_recipe_is_noticed(n):
    adata = confounded()
    gn.tl.kinship(adata, kind="group", obs="group")
    adata = adata[:n].copy()
    order = np.random.default_rng(0).permutation(n)
    adata.obsp["kinship"] = adata.obsp["mine"] = adata.obsp["kinship"][np.ix_(order, order)]
    pd.testing.assert_frame_equal(table(adata, lambda1=3), table(adata, kinship="mine", lambda1=3))


def test_a_recipe_survives_reordering_and_renaming():
    adata = confounded()
    expected = table(adata)["z"]
    gn.tl.kinship(adata)
    pd.testing.assert_series_equal(table(adata[::-1])["z"], expected, atol=1e-7)
    adata.obs_names = "x" + adata.obs_names
    pd.testing.assert_series_equal(table(adata)["z"], expected)


@pytest.mark.parametrize("changed", ["X", "The column 'age'", "obsp['mine']", "The column 'group'"])
def test_stability_refuses_inputs_that_changed_after_the_fit(changed):
    adata = confounded()
    gn.tl.kinship(adata, kind="group", obs="group", key_added="batch")
    adata.obsp["mine"] = np.diag(np.arange(90.0))
    gn.tl.correlated_probit(adata, kinship=["batch", "mine"], covariates=iter(["age"]), alpha=0.5)
    if changed == "X":
        adata.X[:, 1] = 0
    adata.obs["age"] += changed == "The column 'age'"
    adata.obsp["mine"] *= 1 + ("mine" in changed)
    if "group" in changed:
        adata.obs["group"] = np.arange(90) % 3
    with refused(adata, f"^{re.escape(changed)} has changed"):
        gn.tl.stability_selection(adata)


@pytest.mark.filterwarnings("ignore::genonorm.ConfoundingWarning")
def test_a_small_panel_is_told_that_it_corrects_for_itself(caplog):
    adata = expression(200, 10)
    with caplog.at_level("INFO", "genonorm"):
        table(adata, lambda1=1)
    assert "only 10 genes" in caplog.text
    with pytest.warns(UserWarning, match="only 10 genes"):  # once it costs a gene
        table(adata, lambda1=1000)
    gn.models.CorrelatedProbit(lambda1=1000, alpha=1).fit(adata.X, adata.obs["case"])  # silent in a pipeline
