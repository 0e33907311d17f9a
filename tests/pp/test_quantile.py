from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import genonorm as gn
from tests.cohorts import expression, refused, through_file, through_h5ad

LIMMA = pd.read_csv(Path(__file__).parents[1] / "reference" / "limma_quantiles.tsv", sep="\t")
TARGETS = ["mean", "median", "gaussian", "uniform", "exponential", "cauchy", "bigaussian"]


@pytest.mark.parametrize("case", LIMMA["case"].unique())
def test_equals_limma(case):
    table = LIMMA[LIMMA["case"] == case].pivot(index="sample", columns="gene")
    adata = ad.AnnData(table["input"].to_numpy(float))
    gn.pp.quantile_normalize(adata)
    np.testing.assert_allclose(adata.layers["qn_mean"], table["limma"].to_numpy(float), rtol=0, atol=1e-9)


def test_equals_limma_on_the_shared_cases(shared_data):
    table = pd.read_csv(shared_data / "quantile_cases.tsv", sep="\t", index_col=[0, 1]).iloc[:, 0]

    def parse(text):
        return np.array([row.replace("NA", "nan").split(",") for row in text.split(" | ")], float)

    for case in table.index.unique(0):
        adata = ad.AnnData(parse(table[case, "input"]))
        if table[case, "limma"].startswith("ERROR"):
            with refused(adata, "'0' have fewer than two values"):
                gn.pp.quantile_normalize(adata)
        else:
            gn.pp.quantile_normalize(adata)
            np.testing.assert_allclose(adata.layers["qn_mean"], parse(table[case, "limma"]), atol=1e-9)


@pytest.mark.parametrize("target", TARGETS)
def test_every_sample_gets_the_target_in_its_own_order(target):
    adata = expression()
    before = adata.X.copy()
    assert gn.pp.quantile_normalize(adata, target=target) is None
    layer = adata.layers[f"qn_{target}"]
    np.testing.assert_array_equal(
        np.sort(layer), np.tile(gn.get.model(adata, f"qn_{target}").target_, (40, 1))
    )
    np.testing.assert_array_equal(np.argsort(layer), np.argsort(before))
    np.testing.assert_array_equal(adata.X, before)


def test_own_target_and_training_samples():
    adata = expression()
    gn.pp.quantile_normalize(adata, target=np.arange(60))
    gn.pp.quantile_normalize(adata, target="median", train="train")
    np.testing.assert_array_equal(adata.layers["qn"], adata.X.argsort().argsort())
    np.testing.assert_allclose(
        np.sort(adata.layers["qn_median"][-1]), np.median(np.sort(adata.X[:30]), axis=0)
    )


def test_a_training_series_is_matched_by_name():
    adata = expression()
    gn.pp.quantile_normalize(adata, train=adata.obs["train"][::-1])
    assert list(adata.uns["qn_mean"]["samples"]) == list(adata.obs_names[:30])


def test_log2_has_a_floor_and_keeps_missing_values():
    adata = ad.AnnData(np.array([[8, 0, -3, np.nan]], np.float32))
    gn.pp.log2(adata, floor=0.5)
    np.testing.assert_array_equal(
        adata.layers["log2"], np.array([[3, -1, -1, np.nan]], np.float32), strict=True
    )


def test_copy_and_views_leave_the_original_alone():
    adata = expression()
    gn.pp.log2(adata)
    copied, view = gn.pp.quantile_normalize(adata, copy=True), adata[:10]
    gn.pp.log2(view, floor=100)
    assert "qn_mean" in copied.layers
    assert "qn_mean" not in adata.layers
    assert "qn_mean" not in adata.uns
    assert (view.uns["log2"]["params"]["floor"], adata.uns["log2"]["params"]["floor"]) == (100, 1)
    np.testing.assert_allclose(adata.layers["log2"], np.log2(np.maximum(adata.X, 1)))


def test_a_layer_that_shares_memory_with_x_is_replaced_not_overwritten():
    adata = expression()
    before = adata.X.copy()
    adata.layers["qn_mean"] = adata.X
    gn.pp.quantile_normalize(adata)
    np.testing.assert_array_equal(adata.X, before)


@pytest.mark.parametrize("dense", [True, False])
def test_a_file_backed_matrix_is_read(tmp_path, dense):
    adata = expression()
    expected = gn.pp.quantile_normalize(adata, copy=True).layers["qn_mean"]
    adata.X = adata.X if dense else sparse.csr_matrix(adata.X)
    adata.write_h5ad(tmp_path / "a.h5ad")
    backed = ad.read_h5ad(tmp_path / "a.h5ad", backed="r")
    gn.pp.quantile_normalize(backed)
    np.testing.assert_array_equal(backed.layers["qn_mean"], expected)
    view = backed[:30]
    gn.pp.log2(view)
    assert view.layers["log2"].shape == (30, 60)
    backed.file.close()


@pytest.mark.parametrize("step", [gn.pp.quantile_normalize, gn.pp.suquan])
def test_a_saved_normalizer_gives_one_shuffled_sample_its_cohort_values(step, tmp_path):
    adata = expression(missing=0.05, ties=True)
    step(adata, key_added="done")
    model = through_file(gn.get.model(through_h5ad(adata, tmp_path), "done"), tmp_path)
    order = np.random.default_rng(0).permutation(60)
    one = ad.AnnData(
        np.c_[adata.X[[7]][:, order], 99.0], var=pd.DataFrame(index=[*adata.var_names[order], "extra"])
    )
    gn.pp.apply(one, model, key_added="new")
    np.testing.assert_array_equal(one.layers["new"][0], np.r_[adata.layers["done"][7, order], np.nan])


def test_apply_uses_the_fitting_steps_key_and_names_missing_genes():
    adata = expression()
    model = gn.models.QuantileNormalizer("median").fit(adata.to_df())
    assert "qn_median" in gn.pp.apply(adata, model, copy=True).layers
    fewer = adata[:, 7:].copy()
    with refused(fewer, r"7 of the 60 genes .* 'g0', 'g1'"):
        gn.pp.apply(fewer, model)
    with refused(adata, "needs a fitted normaliser"):
        gn.pp.apply(adata, "suquan")
    with refused(adata, "not fitted"):
        gn.pp.apply(adata, gn.models.Suquan())


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"target": "normal"}, ValueError, "Use one of 'mean', 'median', 'gaussian'"),
        ({"target": np.arange(5)}, ValueError, "each of 60 genes"),
        ({"target": -np.arange(60)}, ValueError, "must not decrease"),
        ({"target": np.full(60, np.nan)}, ValueError, "missing or infinite"),
        ({"layer": "absent"}, KeyError, "no layer 'absent'"),
        ({"key_added": "a/b"}, ValueError, "without '/'"),
        ({"key_added": "label"}, ValueError, "kept for something other"),
        ({"layer": "log2", "key_added": "log2"}, ValueError, "is the input layer"),
        ({"train": "batch"}, ValueError, "True or False"),
        ({"train": np.zeros(40, bool)}, ValueError, "False for every row"),
        ({"train": pd.Series(True, range(40, 0, -1))}, ValueError, "matched by name"),
        ({"train": [0, 1]}, ValueError, "needs 40 values"),
        ({"train": "absent"}, KeyError, "no column 'absent'"),
    ],
)
def test_bad_options(options, error, message):
    adata = gn.pp.log2(expression(), copy=True)
    with refused(adata, message, error):
        gn.pp.quantile_normalize(adata, **options)


@pytest.mark.parametrize(
    "step", [gn.pp.log2, gn.pp.quantile_normalize, gn.pp.suquan, gn.tl.kinship, gn.tl.correlated_probit]
)
def test_infinite_values_and_duplicate_samples_are_named(step):
    adata = expression()
    adata.X[3, 5] = -np.inf
    with refused(adata, "1 infinite value.*'s0_3'.*'g5'"):
        step(adata)
    adata = expression()
    adata.obs.index = ["twin", "twin", *adata.obs_names[2:]]
    with refused(adata, "'twin' are duplicated"):
        step(adata)


@pytest.mark.parametrize("row", [3, 35])
@pytest.mark.parametrize("step", [gn.pp.quantile_normalize, gn.pp.suquan, gn.tl.correlated_probit])
def test_an_empty_sample_is_named(step, row):
    adata = expression()
    adata.X[row] = np.nan
    with refused(adata, f"'s0_{row}' have (fewer than two|no) values"):
        step(adata, train=None if step is gn.tl.correlated_probit else "train")
