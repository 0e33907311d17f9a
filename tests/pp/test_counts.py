"""pp.filter_counts, pp.log_cpm, and the weights that follow from them."""

import anndata as ad
import numpy as np
import pytest
from scipy import sparse, stats

import genonorm as gn
from genonorm._numerics.linear.counts import _middle
from genonorm.errors import DataWarning
from tests.cohorts import refused, through_h5ad


def reads(n=12, p=600):
    """Twenty abundant genes are eight times as high in the cases, and one gene is on in them alone."""
    rng = np.random.default_rng(0)
    case, means = np.arange(n) < n // 3, np.exp(rng.normal(3, 2, p))
    means[:20] = 3000
    means = np.outer(rng.uniform(0.5, 2, n), means) * rng.gamma(20, 0.05, (n, p))
    means[case, :20] *= 8
    means[:, 20], means[:, 21] = 200 * case, 0
    return ad.AnnData(rng.poisson(means), obs={"case": case}, uns={"label": "case"})


def prepared(adata):
    gn.pp.filter_counts(adata)
    gn.pp.log_cpm(adata)
    gn.tl.differential(adata, layer="log_cpm")
    return adata


def test_abundant_genes_do_not_make_the_others_look_lower(tmp_path):
    adata = through_h5ad(prepared(reads()), tmp_path)
    result, expressed = adata.varm["differential"], adata.var["expressed"]
    assert expressed.iloc[20] and not expressed.iloc[21] and adata.uns["differential"]["weighted"]
    assert result["t"].notna().equals(expressed)
    assert result["log2fc"].iloc[:20].mean() == pytest.approx(3, abs=0.15)
    assert abs(result["log2fc"].iloc[22:].median()) < 0.1


def test_weights_follow_their_samples_and_a_copy_of_the_layer():
    adata = prepared(reads())
    other = adata[::-1].copy()
    other = ad.AnnData(other.layers["log_cpm"], other.obs, other.var, other.uns, layers=dict(other.layers))
    del other.uns["log_cpm"]["read"]
    gn.tl.differential(other)
    np.testing.assert_allclose(other.varm["differential"], adata.varm["differential"], rtol=1e-6)


@pytest.mark.parametrize("form", ["sparse", "dask", "float32"])
def test_other_forms_of_the_matrix(form):
    expected, adata = prepared(reads()), reads()
    if form == "dask":
        adata.X = pytest.importorskip("dask.array").from_array(adata.X, (5, 250))
    else:
        adata = ad.AnnData(
            sparse.csr_matrix(adata.X) if form == "sparse" else np.float32(adata.X), adata.obs, uns=adata.uns
        )
    tolerance = 1e-3 if form == "float32" else 1e-8
    np.testing.assert_allclose(
        prepared(adata).varm["differential"], expected.varm["differential"], atol=tolerance
    )
    assert adata.layers["log_cpm"].dtype == (np.float32 if form == "float32" else float)


@pytest.mark.parametrize("step", [gn.pp.filter_counts, gn.pp.log_cpm])
@pytest.mark.parametrize(("value", "match"), [(-1, "negative"), (0, "no reads")])
def test_what_is_not_counts(step, value, match):
    adata = reads()
    adata.X = adata.X.astype(float)
    adata.X[4, slice(None) if value == 0 else 7] = value
    with refused(adata, f"{match}.*'4'|'4'.*{match}"):
        step(adata)


def test_forgetting_a_step():
    adata = reads()
    adata.X[:, 400:] //= 30
    gn.pp.log_cpm(adata)
    with refused(adata, "counts.*layer='log_cpm'"):
        gn.tl.differential(adata)
    with pytest.warns(DataWarning, match="pp.filter_counts"):
        gn.tl.differential(adata, layer="log_cpm")


@pytest.mark.parametrize("seed", range(20))
def test_trimming_follows_mean_ranks(seed):
    rng = np.random.default_rng(seed)
    values = rng.integers(0, 1 + seed, rng.integers(1, 60)).astype(float)
    ranks, cut = stats.rankdata(values), int(0.3 * len(values))
    np.testing.assert_array_equal(_middle(values, 0.3), (ranks >= cut + 1) & (ranks <= len(values) - cut))
