"""Normalising on the steady genes, against distortions and changes that are known."""

import anndata as ad
import numpy as np
import pytest

import genonorm as gn

CASE = np.arange(24) % 2 == 0
LEVELS = np.random.default_rng(0).normal(8, 2, 2_000)


def arrays(seed=0, raised=0):
    rng = np.random.default_rng([1, seed])
    noise = rng.normal(size=(24, 2_000)) * rng.lognormal(-1.3, 0.4, 2_000)
    return LEVELS + noise + np.outer(CASE, np.arange(2_000) < raised)


def distorted(values, seed=0):
    shift, slope, bend = np.random.default_rng([2, seed]).normal(size=(3, 24, 1))
    return (
        values
        + 0.3 * shift
        + 0.3 * CASE[:, None]
        + 0.05 * slope * (LEVELS - 8)
        + 0.01 * bend * (LEVELS - 8) ** 2
    )


def steady(values):
    return gn.pp.steady_normalize(ad.AnnData(values), copy=True).layers["steady"]


def change(values):
    return np.nanmean(values[CASE], axis=0) - np.nanmean(values[~CASE], axis=0)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("raised", [0, 200, 600])
def test_distortions_go_and_a_one_sided_rise_stays(seed, raised):
    true = arrays(seed, raised)
    assert np.abs(change(steady(distorted(true, seed))) - change(true)).mean() < 0.015


@pytest.mark.parametrize("raised", [0, 600])
def test_values_that_need_nothing_stay_as_they_are(raised):
    values = arrays(raised=raised)
    assert np.array_equal(normalized := steady(values), values) and not np.shares_memory(normalized, values)


def test_deposited_rma_stays_and_a_class_that_is_a_little_brighter_does_not():
    values = gn.datasets.leukemia().X[:24]
    assert np.array_equal(steady(values), values)
    assert abs(np.median(change(steady(values + np.float32(0.12) * CASE[:, None]) - steady(values)))) < 0.06


def test_faint_blanks_stay_blank_and_move_no_other_gene():
    values = distorted(true := arrays())
    blank = CASE[:, None] & (values < np.quantile(values, 0.1))
    normalized = steady(np.where(blank, np.nan, values))
    assert np.array_equal(np.isnan(normalized), blank)
    bright = LEVELS > 7
    assert np.abs(change(normalized[:, bright]) - change(true[:, bright])).mean() < 0.015


def test_genes_at_a_floor_are_not_taken_for_steady_and_gain_no_difference():
    true = arrays()
    errors = change(steady(np.maximum(true + 0.5 * CASE[:, None], 7))) - change(true) * (LEVELS > 7)
    assert np.abs(errors[(LEVELS > 8) | (LEVELS < 5.5)]).mean() < 0.015


def test_centred_genes_get_only_a_shift():
    values = distorted(arrays())
    values -= values.mean(axis=0)
    removed = values - steady(values)
    assert np.ptp(removed, axis=1).max() < 1e-12 < 0.1 < removed.std()


@pytest.mark.parametrize("raised", [0, 600])
def test_counts_keep_their_tmm_scale_unless_a_one_sided_rise_misleads_it(raised):
    true = arrays(raised=raised)
    adata = ad.AnnData(np.random.default_rng(0).poisson(2 ** (true + 2)), obs={"case": CASE})
    whole = gn.run(adata, "case", tests_only=True, n_factors=0).adata
    record = whole.uns["differential"]
    assert record["layer"] == ("steady" if raised else "log_cpm") and record["weighted"]
    assert abs(whole.varm["differential"]["log2fc"].iloc[600:].median()) < 0.02


def test_order_precision_and_laziness_change_nothing():
    values = distorted(arrays(raised=200))
    expected = steady(values)
    np.testing.assert_allclose(steady(values[::-1, ::-1])[::-1, ::-1], expected, atol=1e-9)
    single = steady(values.astype(np.float32))
    assert single.dtype == np.float32
    np.testing.assert_allclose(single, expected, atol=1e-4)
    lazy = steady(pytest.importorskip("dask.array").from_array(values, chunks=(7, 600)))
    np.testing.assert_allclose(lazy.compute(), expected, atol=1e-9)


def test_linear_values_are_refused_and_the_run_is_the_single_steps():
    adata = ad.AnnData(2 ** distorted(arrays(raised=200)), obs={"case": CASE})
    with pytest.raises(ValueError, match="linear values"):
        gn.pp.steady_normalize(adata)
    whole = gn.run(adata, "case", tests_only=True).adata
    gn.pp.log2(adata)
    gn.pp.steady_normalize(adata, layer="log2")
    gn.tl.differential(adata, "case", layer="steady")
    np.testing.assert_array_equal(adata.varm["differential"], whole.varm["differential"])
