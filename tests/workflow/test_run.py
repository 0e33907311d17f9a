"""gn.run: its steps, and what the run decides on the way to it."""

import ast
import re
import shutil
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import genonorm as gn
from genonorm._store.runs import read_run
from genonorm.cli import main
from genonorm.cli._arguments import keywords, parser
from tests.cli.studies import CAUSAL, RUN_FILES, read_tsv, simulate_study, simulated_adata, write_study

pytestmark = pytest.mark.usefixtures("no_figures")
# In these small studies the changed genes are the main axis of the data.
few_samples = pytest.mark.filterwarnings("ignore::genonorm.errors.DataWarning")
STEPS = ["differs", "beyond_factors", "beyond_kinship", "own_signal"]


@pytest.fixture(scope="module")
def result():
    return gn.run(simulated_adata())


def pairs(n_pairs=8, changed=20):
    """Patients differ far more than their two samples do."""
    rng = np.random.default_rng(0)
    values = np.repeat(rng.normal(rng.normal(8, 2, 400), 1.5, (n_pairs, 400)), 2, axis=0)
    values += rng.normal(0, 0.2, values.shape)
    values[::2, :changed] += np.resize([0.8, -0.8], changed)
    obs = pd.DataFrame({"ill": [True, False] * n_pairs, "patient": np.arange(2 * n_pairs) // 2})
    return ad.AnnData(values, obs=obs.rename(index=str), uns={"label": "ill"})


def test_the_planted_genes_are_the_list(result):
    assert sorted(result.listed.index[:2]) == CAUSAL
    assert result.listed.loc[CAUSAL, "log2fc"].tolist() == pytest.approx([1.2, -1.2], abs=0.35)


def test_the_counts_and_the_evidence_follow_each_step_s_own_qvalues(result):
    genes, summary = result.genes, result.summary()
    assert list(summary.index) == STEPS
    highest = pd.Series(np.nan, genes.index, object)
    for step, column in zip(STEPS, ("qvalue_differs", "qvalue_factors", "qvalue_kinship"), strict=False):
        assert summary.loc[step, "listed"] == (genes[column] <= 0.1).sum() >= 2
        highest[genes[column] <= 0.1] = step
    below = genes["evidence"] != "own_signal"
    pd.testing.assert_series_equal(genes["evidence"][below], highest[below], check_names=False)
    assert (genes.loc[~below, "qvalue_kinship"] <= 0.1).all()
    assert (summary["higher"] + summary["lower"]).equals(summary["listed"])


def test_the_call_and_the_command_write_the_same_table_and_it_opens_again(tmp_path):
    words = write_study(tmp_path, *simulate_study())
    assert main(["run", *words, "--batch", "site", "--fdr", "0.05", "--out", tmp_path / "command"]) == 0
    result = gn.run(words[0], "status", positive="case", samples=words[2], batch="site", fdr=0.05)
    result.save(tmp_path / "call")
    assert sorted(path.name for path in (tmp_path / "call").iterdir()) == RUN_FILES
    assert (tmp_path / "call" / "genes.tsv").read_bytes() == (tmp_path / "command" / "genes.tsv").read_bytes()

    opened = gn.load_result(tmp_path / "call")
    pd.testing.assert_frame_equal(opened.genes, result.genes)
    assert (repr(opened), opened._repr_html_()) == (repr(result), result._repr_html_())
    np.testing.assert_allclose(read_tsv(tmp_path / "call" / "genes.tsv")["z"], result.genes["z"], rtol=1e-12)


def test_every_flag_of_the_command_is_a_keyword():
    import inspect

    flags = set(vars(parser().parse_args(["run", "--out", "x"]))) - {"command", "input", "out"}
    assert flags == set(inspect.signature(gn.run).parameters) - {"source"}


def test_the_source_is_left_unchanged():
    adata = simulated_adata(linear=True)
    adata.obs["code"] = np.arange(40) % 5
    before = adata.copy()
    gn.run(adata, batch="code", exclude="s0", tests_only=True)
    assert (adata.uns, list(adata.layers), list(adata.varm)) == (before.uns, list(before.layers), [])
    pd.testing.assert_frame_equal(adata.obs, before.obs)
    np.testing.assert_array_equal(adata.X, before.X)


@few_samples
def test_three_against_three_gives_a_list_and_says_once_why_the_last_steps_are_skipped():
    values, sheet = simulate_study(6, 1000)
    values.iloc[10:50, ::2] += np.resize([3, -3], 40)[:, None]
    result = gn.run(ad.AnnData(values.T, obs=sheet), "status", positive="case")
    listed = result.genes.query("qvalue_differs <= 0.1").index
    assert listed.isin(values.index[10:50]).sum() >= 36
    assert (~listed.isin([*CAUSAL, *values.index[10:50]])).mean() < 0.25
    assert result.genes.index[:20].isin(values.index[10:50]).all()
    assert list(result.summary().index) == STEPS[:2]
    assert " ".join(repr(result).split()).count("The last two steps were skipped: with 6 samples") == 1
    with pytest.raises(ValueError, match=r"did are 'differs', 'beyond_factors'\.$"):
        gn.run(ad.AnnData(values.T, obs=sheet), "status", positive="case", list="own_signal")


@few_samples
def test_pairs_are_found_whether_or_not_they_are_named():
    genes = gn.run(pairs(), paired="patient", tests_only=True).genes
    assert (genes.loc[list(map(str, range(20))), "qvalue_differs"] <= 0.1).all()
    for options in ({}, {"batch": "patient"}, {"groups": "patient"}):
        found = gn.run(pairs(), tests_only=True, **options).genes
        np.testing.assert_allclose(found["t"][genes.index], genes["t"])


@pytest.mark.parametrize(
    "pattern", ["02-{patient}{side}", "{side}_{patient}", "{side} tissue LCS-{patient}{side}"]
)
@few_samples
def test_pairs_are_found_behind_a_mark_of_the_class(pattern):
    adata = pairs()
    adata.obs["name"] = [
        pattern.format(patient=row.patient, side="TN"[row.ill]) for row in adata.obs.itertuples()
    ]
    result = gn.run(adata, paired="name", tests_only=True)
    assert any("8 pairs are made" in note for note in result.notes)
    np.testing.assert_allclose(result.genes["t"], gn.run(adata, paired="patient", tests_only=True).genes["t"])


@few_samples
def test_pairs_reach_the_inner_folds_of_suquan(monkeypatch):
    from genonorm._numerics import folds

    seen, original = [], folds.stratified_folds
    monkeypatch.setattr(folds, "stratified_folds", lambda *given: seen.append(given[3]) or original(*given))
    gn.run(pairs(20), paired="patient", tests_only=True)
    assert seen
    assert all(groups is not None and len(set(groups)) == 20 for groups in seen)


def test_codes_can_be_categories_and_a_batch_always_is():
    adata = simulated_adata()
    adata.obs["code"] = adata.obs["site"].map({"north": 1, "south": 2, "east": 3})

    def t(**options):
        return gn.run(adata, tests_only=True, **options).genes["t"].sort_index()

    expected = t(covariates="site")
    np.testing.assert_allclose(t(covariates="code", categorical="code"), expected)
    np.testing.assert_allclose(t(batch="code"), expected)
    assert not np.allclose(t(covariates="code"), expected)


@few_samples
def test_a_batch_within_the_classes_becomes_repeated_samples():
    with pytest.warns(gn.errors.DataWarning, match="tied to the label"):
        result = gn.run(simulated_adata(), batch="patient", tests_only=True)
    assert result.adata.uns["differential"]["residual_df"] == 20 - 2
    assert any("patient" in note and "repeats" in note for note in result.notes)


def test_the_least_fold_change_cuts_every_list_and_says_when_it_empties_one():
    result = gn.run(simulated_adata(), min_log2fc=5, tests_only=True)
    assert not result.summary()["listed"].any()
    assert "No gene is shown to change by that much" in " ".join(repr(result).split())
    assert "gn.run(adata, tests_only=True)" in repr(result)


def test_another_question_gets_the_first_two_steps():
    adata = simulated_adata()
    adata.X[adata.obs["site"] == "east", 5] += 2
    result = gn.run(adata, design="~ status + site", contrast="site")
    assert list(result.summary().index) == STEPS[:2]
    assert result.genes.index[0] == "g5"
    assert result.genes["z"].isna().all()
    with pytest.raises(ValueError, match="holds no predictor"):
        result.predict(adata)
    with pytest.raises(gn.errors.DesignError, match="take the place of the label"):
        gn.run(adata, "status", design="~ site")
    with pytest.raises(ValueError, match="has no fold change"):
        gn.run(adata, contrast="site", min_log2fc=1)


def test_counts_are_recognised_and_unexpressed_genes_are_never_tested():
    rng = np.random.default_rng(0)
    adata = simulated_adata(genes=400, linear=True)
    adata.X = rng.poisson(adata.X * rng.uniform(0.5, 2, (40, 1)) * (np.arange(400) < 300)).astype(float)
    result = gn.run(adata)
    assert any("taken as RNA-seq counts" in note for note in result.notes)
    assert result.adata.uns["differential"]["weighted"]
    assert result.genes.loc[adata.var_names[300:], ["z", "t"]].isna().all(axis=None)
    assert np.isnan(result.adata.layers["suquan"][:, 300:]).all()
    assert sorted(result.genes.index[:2]) == CAUSAL
    assert "log_cpm" not in gn.run(adata, scale="linear", tests_only=True).adata.layers


@pytest.mark.parametrize("unit", ["tpm", "fractions", "percentages"])
def test_small_linear_values_are_logged_without_being_flattened(unit):
    adata = simulated_adata(genes=1000, linear=True)
    if unit == "tpm":
        adata.X *= 48 / np.quantile(adata.X, 0.99)
        adata.X[:, :2] *= 20
        adata.X[:, -1] = 11_703
    else:
        adata.X *= {"fractions": 1, "percentages": 100}[unit] / adata.X.sum(axis=1, keepdims=True)
    for scale in ("auto", "linear"):
        genes = gn.run(adata, scale=scale, tests_only=True).genes
        assert genes.loc[CAUSAL, "log2fc"].tolist() == pytest.approx([1.2, -1.2], abs=0.35)


def test_a_bad_sample_is_named_and_kept_until_it_is_excluded():
    adata = simulated_adata(genes=1000)
    adata.X[7] = np.random.default_rng(0).permutation(adata.X[7])
    with pytest.warns(gn.errors.DataWarning, match="'s7'.*exclude='s7'"):
        result = gn.run(adata, tests_only=True)
    assert result.adata.n_obs == 40
    assert "1. Flagged, and kept in the analysis: s7 (scrambled)." in repr(result)
    assert "none was dropped" not in repr(result)
    stored = result.adata.uns["genonorm_run"]
    stored["json"] = re.sub(r'"kind": "\w+Warning", ', "", stored["json"])  # as a run without kinds stored it
    assert "none was dropped" not in repr(result)
    assert "s7" not in gn.run(adata, exclude=["S7"], tests_only=True).adata.obs_names
    with pytest.raises(KeyError, match="no sample 's77'"):
        gn.run(adata, exclude="s7,s77")


def test_values_that_saw_the_labels_are_refused():
    adata = gn.pp.suquan(simulated_adata(), copy=True)
    with pytest.raises(ValueError, match="with the help of the labels"):
        gn.run(adata, layer="suquan")


@pytest.mark.parametrize("from_shell", [False, True])
def test_the_recorded_command_repeats_the_run(tmp_path, from_shell):
    import shlex

    from genonorm._report.commands import command

    values, sheet = simulate_study()
    source, _, samples, *_ = write_study(tmp_path, values, sheet.rename(columns={"site": "the lab's $site"}))
    words = ["run", source, "--samples", samples, "--label", "the lab's $site", "--positive", "north"]
    words += [
        "--positive",
        "east",
        "--covariate",
        "age",
        "--sex",
        "none",
        "--tests-only",
        "--out",
        tmp_path / "a",
    ]
    options = keywords(parser().parse_args(list(map(str, words))))
    if from_shell:
        assert main(words) == 0
        text = command(read_run(gn.load_result(tmp_path / "a").adata))
        assert keywords(parser().parse_args(shlex.split(text)[1:])) == options
    else:
        call = ast.parse(command(read_run(gn.run(source, **options).adata)), mode="eval").body
        again = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
        assert again == {
            "label": "the lab's $site",
            "positive": ["north", "east"],
            "samples": str(samples),
            "covariates": "age",
            "sex": False,
            "tests_only": True,
        }


def test_a_result_of_the_first_release_opens_reports_and_predicts(tmp_path):
    folder = Path(__file__).parents[1] / "formats_v1"
    shutil.copy(folder / "result.h5ad", tmp_path)
    result, expected = gn.load_result(tmp_path), pd.read_csv(folder / "genes.csv", index_col=0)
    assert list(result.summary().index) == ["beyond_kinship"]
    result.save(tmp_path / "again")
    written = read_tsv(tmp_path / "again" / "genes.tsv")
    pd.testing.assert_frame_equal(written[list(expected)], expected, check_names=False)
    with pytest.warns(UserWarning, match="say nothing about accuracy"):
        probability = result.predict(tmp_path / "result.h5ad")["probability"]
    np.testing.assert_allclose(probability, result.adata.obs["prediction"], atol=1e-9)


def test_a_long_run_says_what_it_is_doing_and_a_quick_one_does_not(monkeypatch, with_progress, capsys):
    study = gn.datasets.simulate_confounded(40, 200, confounding=0.2)
    monkeypatch.setattr("genonorm._support.messages._QUICK_S", 1e6)
    gn.run(study)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr("genonorm._support.messages._QUICK_S", 0.0)
    gn.run(study)
    shown = capsys.readouterr().err
    stages = ["Reading", "Checking the samples", "Testing the genes", "signature", "kinship", "pathways"]
    assert sorted(places := [shown.index(stage) for stage in stages]) == places
    assert shown.endswith("\r")  # the line is wiped
