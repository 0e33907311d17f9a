"""tl.differential invents no genes from unequal classes, repeats or blanks."""

import logging

import anndata as ad
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import genonorm as gn
from genonorm._numerics.linear.model import Clusters, Model
from genonorm._numerics.linear.unequal import _degrees_of_freedom, _leverages


def table(values, obs, label="case", **options):
    return gn.tl.differential(ad.AnnData(values, obs=obs), label, copy=True, **options).varm["differential"]


@pytest.mark.parametrize("paired", [False, True])
def test_the_degrees_of_freedom_are_those_of_the_whole_hat_matrix(paired):
    rng, pairs = np.random.default_rng(0), np.arange(21) // 3
    model = Model(rng.normal(size=(21, 2)), rng.normal(size=(21, 1)), Clusters(pairs) if paired else None)
    design = np.hstack([model.nuisance, model.tested, paired * np.eye(7)[pairs]])
    residual, shares = np.eye(21) - design @ np.linalg.pinv(design), rng.random(21)
    product = shares[:, None] * residual
    expected = np.trace(product) ** 2 / np.trace(product @ product)
    assert _degrees_of_freedom(model, 1 - _leverages(model), shares) == pytest.approx(expected)


@pytest.mark.parametrize("trouble", ["three against sixty", "noisy class", "skewed number"])
def test_a_few_samples_do_not_make_a_list(trouble):
    rng, listed = np.random.default_rng(0), []
    for _ in range(20):
        label, values = np.arange(63) < 3, 8 + rng.standard_t(4, (63, 600))
        if trouble == "noisy class":
            label = np.arange(63) < 10
            values = 8 + rng.normal(size=(63, 600)) * (1 + label[:, None])
        result = table(values, {"case": rng.lognormal(0, 1.5, 63) if trouble == "skewed number" else label})
        pooled = stats.false_discovery_control(2 * stats.t.sf(result["t"].abs(), 70))
        listed.append([q.min() <= 0.1 for q in (pooled, result["qvalue"], result["qvalue_factors"])])
        assert ((result["pvalue"] < 0.05) == (result["ci_low"] * result["ci_high"] > 0)).all()
    pooled, *guarded = np.sum(listed, axis=0)
    assert pooled >= 12 and max(guarded) <= 4


@pytest.mark.parametrize("options", [{"paired": "patient"}, {"groups": "patient", "covariates": "batch"}])
def test_pairs_measured_twice_give_what_their_means_do(options):
    values, places = 8 + np.random.default_rng(0).normal(size=(32, 200)), np.arange(32)
    obs = {"case": places // 2 % 2, "patient": places // 4, "batch": np.resize(["a", "b"], 32)}
    means = values.reshape(16, 2, -1).mean(axis=1)
    expected = table(means, {name: column[::2] for name, column in obs.items()}, paired="patient")
    assert_allclose(table(values, obs, **options), expected, rtol=1e-7)
    assert table(values, obs, paired="patient", groups="none")["df"].iloc[0] != expected["df"].iloc[0]


def test_comparisons_within_and_between_mice_share_a_correlation():
    rng, places = np.random.default_rng(0), np.arange(48)
    values = 8 + rng.normal(size=(12, 600))[places // 4] + rng.normal(0, 0.5, (48, 600))
    adata = ad.AnnData(values, obs={"strain": places // 24, "hours": places % 4, "mouse": places // 4})
    gn.tl.differential(adata, ["strain", "hours"], groups="mouse")
    assert adata.uns["differential"]["correlation"] == pytest.approx(0.8, abs=0.03)
    for key in gn.get.comparisons(adata).values():
        assert ((adata.varm[key][["pvalue", "pvalue_factors"]] < 0.05).mean() < 0.1).all()


def test_more_faint_blanks_in_one_class_make_no_difference(caplog):
    rng, case = np.random.default_rng(0), np.arange(60) % 2 == 0
    values = rng.normal(8, 1, 1000) + rng.normal(0, 0.5, (60, 1000))
    values[case, :10] += 2
    values[case[:, None] & (values < 7)] = np.nan
    values[:, 10] = np.where(case, np.nan, 12 + values[:, 0] / 10)
    with caplog.at_level(logging.INFO, "genonorm"):
        listed = table(values, {"case": case})["qvalue"].to_numpy() <= 0.1
    assert listed[:10].sum() >= 8 and listed[10:].sum() <= 4
    assert "under 7" in caplog.text and "missing in every sample of 'True'" in caplog.text


def test_noise_that_each_of_a_few_samples_has_alone_is_not_lost_to_the_factors():
    rng, case, listed = np.random.default_rng(0), np.arange(60) < 10, 0
    for _ in range(8):
        shared = rng.normal(size=(60, 4)) @ (rng.normal(size=(4, 1000)) * rng.lognormal(-1, 0.7, 1000))
        values = 8 + shared + rng.normal(0, 0.3, (60, 1000))
        values[case] += rng.normal(size=(10, 1000)) * np.sqrt(3) * values.std(axis=0)
        listed += table(values, {"case": case})["qvalue_factors"].min() <= 0.1
    assert listed <= 2


def donors_over_time(rng, n_donors, n_times, genes=600):
    """Each gene's donors differ by an amount of its own, at its own time, and the label is arbitrary."""
    donor, time = np.divmod(np.arange(n_donors * n_times), n_times)
    sds, is_its_time = (
        0.3 / np.sqrt(rng.chisquare(3, genes) / 3),
        time[:, None] == rng.integers(n_times, size=genes),
    )
    own = rng.normal(size=(n_donors, genes))[donor] * (0.3 + 3 * is_its_time)
    values = 8 + sds * (own + rng.normal(0, 0.3, own.shape))
    return ad.AnnData(values, obs={"case": donor % 2 == 1, "time": time, "donor": donor})


def test_two_donors_a_side_borrow_nothing_from_their_other_samples():
    rng, listed = np.random.default_rng(0), []
    for _ in range(20):
        adata = donors_over_time(rng, 4, 5)
        gn.tl.differential(adata, ["case", "time"], groups="donor", n_factors=0)
        keys = [key for name, key in gn.get.comparisons(adata).items() if name.startswith(("True", "inter"))]
        listed.append([adata.varm[key]["qvalue"].min() <= 0.1 for key in keys])
    assert np.mean(listed) <= 0.15 and np.sum(listed, axis=0)[-1] <= 4


@pytest.mark.parametrize(("n_donors", "least"), [(4, 1 - 1e-6), (8, 1 - 1e-6), (7, 0.8)])
def test_donors_compared_at_one_time_get_no_less_than_limmas_p_value_for_that_time(n_donors, least):
    adata = donors_over_time(np.random.default_rng(0), n_donors, 3)
    alone = table(adata.X[::3], {"case": adata.obs["case"].to_numpy()[::3]}, n_factors=0, groups="none")
    gn.tl.differential(adata, ["case", "time"], groups="donor", n_factors=0)
    ours = adata.varm[gn.get.comparisons(adata)["True vs False in time 0"]]
    assert_allclose(ours["log2fc"], alone["log2fc"], atol=1e-10)
    ratios = ours["pvalue"] / alone["pvalue"]
    assert ratios.min() > least and np.isclose(ratios, 1, atol=1 - least).mean() > 0.1


def test_hidden_factors_leave_some_of_the_variation_within_donors():
    rng = np.random.default_rng(0)
    adata = donors_over_time(rng, 4, 2)
    adata.X[::2] += rng.normal(0, 3, (4, adata.n_vars))  # as tumours differ more than normal tissues do
    gn.tl.differential(adata, ["case", "time"], groups="donor")
    assert adata.uns["differential"]["n_factors"] == 1 and "correlation_factors" in adata.uns["differential"]
