import anndata as ad
import numpy as np
import pandas as pd
import pytest

import genonorm as gn
from genonorm.errors import DataWarning, MissingGenesError
from tests.cohorts import through_h5ad
from tests.platforms import SYMBOLS, cohort


def probes():
    symbols = ["A", "A", "B", "A /// C", "B///A", None, "---", " D "]
    values = np.array([[1, 3, 5, 7, 9, 11, 13, 15], [np.nan, 4, np.nan, 8, 10, 12, 14, 16]], np.float32)
    var = pd.DataFrame({"symbol": symbols, "expressed": np.arange(8) == 1}, index=[f"p{j}" for j in range(8)])
    return ad.AnnData(values, var=var, uns={"label": "y"})


def test_collapse(tmp_path):
    adata = probes()
    gn.pp.log2(adata)
    genes = through_h5ad(gn.pp.collapse(adata), tmp_path)
    assert list(genes.var_names) == ["A", "B", "D", "C"] and genes.X.dtype == np.float32
    np.testing.assert_array_equal(genes.X, [[2, 5, 15, 7], [4, np.nan, 16, 8]])
    assert genes.var["n_probes"].tolist() == [2, 1, 1, 1]
    assert genes.var["expressed"].tolist() == [True, False, False, False]
    assert genes.uns == {"label": "y"}
    np.testing.assert_array_equal(gn.pp.collapse(adata, method="sum").X[:, 0], [4, 4])
    np.testing.assert_array_equal(adata.X, probes().X)


def test_collapse_needs_symbols():
    adata = probes()
    with pytest.raises(KeyError, match="no column 'entrez'"):
        gn.pp.collapse(adata, by="entrez")
    adata.var["symbol"] = np.nan
    with pytest.raises(ValueError, match="names no gene"):
        gn.pp.collapse(adata)


def test_merging_platforms_matches_symbols_and_keeps_every_column(tmp_path):
    a, b = cohort(6, probes="a")[:, :300].copy(), cohort(8, 1)[:, :99:-1].copy()
    a.obs["age"], b.obs["age"], a.obs["smokes"], b.obs["study"] = 50, "old", True, "mine"
    b.layers["log2"] = b.X + 1
    merged = through_h5ad(gn.pp.merge_studies({"a": a, "b": b}, layer={"b": "log2"}), tmp_path)
    assert list(merged.var_names) == SYMBOLS[100:300]
    np.testing.assert_array_equal(merged.X, np.r_[a.X[:, 100:], b[:, merged.var_names].X + 1])
    assert merged.obs["study"].tolist() == ["a"] * 6 + ["b"] * 8
    assert list(merged.obs_names[[0, 6]]) == ["a:S0", "b:S0"]
    assert merged.obs["age"].iloc[[0, 6]].tolist() == ["50", "old"] and merged.obs["smokes"].count() == 6
    assert merged.obs["original_study"].count() == 8
    assert merged.uns == {"label": "state", "positive": "ill"}


def test_one_platform_keeps_its_probes_and_unlike_labels_become_one():
    a, b = cohort(6, probes="p"), cohort(6, 1, probes="p")
    b.obs, b.uns = pd.DataFrame({"tb": [1, 0, 1, 0, np.nan, 0]}, b.obs_names), {"label": "tb"}
    merged = gn.pp.merge_studies({"a": a, "b": b})
    assert merged.var_names.equals(a.var_names) and list(merged.var["symbol"]) == SYMBOLS
    expected = [*(a.obs["state"] == "ill"), True, False, True, False, pd.NA, False]
    assert merged.obs[merged.uns["label"]].tolist() == expected


def test_what_merging_refuses_or_warns_of():
    a, b = cohort(10), cohort(10, 1)
    with pytest.raises(ValueError, match="At least two studies"):
        gn.pp.merge_studies({"a": a})
    with pytest.raises(ValueError, match="A layer is given for 'c'"):
        gn.pp.merge_studies({"a": a, "b": b}, layer={"c": "log2"})
    gn.pp.suquan(a)
    with pytest.warns(DataWarning, match="saw the labels"):
        gn.pp.merge_studies({"a": a, "b": b}, layer={"a": "suquan"})
    b.X = 2**b.X
    with pytest.warns(DataWarning, match="'b' look linear"):
        gn.pp.merge_studies({"a": a, "b": b})
    b.var_names = [f"other{j}" for j in range(b.n_vars)]
    with pytest.raises(MissingGenesError, match="share no gene"):
        gn.pp.merge_studies({"a": b, "b": ad.AnnData(b.X)})
