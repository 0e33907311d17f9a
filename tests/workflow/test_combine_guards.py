"""What a combination refuses, and what it says first."""

import shutil

import anndata as ad
import numpy as np
import pytest

import genonorm as gn
from genonorm.errors import DataWarning
from tests.test_stored_results import unpacked
from tests.workflow.combined_cohorts import GENES, analysed, saved, study, symbols


@pytest.fixture(scope="module")
def runs():
    return {name: analysed(study(seed, shift=2.5)) for seed, name in enumerate(("london", "cape town"))}


def test_one_run_and_the_same_run_twice(runs, tmp_path):
    folder = saved(runs["london"], tmp_path / "london")
    for given, message in (
        ([folder], "Only the run 'london'"),
        (folder, "Only the run 'london'"),
        ({}, "No run"),
        ([folder, folder / "result.h5ad"], "twice: 'london'"),
        (runs | {"again": runs["london"]}, "twice: 'london', 'again'"),
        ([folder, shutil.copytree(folder, tmp_path / "copy")], "of 'copy' are also in 'london'.*24 in all"),
        (runs | {"raw": study(3)}, "not AnnData"),
    ):
        with pytest.raises(ValueError, match=message):
            gn.combine(given)


def test_a_folder_without_a_run_and_a_damaged_one(runs, tmp_path):
    with pytest.raises(FileNotFoundError, match="does not exist"):
        gn.combine(runs | {"empty": tmp_path})
    file = saved(runs["london"], tmp_path / "cut") / "result.h5ad"
    file.write_bytes(file.read_bytes()[:50_000])
    with pytest.raises(ValueError, match=r"Cannot read .*cut"):
        gn.combine(runs | {"cut": file})
    with pytest.raises(ValueError, match="'raw' has no test"):
        gn.combine(runs | {"raw": saved(gn.Result(study(3)), tmp_path / "raw")})


def test_outcomes_that_cannot_be_pooled(runs, tmp_path):
    with pytest.raises(ValueError, match="two classes in 'london', 'cape town' and number in 'dose'"):
        gn.combine(runs | {"dose": analysed(study(3), "dose")})
    with pytest.raises(ValueError, match="'old' tests any difference"):
        gn.combine(runs | {"old": unpacked("f396814/any_difference", tmp_path)})


def test_runs_without_symbols_or_shared_genes(runs):
    adata = study(3)
    adata.var_names = [f"{number}_at" for number in range(GENES)]
    with pytest.raises(ValueError, match=r"'probes' has no gene symbols.*annotate="):
        gn.combine(runs | {"probes": analysed(adata)})
    adata.var["symbol"] = [*symbols()[:15], *(f"yal{number}" for number in range(15, GENES))]
    with pytest.raises(ValueError, match="almost no gene in common: 'yeast' shares 15 of its 900"):
        gn.combine(runs | {"yeast": gn.Result(adata)})


@pytest.mark.parametrize("change", ["none", "rounded", "z-scores", "some genes", "accession"])
def test_shared_samples_are_named(change):
    first, second = study(0, 30), study(1, 30)
    second.obs_names = [f"t{number}" for number in range(30)]
    if change == "accession":
        first.obs_names = [f"GSM{number}" for number in range(30)]
        second.obs_names = ["GSM28", "GSM29", *second.obs_names[2:]]
    elif change == "z-scores":
        second.X += first.X.mean(axis=0) - second.X.mean(axis=0)
        second.X[:2] = first.X[:2]
        second.X = 8 + (second.X - second.X.mean(axis=0)) / second.X.std(axis=0)
    else:
        second.X[:2] = first.X[:2].round(1 if change == "rounded" else 20)
    second = second[:, ::-1][:, : 700 if change == "some genes" else None].copy()
    named = "'{}', '{}' of 'second' are also in 'first'".format(*second.obs_names)
    with pytest.raises(ValueError, match=named):
        gn.combine({"first": analysed(first), "other": analysed(study(2)), "second": analysed(second)})


def test_samples_that_a_run_left_out_are_not_shared():
    whole, halves = study(0, 48), []
    for part in (slice(24), slice(24, None)):
        adata = ad.AnnData(whole.X, whole.obs.copy(), whole.var)
        adata.obs.loc[adata.obs_names[part], "status"] = None
        halves.append(analysed(adata))
    assert gn.combine(halves).cohorts["samples"].tolist() == ["12 ill, 12 well"] * 2


def test_a_cohort_that_runs_against_the_others_is_said_first(runs):
    with pytest.warns(DataWarning, match="'swapped' runs against 'london' and 'cape town'"):
        found = gn.combine({"swapped": analysed(study(3, shift=-2.5))} | runs)
    assert found.to_string().startswith("To check: 'swapped' runs against")
    assert (found.agreement.loc["swapped", list(runs)] < -0.3).all()


def test_classes_named_the_other_way_round_are_turned(runs):
    with pytest.warns(DataWarning, match=r"'swapped' names the same classes.*turned to ill vs well"):
        found = gn.combine({"swapped": analysed(study(3), positive="well")} | runs)
    expected = gn.combine({"swapped": analysed(study(3))} | runs)
    np.testing.assert_allclose(found.genes["effect"], expected.genes["effect"])


def test_a_cohort_that_agrees_with_no_other_is_named(runs):
    with pytest.warns(DataWarning, match="'flat' is the odd cohort"):
        gn.combine(runs | {"flat": analysed(study(3, shift=0))})


def test_a_result_whose_data_have_changed_is_refused(runs):
    changed = analysed(study(3))
    changed.adata.X[0] += 1
    with pytest.raises(ValueError, match="out of date"):
        gn.combine(runs | {"changed": changed})


def test_the_same_people_on_another_platform_are_pointed_out(runs):
    first, second = study(3, 40), study(4, 40)
    second.X[:6] += 0.6 * (first.X[10:16] - first.X.mean(axis=0))
    with pytest.warns(DataWarning, match=r"'array' and 'sequenced' seem to hold the same people.* 6 samples"):
        gn.combine(runs | {"array": analysed(first), "sequenced": analysed(second)})


def test_cohorts_with_unrelated_differences_are_doubted():
    both = [study(seed, shift=0) for seed in (3, 4)]
    both[0].X[1::2, :300] += 2.5
    both[1].X[1::2, :300] += np.resize([2.5, -2.5], 300)
    with pytest.warns(DataWarning, match="No two cohorts agree"):
        gn.combine([analysed(adata, n_factors=0) for adata in both])
