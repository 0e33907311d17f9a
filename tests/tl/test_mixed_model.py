"""A number as the label: the linear mixed model, against GEMMA, least squares and a known truth."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import genonorm as gn
from genonorm._design.outcomes import Number, outcome_from
from genonorm.models._selector.gene_test import can_list_genes
from tests.cohorts import expression, refused, through_h5ad

KEY = "correlated_probit"


def heritable_number():
    """Real arrays, and a simulated number that follows two genes, and all the others a little."""
    adata, rng = gn.datasets.leukemia()[:, ::25].copy(), np.random.default_rng(0)
    genes = stats.zscore(adata.X.astype(float))
    weights = rng.normal(0, adata.n_vars**-0.5, adata.n_vars)
    weights[:2] += 0.8
    adata.obs["age"] = rng.normal(50, 10, adata.n_obs)
    adata.obs["number"] = genes @ weights + adata.obs["age"] / 20 + rng.normal(size=adata.n_obs)
    return adata


@pytest.mark.filterwarnings("ignore::genonorm.errors.ConfoundingWarning")
@pytest.mark.parametrize(("column", "covariates"), [("plain", ()), ("age", "age")])
def test_the_plain_kinship_agrees_with_gemma(column, covariates):
    adata = heritable_number()
    gn.tl.correlated_probit(adata, "number", structure=False, covariates=covariates)
    gemma = pd.read_table(Path(__file__).parents[1] / "reference/gemma_scores.tsv.gz", index_col=0)[column]
    ours, theirs = np.log10(adata.varm[KEY]["pvalue"]), np.log10(gemma[adata.var_names])
    assert theirs.min() < -3
    np.testing.assert_allclose(ours, theirs, atol=0.05)  # GEMMA fits the weight by ML, and we by REML


def test_without_a_kinship_the_score_is_that_of_the_correlation():
    adata = expression()
    adata.obs.loc[adata.obs_names[0], "age"] = np.nan
    gn.tl.correlated_probit(adata, "age", kinship=None, ranks=False)
    r = stats.pearsonr(adata.X[1:], adata.obs[["age"]].to_numpy()[1:]).statistic
    np.testing.assert_allclose(adata.varm[KEY]["pvalue"], 2 * stats.t.sf(np.abs(r) * np.sqrt(38), 37))
    assert (np.sign(adata.varm[KEY]["z"]) == np.sign(r)).all()


def test_a_number_has_its_own_signals_in_any_unit_and_after_saving(tmp_path):
    adata = expression(200, 300)
    number = 0.8 * (adata.X[:, 10] - adata.X[:, 20]) + np.random.default_rng(1).normal(size=200)
    for unit in (1e-9, 1e6):
        adata.obs["dose"] = unit * number
        gn.tl.correlated_probit(adata, "dose")
        saved = through_h5ad(adata, tmp_path)
        gn.tl.posterior(saved)
        effects = gn.get.signals(saved).set_index("lead")["effect"].to_dict()
        assert effects == pytest.approx({"g10": 0.8 / number.std(), "g20": -0.8 / number.std()}, abs=0.1)
    assert outcome_from(saved.uns[KEY]["outcome"]) == Number(name="dose", column="dose")
    with pytest.raises(ValueError, match="only two classes have a predictor"):
        gn.get.model(saved, KEY)


def test_an_outlier_in_a_number_and_in_a_gene_is_no_association():
    adata = expression(60, 200)
    adata.X[0, 50] += 30
    adata.obs.loc[adata.obs_names[0], "age"] = 500
    gn.tl.correlated_probit(adata, "age", kinship=None, ranks=False)
    assert adata.varm[KEY]["qvalue"].iloc[50] < 1e-3
    gn.tl.correlated_probit(adata, "age", kinship=None)
    assert adata.uns[KEY]["ranks"]
    assert adata.varm[KEY]["qvalue"].min() > 0.1


def test_a_number_is_compared_within_pairs():
    adata = expression(80, 120)
    adata.obs["patient"] = pd.Categorical(np.arange(80) // 2)
    shift = np.repeat(np.random.default_rng(2).normal(0, 5, 40), 2)
    adata.obs["dose"] = adata.X[:, 7] + shift
    adata.X[:, 8] += shift
    gn.tl.correlated_probit(adata, "dose", paired="patient")
    assert gn.get.top_genes(adata, fdr=0.1).index.tolist() == ["g7"]


def test_what_is_no_number_is_refused():
    adata = expression()
    adata.obs = adata.obs.assign(grade=np.arange(40) % 3, twice=2 * adata.obs["age"], same=1.5)
    for label, options, cause in [
        ("grade", {}, "must have two classes"),
        ("batch", {"numeric": True}, "holds 'a', 'b', 'c'"),
        ("same", {"numeric": True}, "not all the same"),
        ("age", {"covariates": "twice"}, "'twice' tells the same as the number"),
    ]:
        with refused(adata, cause):
            gn.tl.correlated_probit(adata, label, **options)


def test_it_is_known_beforehand_that_a_perfect_gene_cannot_be_listed():
    adata = expression(6, 2000)
    adata.obs["case"] = np.arange(6) < 3
    adata.X[:, :10] += 100 * adata.obs[["case"]].to_numpy()
    with pytest.warns(gn.errors.DataWarning, match="can hardly give a p-value"):
        gn.tl.correlated_probit(adata, kinship=None, predictor=False)
    assert adata.varm[KEY]["qvalue"].min() > 0.1
    assert not can_list_genes(6, 2000)
    assert can_list_genes(20, 2000)
    assert not can_list_genes(20, 2000, 12)


@pytest.mark.parametrize("groups", [None, "family"])
def test_the_weights_do_not_depend_on_the_order_of_the_samples(groups):
    adata = expression(60, 120)
    adata.obs["family"] = pd.Categorical(np.arange(60) // 2)
    shuffled = adata[np.random.default_rng(0).permutation(60)].copy()
    for each in (adata, shuffled):
        gn.tl.correlated_probit(each, groups=groups)
    losses = [gn.get.model(each, KEY).path_["cv_loss"] for each in (adata, shuffled)]
    np.testing.assert_allclose(*losses, rtol=1e-4)
    np.testing.assert_allclose(adata.varm[KEY]["coef"], shuffled.varm[KEY]["coef"], atol=1e-6)


@pytest.mark.parametrize("numeric", [True, False])
def test_there_can_be_more_than_ten_signals(numeric):
    adata = expression(500, 150)
    liability = stats.zscore(adata.X[:, 10:24]).sum(axis=1) + np.random.default_rng(1).normal(size=500)
    adata.obs["y"] = liability if numeric else liability > 0
    gn.tl.correlated_probit(adata, "y", kinship=None, predictor=False)
    gn.tl.posterior(adata)
    assert set(gn.get.signals(adata)["lead"]) == set(adata.var_names[10:24])
