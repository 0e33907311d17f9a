"""pp.remove_batch."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import genonorm as gn
from genonorm._store.values.lineage import supervision
from genonorm.errors import DataWarning, DesignError
from tests.cohorts import refused, through_h5ad
from tests.tl.test_differential import hidden_batch


def batch_effect(adata, values):
    design = np.column_stack([np.ones(adata.n_obs), adata.obs["scan"] == "late", np.arange(adata.n_obs) % 2])
    return np.abs(np.linalg.lstsq(design, values)[0][1]).mean()


def test_factors_go_and_the_label_stays_also_in_unlabelled_samples(tmp_path):
    adata = hidden_batch(60)
    adata.obs["case"] = pd.array([None] * 10 + list(adata.obs["case"][10:]), "boolean")
    gn.tl.differential(adata)
    gn.pp.remove_batch(adata, factors="differential")
    adata = through_h5ad(adata, tmp_path)
    corrected = adata.layers["corrected"]
    change = corrected[10::2].mean(axis=0) - corrected[11::2].mean(axis=0)
    np.testing.assert_allclose(change, adata.varm["differential"]["log2fc_factors"], atol=1e-10)
    assert batch_effect(adata, corrected) < 0.15 * batch_effect(adata, adata.X)
    assert np.mean(corrected[:10].var(axis=0)) < 1.3 * np.mean(corrected[10:].var(axis=0))
    assert list(supervision(adata, "corrected")["samples"]) == list(adata.obs_names[10:])


def test_a_label_that_would_be_lost_is_named():
    adata = hidden_batch(p=30)
    with pytest.warns(DataWarning, match="keep='case'"):
        gn.pp.remove_batch(adata, "scan")
    assert supervision(adata, "corrected") is None


def test_nested_batches_numbers_and_dask():
    adata = hidden_batch(p=30)
    adata.obs["site"] = adata.obs["group"] == "A"
    gn.pp.remove_batch(adata, ["group", "site", "age"], keep="~ case")
    assert np.abs(np.corrcoef(adata.layers["corrected"].T, adata.obs["age"])[-1, :-1]).mean() < 0.1
    lazy = ad.AnnData(pytest.importorskip("dask.array").from_array(adata.X, (25, 11)), adata.obs)
    gn.pp.remove_batch(lazy, ["group", "age"], keep=["case"])
    np.testing.assert_allclose(lazy.layers["corrected"].compute(), adata.layers["corrected"])


@pytest.mark.parametrize(
    ("options", "match"), [({}, "nothing to remove"), ({"batch": "case", "keep": "case"}, "cannot be told")]
)
def test_refusals(options, match):
    adata = hidden_batch(p=30)
    with refused(adata, match, DesignError):
        gn.pp.remove_batch(adata, **options)
