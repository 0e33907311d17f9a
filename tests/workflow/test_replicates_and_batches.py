"""What a run does, unasked, about repeats and batches. No gene differs in any of these studies."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import genonorm as gn
from genonorm._report.commands import command
from genonorm._store.runs import Run, read_run
from tests.pp.test_merge_replicates import GENES, lanes, measured, specimens, study

pytestmark = pytest.mark.filterwarnings("ignore::genonorm.errors.DataWarning")


def run(adata, *arguments, **options):
    return gn.run(adata, *arguments, **{"tests_only": True} | options)


def pvalues(adata):
    return adata.varm["differential"]["pvalue"]


def choices(result):
    return {choice["kind"]: choice for choice in read_run(result.adata).sample_choices}


def in_batches(levels, case, name="batch", **columns):
    rng = np.random.default_rng(0)
    values = specimens(len(case), rng) + rng.normal(0, 0.6, (max(levels) + 1, GENES))[levels]
    return study(values, case, **{name: levels} | columns)


def tied(**options):
    case = np.arange(40) < 20
    return in_batches(np.repeat([1, 2, 3, 1, 2, 3], [2, 16, 2, 8, 4, 8]), case, **options)


@pytest.mark.parametrize("options", [{}, {"groups": "tube"}, {"groups": "tube", "batch": "tube"}])
def test_replicates_give_what_their_means_do_in_a_run_and_in_a_step(options):
    adata = measured(tube=np.repeat(np.arange(12), 3))
    means = run(study(adata.X.reshape(12, 3, -1).mean(axis=1), np.arange(12) % 2 == 0), tests_only=False)
    result = run(adata, tests_only=False, **options)
    assert_allclose(result.genes[["pvalue", "z"]], means.genes[["pvalue", "z"]], rtol=1e-6)
    assert result.adata.uns["signature"]["cv_auc"] == means.adata.uns["signature"]["cv_auc"]
    assert any(choices(result)["replicates"]["sentence"] in text for text in result.notes)
    assert_allclose(pvalues(gn.tl.differential(adata, copy=True, **options)), pvalues(means.adata), rtol=1e-6)


def test_none_takes_every_sample_as_it_is():
    result = run(measured(), groups="none")
    assert result.adata.n_obs == 36 and not choices(result) and len(result.listed) > 50


def test_replicates_do_not_earn_a_signature_its_accuracy():
    adata = measured(times=2, n=20)
    found, ignored = (gn.tl.signature(adata, groups=groups, copy=True) for groups in (None, "none"))
    assert found.uns["signature"]["cv_auc"] < 0.8 < ignored.uns["signature"]["cv_auc"]


def test_lanes_are_summed_and_an_empty_library_is_left_out_by_name():
    adata = lanes(n=8)
    adata.X[5] = 0
    result = run(adata)
    assert result.adata.n_obs == 8 and result.adata.X.sum() == adata.X.sum() and result.listed.empty
    assert choices(result)["empty"]["samples"] == ["s5"] and "'s5'" in result.warnings[0]


def test_a_person_with_both_classes_is_a_pair():
    rng, people = np.random.default_rng(0), np.arange(24) // 2
    adata = study(
        specimens(12, rng)[people] + rng.normal(0, 0.5, (24, GENES)), np.arange(24) % 2 == 0, donor=people
    )
    result, declared = run(adata), run(adata, paired="donor")
    assert set(choices(result)) == {"pairs"} and not choices(declared)
    assert_allclose(result.genes[["pvalue", "z"]], declared.genes[["pvalue", "z"]])
    assert_allclose(pvalues(gn.tl.differential(adata, copy=True)), pvalues(declared.adata))


def test_a_tied_batch_is_fitted_unless_none_is_asked_for():
    adata = tied()
    result = run(adata)
    assert choices(result)["batch"]["column"] == "batch" and result.listed.empty
    assert_allclose(pvalues(result.adata), pvalues(run(adata, covariates="batch").adata))
    assert_allclose(pvalues(result.adata), pvalues(gn.tl.differential(adata, copy=True)))
    ignored = run(adata, batch="none")
    assert not choices(ignored) and (ignored.genes["qvalue_differs"] <= 0.1).sum() > 50


def test_a_batch_that_is_even_or_that_decides_the_class_is_not_fitted():
    case = np.arange(24) < 12
    assert not choices(run(in_batches(np.arange(24) % 3, case)))
    result = run(in_batches(np.arange(24) // 12, case))
    assert not choices(result) and any("No method can tell" in text for text in result.warnings)


def test_a_sequencer_needs_no_tie():
    assert choices(run(in_batches(np.arange(24) % 2, np.arange(24) < 12, "sequencer")))["batch"]


@pytest.mark.parametrize("outcome", ["number", "classes"])
def test_a_tied_batch_is_fitted_for_any_outcome(outcome):
    rng, levels = np.random.default_rng(1), np.arange(60) // 20
    number = levels + rng.normal(0, 0.6, 60)
    adata = in_batches(
        levels, number if outcome == "number" else np.array([*"abc"])[np.digitize(number, [0.5, 1.5])]
    )
    result = run(adata, "case")
    assert choices(result)["batch"] and (result.genes["qvalue_differs"] <= 0.1).sum() < 3


def test_scan_dates_that_all_differ_are_fitted_by_month():
    adata = tied(name="unrecorded")
    adata.obs["scan_date"] = [
        f"2020-0{month}-{row % 28 + 1:02d}" for row, month in enumerate(adata.obs.pop("unrecorded"))
    ]
    result = run(adata)
    assert choices(result)["batch"]["column"] == "scan_date_month" and result.listed.empty
    assert_allclose(pvalues(result.adata), pvalues(gn.tl.differential(adata, copy=True)))


@pytest.mark.parametrize("batch", [["site", "plate"], ["plate", "site"]])
def test_nested_batches_that_hold_one_class_count_by_the_wider(batch):
    sites = np.arange(48) // 6
    adata = in_batches(sites, sites % 2 == 0, "site", plate=np.arange(48) // 3)
    means = study(adata.X.reshape(8, 6, -1).mean(axis=1), np.arange(8) % 2 == 0)
    assert_allclose(pvalues(run(adata, batch=batch).adata), pvalues(run(means).adata), rtol=1e-6)


def test_no_offered_command_removes_all_correction():
    change = [("known_confounders_only", "True")]
    assert command(Run("x.csv"), change) == command(Run("x.csv", {"batch": ["none"]}), change) == ""
    assert "known_confounders_only=True" in command(Run("x.csv", {"batch": ["site"]}), change)


def test_a_persons_separate_specimens_share_a_kinship_that_new_samples_need_not_have(tmp_path):
    rng, people = np.random.default_rng(0), np.arange(48) // 3
    values = specimens(16, rng, 0.2)[people] + np.tile(rng.normal(0, 1, (3, GENES)), (16, 1))
    adata = study(values + rng.normal(0, 0.4, values.shape), people % 2 == 0, patient=people)
    result = run(adata, tests_only=False)
    assert result.adata.n_obs == 48 and set(choices(result)) == {"person"} and result.listed.empty
    assert list(result.adata.uns["correlated_probit"]["params"]["kinship"]) == ["kinship", "kinship_patient"]
    result.save(tmp_path)
    new = measured(times=1)
    new.obs_names = "new" + new.obs_names
    assert len(result.predict(new, model="selector")) == 12


def test_a_recorded_treatment_keeps_a_pairs_samples_apart_and_is_fitted():
    rng, rows = np.random.default_rng(0), np.arange(24)
    values = specimens(24, rng) + np.outer(rows % 2, rng.normal(0, 1, GENES))
    adata = study(values, rows // 2 % 2 == 0, donor=rows // 4, drug=np.resize(["no", "yes"], 24))
    result = run(adata, paired="donor")
    assert result.adata.n_obs == 24 and set(choices(result)) == {"condition"}
    assert_allclose(pvalues(result.adata), pvalues(run(adata, paired="donor", covariates="drug").adata))
    assert result.adata.uns["differential"]["residual_df"] == 24 - 6 - 2


def test_the_samples_of_a_block_are_its_replicates():
    adata = measured(times=1, n=24, cell_line=np.arange(24) // 6)
    result = run(adata, paired="cell_line")
    assert result.adata.uns["differential"]["residual_df"] == 24 - 4 - 1 and not choices(result)
