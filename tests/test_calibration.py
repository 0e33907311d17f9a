"""Quick, seeded versions of benchmarks/calibration.py and benchmarks/accuracy.py."""

import numpy as np
import pytest
from scipy import stats

import genonorm as gn
from benchmarks import accuracy, calibration, cohorts

BREAST = "GSE20437, cancer against mammoplasty"
pytestmark = pytest.mark.slow


@pytest.fixture
def real_cohorts(shared_data):
    return cohorts.load


def test_the_confounded_simulation():
    ours, authors, plain = calibration.simulation(seeds=25)
    assert ours["null_runs_listing"] <= 0.12
    assert ours["fdr"] <= 0.12
    assert ours["power"] >= 0.5
    assert min(authors["null_runs_listing"], plain["null_runs_listing"]) > 0.5


def test_causal_genes_enter_first_and_do_not_follow_the_confounder():
    ours, _, _, plain = accuracy.selection(seeds=6)
    assert ours["causal_in_first_five"] >= 0.6
    assert ours["first_ten_with_confounder"] < plain["first_ten_with_confounder"] / 2


def test_default_suquan_with_permuted_labels():
    adata, listing, small = cohorts.load("leukemia"), [], []
    for seed in range(10):
        adata.obs["label"] = np.random.default_rng(seed).permutation(adata.obs["label"].to_numpy())
        table, warned = calibration.gene_table(gn.pp.suquan(adata, copy=True), layer="suquan")
        listing.append((table["qvalue"] <= 0.1).any())
        small.append((table["pvalue"] < 0.05).mean())
        # By chance a label can follow a main axis, and hundreds of genes then differ until that is corrected for.
        plain = stats.false_discovery_control(2 * stats.norm.sf(table["z_unadjusted"].abs()))
        assert warned == ([gn.ConfoundingWarning] if (plain <= 0.1).sum() >= 100 else [])
    assert np.mean(listing) <= 0.1
    assert 0.025 <= np.mean(small) <= 0.06


def test_null_scores_are_calibrated_in_every_design():
    rows = list(calibration.designs(runs=10, sizes=(40,), n_genes=500))
    for kind in ("", "_unadjusted"):
        assert all(0.95 <= row[f"sd{kind}"] <= 1.05 for row in rows), rows
        assert np.mean([row[f"runs_listing{kind}"] for row in rows]) <= 0.1


def test_null_scores_are_calibrated_on_real_pairs(real_cohorts):
    for row in calibration.designs_on_real_matrices(runs=15, names=("pairs",)):
        assert 0.85 <= row["sd"] <= 1.1
        assert row["runs_listing"] <= 0.1


def test_noise_raises_no_confounding_warning():
    rows = calibration.false_warnings(runs=20, shapes=((10, 5000), (20, 20_000), (60, 500)))
    assert np.mean([row["runs_warned"] for row in rows]) <= 0.02


def test_b_against_t_cells_warns():
    with pytest.warns(gn.ConfoundingWarning):
        gn.tl.correlated_probit(gn.datasets.leukemia(), "lineage", positive="T", alpha=1)


def test_real_cohorts_lead_with_known_genes_and_warn_where_they_must(real_cohorts):
    rows = {row["case"]: row for row in calibration.real_cohorts()}
    assert set(rows["berry_array_119, paper143"]["first"].split()[:4]) == {"GBP5", "GBP4", "PSME2", "PSMB10"}
    warned = {case for case, row in rows.items() if row["warned"]}
    assert warned == {"leukemia, T against B", "berry_rnaseq_101", "berry_wholeblood_159", BREAST}
    assert (rows[BREAST]["uncorrected"], rows[BREAST]["listed"]) == (680, 0)
    assert rows["berry_wholeblood_159, batch, site and age"]["listed"] > 1000


def test_learned_targets_beat_fixed_ones_on_images(real_cohorts):
    adata = real_cohorts("cifar10_airplane_horse")
    fixed = accuracy.split_auc(adata, start="uniform", gamma=1e9, alpha=0.1)
    for options in ({"method": "svd"}, {"method": "bnd", "n_iter": 2}):
        assert accuracy.split_auc(adata, alpha=0.1, **options) > fixed + 0.04
