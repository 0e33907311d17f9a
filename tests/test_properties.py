"""Seeded properties that hold whatever the data."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import genonorm as gn
from tests.cohorts import expression, through_h5ad

pytestmark = pytest.mark.filterwarnings("ignore:The kinship is built from only")
NORMALIZERS = [gn.models.QuantileNormalizer(target) for target in ("mean", "median", "cauchy")] + [
    gn.models.Suquan(method) for method in ("anchored", "spav", "bnd", "svd")
]


def main_job(adata, **label):
    gn.pp.quantile_normalize(adata)
    gn.pp.suquan(adata, **label)
    gn.tl.correlated_probit(adata, layer="suquan", **label)
    return gn.get.top_genes(adata).loc[adata.var_names]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("model", NORMALIZERS, ids=repr)
def test_a_normalizer_ignores_increasing_changes_and_order(model, seed):
    rng, adata = np.random.default_rng(seed), expression(seed=seed, missing=0.03 * seed, ties=seed == 1)
    X, y, new = adata.X[:30], adata.obs["case"].to_numpy()[:30], adata.X[30:]
    expected = model.fit(X, y).transform(new)
    changed = np.exp(new / 4) * rng.uniform(1, 9, (10, 1)) + rng.normal(size=(10, 1))
    np.testing.assert_array_equal(model.transform(changed[::-1]), expected[::-1])
    samples, genes = rng.permutation(30), rng.permutation(60)
    model.fit(X[samples][:, genes], y[samples])
    np.testing.assert_allclose(model.transform(new[:, genes]), expected[:, genes], atol=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_swapping_the_classes_flips_every_z(seed):
    cases, controls = (main_job(expression(50, seed=seed), positive=positive) for positive in (True, False))
    signed = ["z", "z_unadjusted", "coef"]
    controls[signed] *= -1
    pd.testing.assert_frame_equal(cases, controls, atol=1e-6)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("form", ["csr", "csc", "view", "integer", "float32", "fortran", "read-only"])
def test_every_form_of_input_agrees(form, seed):
    dense = expression(50, seed=seed, ties=True)
    values = dense.X.copy()
    values.flags.writeable = False
    forms = {
        "csr": sparse.csr_matrix(values),
        "csc": sparse.csc_array(values),
        "integer": values.astype(np.int16),
        "float32": values.astype(np.float32),
        "fortran": np.asfortranarray(values),
    }
    other = ad.AnnData(
        forms.get(form, values), obs=dense.obs.copy(), var=dense.var.copy(), uns=dict(dense.uns)
    )
    if form == "view":
        other = ad.concat([other, expression(5, seed=9)], uns_merge="same")[:50]
    tolerance = 1e-4 if form == "float32" else 1e-10
    pd.testing.assert_frame_equal(main_job(other), main_job(dense), atol=tolerance, rtol=0)
    for key in ("qn_mean", "suquan"):
        assert other.layers[key].dtype == (np.float32 if form == "float32" else np.float64)
        np.testing.assert_allclose(other.layers[key], dense.layers[key], atol=tolerance)


def test_results_do_not_depend_on_the_number_of_threads(monkeypatch):
    tables = []
    for threads in "13":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        tables.append(main_job(expression(50, 20_000)))
    pd.testing.assert_frame_equal(*tables, check_exact=True)


def assert_same_tree(saved, original):
    if isinstance(original, dict):
        assert saved.keys() == original.keys()
        for key in original:
            assert_same_tree(saved[key], original[key])
    else:
        np.testing.assert_equal(np.asarray(saved).tolist(), np.asarray(original).tolist())


@pytest.mark.parametrize("rng", [2**200, np.random.default_rng(0), None])
@pytest.mark.slow
def test_every_result_survives_h5ad_twice(rng, tmp_path):
    adata = expression(50, missing=0.02)
    adata.obs["batch"] = adata.obs["batch"].cat.rename_categories({"a": "site a/é"})
    gn.pp.log2(adata, floor=np.float32(2))
    gn.pp.quantile_normalize(adata, target=tuple(range(60)), train=adata.obs["train"])
    gn.pp.suquan(adata, start=list(range(60)), n_iter=np.int64(2), rng=rng)
    gn.pp.apply(adata, gn.get.model(adata, "suquan"), key_added="applied")
    gn.tl.kinship(adata, kind="rbf", obs=("age",), key_added="ages")
    gn.tl.kinship(adata, mask_var=np.arange(60) > 9, key_added="controls")
    gn.tl.correlated_probit(adata, kinship=None, key_added="plain", alpha=1)
    gn.tl.correlated_probit(
        adata,
        kinship=("ages", "controls"),
        lambda1=(None, 1),
        covariates=("batch",),
        groups=np.arange(50) // 2,
        rng=rng,
    )
    gn.tl.stability_selection(adata, n_pairs=1, rng=rng)
    gn.tl.predict(adata, gn.get.model(adata, "correlated_probit"))
    saved = through_h5ad(through_h5ad(adata, tmp_path), tmp_path)
    assert_same_tree(dict(saved.uns), dict(adata.uns))
    for key in ("plain", "correlated_probit"):
        pd.testing.assert_frame_equal(gn.get.top_genes(saved, key), gn.get.top_genes(adata, key))
    gn.tl.predict(saved, gn.get.model(saved, "correlated_probit"))
    np.testing.assert_allclose(saved.obs["prediction"], adata.obs["prediction"], atol=1e-12)
