"""On a real cluster of two worker processes, every result equals the one in memory."""

import os

import anndata as ad
import joblib
import numpy as np
import pandas as pd
import pytest

import genonorm as gn
from genonorm._numerics import genes
from genonorm._numerics.ranks.lazy_median import lazy_medians
from tests.cohorts import confounded, expression, through_file, through_h5ad

distributed = pytest.importorskip("distributed")
da = pytest.importorskip("dask.array")
pytestmark = pytest.mark.slow  # starting the cluster alone takes seconds


@pytest.fixture(scope="module", autouse=True)
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    loopback = {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with distributed.LocalCluster(**options, **loopback) as cluster, distributed.Client(cluster) as client:
        yield client


def lazy(adata, chunks):
    out = adata.copy()
    out.X = da.from_array(adata.X, chunks=chunks)
    return out


@pytest.mark.parametrize("chunks", [(7, -1), (15, 25)])
@pytest.mark.parametrize("target", ["mean", "median", "gaussian"])
def test_quantile_normalization(target, chunks):
    adata = expression(missing=0.05, ties=True)
    other = lazy(adata, chunks)
    for data in (adata, other):
        gn.pp.log2(data)
        gn.pp.quantile_normalize(data, target=target, train="train", layer="log2", key_added="done")
    assert isinstance(other.layers["done"], da.Array)
    np.testing.assert_allclose(other.layers["done"].compute(), adata.layers["done"], atol=1e-12)


@pytest.mark.parametrize("n", [1, 2, 1500, 1501])
def test_lazy_medians_are_exact(n):
    noise = np.random.default_rng(n).normal(size=(n, 6))
    matrix = np.c_[noise, np.round(noise), np.exp(20 * noise), 1 + 1e-14 * noise, 0 * noise, 4e307 * noise]
    np.testing.assert_array_equal(
        lazy_medians(da.from_array(matrix, chunks=(400, -1))), np.median(matrix, axis=0)
    )


def test_suquan_fits_on_a_subset_and_applies_lazily(tmp_path):
    adata = expression()
    adata.X = adata.X.astype(np.float32)
    other = lazy(adata, (9, -1))
    for data in (adata, other):
        gn.pp.suquan(data, train="train")
    shuffled = lazy(adata[:, ::-1], (9, 20))
    gn.pp.apply(shuffled, gn.get.model(other, "suquan"))
    assert isinstance(shuffled.layers["suquan"], da.Array)
    np.testing.assert_array_equal(other.layers["suquan"].compute(), adata.layers["suquan"], strict=True)
    np.testing.assert_array_equal(
        through_h5ad(shuffled, tmp_path).layers["suquan"], adata.layers["suquan"][:, ::-1]
    )


@pytest.mark.parametrize("suffix", ["h5ad", "zarr"])
@pytest.mark.filterwarnings("ignore:.*(zarr|Zarr|Consolidated)")
def test_a_matrix_on_disk(suffix, tmp_path):
    import h5py
    import zarr

    adata, path = expression(), tmp_path / f"data.{suffix}"
    getattr(adata, f"write_{suffix}")(path)
    store = h5py.File(path) if suffix == "h5ad" else zarr.open(path, mode="r")
    other = ad.AnnData(ad.experimental.read_elem_lazy(store["X"], chunks=(10, 60)))
    for data in (adata, other):
        gn.pp.quantile_normalize(data)
    np.testing.assert_allclose(other.layers["qn_mean"].compute(), adata.layers["qn_mean"], atol=1e-12)
    if suffix == "h5ad":
        store.close()


def test_bad_samples_in_a_lazy_matrix_are_named():
    adata = expression()
    adata.X[33] = np.nan
    with pytest.raises(ValueError, match="'s0_33' have fewer than two values"):
        gn.pp.quantile_normalize(lazy(adata, (10, -1)))
    adata.X[33] = np.inf
    with pytest.raises(ValueError, match=r"infinite.*'s0_33'"):
        gn.pp.quantile_normalize(lazy(adata, (10, -1)))
    with pytest.raises(ValueError, match="infinite"):
        gn.tl.kinship(lazy(adata, (10, -1)))


@pytest.mark.parametrize("chunks", [(-1, 70), (50, 100)])
def test_selector_and_prediction(chunks, tmp_path):
    adata = confounded()
    other = lazy(adata, chunks)
    for data in (adata, other):
        gn.tl.correlated_probit(data, lambda1=1, train="train")
        gn.tl.predict(data, through_file(gn.get.model(data, "correlated_probit"), tmp_path))
    pd.testing.assert_frame_equal(gn.get.top_genes(other), gn.get.top_genes(adata), atol=1e-7)
    np.testing.assert_allclose(other.obsp["kinship"], adata.obsp["kinship"], atol=1e-12)
    np.testing.assert_allclose(other.obs["prediction"], adata.obs["prediction"], atol=1e-7)
    gn.tl.predict(adata, gn.get.model(other, "correlated_probit"), key_added="mixed")
    np.testing.assert_allclose(adata.obs["mixed"], adata.obs["prediction"], atol=1e-7)


@pytest.mark.parametrize("loaded", [True, False])
@pytest.mark.filterwarnings("ignore:Sending large graph")
def test_a_large_cohort_is_loaded_once_or_read_in_passes(loaded, monkeypatch):
    adata = confounded(640, 260)
    other = lazy(adata, (-1, 130))
    if not loaded:
        monkeypatch.setattr(genes, "_MOST_LOADED_BYTES", 0)
    assert genes.Genes.standardize(other.X).lazy != loaded
    for data in (adata, other):
        gn.tl.correlated_probit(data, lambda1=1)
    pd.testing.assert_frame_equal(gn.get.top_genes(other), gn.get.top_genes(adata), atol=1e-7)
    adata.X[5, 5] = np.inf
    with pytest.raises(ValueError, match="infinite"):
        genes.Genes.standardize(lazy(adata, (-1, 130)).X)


def test_genotypes_from_plink(tmp_path):
    bed_reader = pytest.importorskip("bed_reader")
    rng = np.random.default_rng(0)
    counts = rng.binomial(2, rng.uniform(0.2, 0.8, (2, 150))[np.arange(101) % 2]).astype(np.float32)
    case = 2 * (counts[:, 9] - counts[:, 9].mean()) + rng.normal(size=101) > 0
    counts[rng.random(counts.shape) < 0.02] = np.nan
    bed_reader.to_bed(tmp_path / "study.bed", counts, properties={"pheno": (1 + case).astype(str)})
    opened = gn.io.read_plink(tmp_path / "study")
    loaded = ad.AnnData(counts, obs=opened.obs.copy(), var=opened.var.copy(), uns=dict(opened.uns))
    for data in (opened, loaded):
        gn.tl.correlated_probit(data, alpha=0.4)
        gn.tl.stability_selection(data, n_pairs=1)
    pd.testing.assert_frame_equal(gn.get.top_genes(opened), gn.get.top_genes(loaded), atol=1e-7)
    assert gn.get.top_genes(opened).index[0] == opened.var_names[9]


@pytest.mark.parametrize("chunks", [None, (-1, 100)])
def test_comparisons_and_stability_run_on_the_cluster(chunks, client):
    adata = confounded()
    gn.tl.correlated_probit(adata, alpha=0.5)

    def results(data):
        return (
            gn.evaluate.compare(data, methods=["median", "suquan"], n_repeats=1).scores,
            gn.evaluate.compare_selectors(data, methods=["gp"], n_repeats=1).scores,
            gn.get.top_genes(gn.tl.stability_selection(data, n_pairs=2, copy=True)),
        )

    with joblib.parallel_config(backend="dask"), distributed.get_task_stream(client) as stream:
        remote = results(adata if chunks is None else lazy(adata, chunks))
    assert any(("_job" if chunks is None else "call-") in str(task["key"]) for task in stream.data)
    assert os.getpid() not in client.run(os.getpid).values()
    for ours, local in zip(remote, results(adata), strict=True):
        pd.testing.assert_frame_equal(ours, local, atol=1e-12)
