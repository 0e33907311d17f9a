"""Whatever reads a result beside changed input refuses or warns, and harmless changes pass in silence."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import genonorm as gn
from genonorm.errors import StaleResultError, StaleResultWarning
from tests.cli.studies import simulated_adata

KEYS = ("differential", "correlated_probit")


@pytest.fixture(scope="module")
def fitted():
    adata = simulated_adata(linear=True)
    gn.pp.log2(adata)
    gn.pp.suquan(adata, layer="log2")
    gn.tl.differential(adata, layer="log2", covariates="age")
    gn.tl.correlated_probit(adata, layer="suquan", kinship=None, covariates="age", alpha=0.5)
    gn.tl.signature(adata, layer="log2")
    return adata


def swap_two_samples(adata):
    adata.X[[0, 1]] = adata.X[[1, 0]]


def swap_two_labels(adata):
    adata.obs["status"] = adata.obs["status"].to_numpy()[[1, 0, *range(2, adata.n_obs)]]


CHANGES = {
    "a step run again": lambda adata: gn.pp.log2(adata, floor=100),
    "one value of X": lambda adata: adata.X.__setitem__((7, 31), 1.5),
    "one value of a layer": lambda adata: adata.layers["log2"].__setitem__((7, 31), 1.5),
    "two samples' values swapped": swap_two_samples,
    "two labels swapped": swap_two_labels,
}


@pytest.mark.parametrize("change", CHANGES)
def test_every_reader_notices(fitted, change):
    adata = fitted.copy()
    CHANGES[change](adata)
    for key in KEYS:
        with pytest.warns(StaleResultWarning, match="out of date"):
            gn.get.top_genes(adata, key)
    with pytest.raises(StaleResultError):
        gn.pl.volcano(adata, "correlated_probit", ax=Figure().subplots())
    result, new = gn.Result(adata), simulated_adata(4, seed=1, prefix="n", linear=True)
    with pytest.raises(StaleResultError):
        result.summary()
    for model in ("signature", "selector") if "labels" not in change else ():  # a model is whole without them
        with pytest.raises(StaleResultError):
            result.predict(new, model=model)


def test_a_refitted_normaliser_is_not_replayed_into_the_old_selector(fitted):
    adata = fitted.copy()
    gn.pp.suquan(adata, layer="log2", method="svd")
    with pytest.raises(StaleResultError, match="The layer 'suquan' has changed") as caught:
        gn.Result(adata).predict(simulated_adata(4, seed=1, prefix="n"), model="selector")
    assert caught.value.facts == {"key": "correlated_probit", "step": "tl.correlated_probit"}


@pytest.mark.parametrize("key", KEYS)
def test_a_changed_covariate_or_dropped_samples(fitted, key):
    with pytest.warns(StaleResultWarning, match="10 of the samples"):
        gn.get.top_genes(fitted[10:], key)
    adata = fitted.copy()
    adata.obs.loc["s3", "age"] += 1
    with pytest.warns(StaleResultWarning, match="'age' has changed for 's3'"):
        gn.get.top_genes(adata, key)


@pytest.mark.parametrize("seed", range(3))
def test_harmless_changes_are_silent(fitted, seed, tmp_path):
    rng = np.random.default_rng(seed)
    adata = fitted[rng.permutation(fitted.n_obs), rng.permutation(fitted.n_vars)[:100]].copy()
    adata.obs["remark"] = "new"
    adata.X = adata.X.astype(np.float32)
    adata.write_h5ad(tmp_path / "saved.h5ad")
    for key in KEYS:
        table = gn.get.top_genes(ad.read_h5ad(tmp_path / "saved.h5ad"), key)
        pd.testing.assert_series_equal(table["pvalue"], gn.get.top_genes(fitted, key)["pvalue"][table.index])


def test_the_same_step_on_the_same_input_changes_nothing(fitted):
    adata = fitted.copy()
    gn.pp.log2(adata)
    gn.pp.suquan(adata, layer="log2")
    assert gn.Result(adata).summary().equals(gn.Result(fitted).summary())


def test_a_layer_made_before_the_genes_were_filtered_again():
    adata = simulated_adata()
    adata.var["expressed"] = np.arange(adata.n_vars) < 100
    gn.pp.quantile_normalize(adata)
    assert np.isnan(adata.layers["qn_mean"]).any(axis=0).tolist() == [False] * 100 + [True] * 20
    adata.var["expressed"] = True
    with pytest.warns(StaleResultWarning, match="expressed genes"):
        gn.pp.quantile_normalize(adata, layer="qn_mean", key_added="again")


@pytest.mark.usefixtures("no_figures")
def test_a_change_after_a_save_is_noticed(fitted, tmp_path):
    result = gn.Result(fitted.copy())
    result.save(tmp_path)
    swap_two_samples(result.adata)
    with pytest.raises(StaleResultError):
        result.to_string()


@pytest.mark.parametrize("n_renamed", [1, None])
def test_renamed_samples_give_the_same_answer(fitted, n_renamed):
    adata = fitted.copy()
    adata.obs = adata.obs.rename({name: f"new_{name}" for name in adata.obs_names[:n_renamed]})
    assert gn.Result(adata).to_string() == gn.Result(fitted).to_string()
    pd.testing.assert_frame_equal(gn.Result(adata).genes, gn.Result(fitted).genes)
