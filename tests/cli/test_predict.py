import anndata as ad
import numpy as np
import pandas as pd
import pytest

import genonorm as gn
from tests.cli.studies import LABEL, read_tsv, simulate_study, write_cel_study, write_study

pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.fixture
def scores(genonorm, tmp_path):
    def predict(values, sheet=None, *flags):
        values.to_csv("new.csv")
        if sheet is not None:
            sheet.to_csv("new_samples.csv")
            flags += ("--samples", "new_samples.csv")
        outcome = genonorm("predict", "run", "new.csv", "--model", "selector", *flags, "--out", "scores.tsv")
        return read_tsv("scores.tsv")["probability"] if outcome.status == 0 else outcome.error

    return predict


def test_it_replays_the_run_and_one_patient_gets_the_same_as_in_a_batch(genonorm, tmp_path, scores):
    values, sheet = simulate_study()
    flags = ["--batch", "site", "--covariate", "age", "--covariate", "sex"]
    genonorm("run", *write_study(tmp_path, 2**values, sheet), *flags, "--out", "run")
    new, new_sheet = simulate_study(12, seed=1, prefix="n")
    batch = scores(2**new, new_sheet)

    run, expected = ad.read_h5ad("run/result.h5ad"), gn.io.read_table("new.csv", samples="new_samples.csv")
    gn.pp.log2(expected)
    gn.pp.apply(expected, gn.get.model(run, "suquan"), layer="log2")
    gn.tl.predict(expected, gn.get.model(run, "correlated_probit"), layer="suquan")
    np.testing.assert_allclose(batch, expected.obs["prediction"], atol=1e-12)
    assert (read_tsv("scores.tsv")["predicted"] == new_sheet["status"]).mean() > 0.8

    one = 2 ** pd.concat([new[["n3"]][::-1], pd.DataFrame({"n3": [20.0]}, index=["extra"])])
    retyped = new_sheet.loc[["n3"]].assign(sex="male", site="North").rename(columns=str.upper)
    assert scores(one, retyped).item() == pytest.approx(batch["n3"], abs=1e-9)
    assert "adjusted for 'age', 'sex', 'site', which the new samples lack" in scores(2**new)
    assert "3 of the 120 genes that were fitted on are missing" in scores(2 ** new[3:], new_sheet)
    assert scores(2**new, new_sheet.assign(site="west")).between(0, 1).all()


@pytest.mark.parametrize("normalization", ["suquan", "none"])
@pytest.mark.parametrize("run_is_linear", [False, True])
@pytest.mark.slow
def test_new_data_on_the_other_scale(genonorm, tmp_path, scores, run_is_linear, normalization):
    values, sheet = simulate_study()
    study = write_study(tmp_path, 2**values if run_is_linear else values, sheet)
    genonorm("run", *study, "--normalization", normalization, "--out", "run")
    new, _ = simulate_study(6, seed=1, prefix="n")

    expected = scores(new)
    assert expected.std() > 0.1
    np.testing.assert_allclose(scores(2**new), expected, atol=1e-9)
    assert "'n0' look linear" in scores(new.assign(n0=2 ** new["n0"]))
    if normalization == "none":
        assert "on another scale than the run's" in scores(new * np.log10(2))
        assert "on another scale than the run's" in scores(2**new, None, "--scale", "log")
    else:
        np.testing.assert_allclose(scores(new * np.log10(2)), expected, atol=1e-9)


def test_small_linear_values_follow_the_run_though_they_look_logged(genonorm, tmp_path, scores):
    values, sheet = simulate_study()
    study = write_study(tmp_path, 2 ** (values / 2.5), sheet)
    genonorm("run", *study, "--scale", "linear", "--normalization", "none", "--out", "run")
    new = 2 ** (simulate_study(6, seed=1, prefix="n")[0] / 2.5)
    np.testing.assert_array_equal(scores(new), scores(new, None, "--scale", "linear"))


@pytest.mark.slow
def test_new_arrays_go_through_frozen_rma(genonorm, tmp_path, scores):
    write_cel_study(tmp_path)
    genonorm("run", "cels", "--layout", "Tiny.CDF", "--samples", "sheet.csv", *LABEL, "--out", "run")
    paths = write_cel_study(tmp_path / "new", 6, seed=1)
    genonorm("predict", "run", "new/cels", "--layout", "Tiny.CDF", "--out", "batch.tsv")
    genonorm("predict", "run/result.h5ad", paths[2], "--layout", "Tiny.CDF", "--out", "one.tsv")

    batch = read_tsv("batch.tsv")
    assert list(batch["predicted"]) == ["case", "control"] * 3
    assert read_tsv("one.tsv").loc["GSM3", "probability"] == pytest.approx(batch.loc["GSM3", "probability"])
    summarised = ad.read_h5ad("run/result.h5ad").to_df("rma").T
    assert "The run was made from CEL files" in scores(summarised)


def test_training_samples_get_a_warning_and_the_run_is_never_overwritten(genonorm, study):
    genonorm("run", *study, "--out", "run")
    outcome = genonorm("predict", "run", "run/result.h5ad")
    assert len(outcome.out.splitlines()) == 41
    assert "say nothing about accuracy" in outcome.err
    assert "never overwritten" in genonorm("predict", "run", study[0], "--out", "run/genes.tsv").error


def test_a_folder_that_is_not_a_run(genonorm, study):
    ad.AnnData(np.ones((2, 2))).write_h5ad("plain.h5ad")
    assert "result.h5ad does not exist" in genonorm("predict", ".", study[0]).error
    assert "holds no fitted model" in genonorm("predict", "plain.h5ad", study[0]).error


def test_genotypes_are_neither_logged_nor_normalised_and_alleles_are_matched(genonorm, tmp_path):
    bed_reader = pytest.importorskip("bed_reader")

    def write(name, counts, first="A", second="G", **fields):
        variants = {"sid": [f"rs{j}" for j in range(60)], "allele_1": [first] * 60, "allele_2": [second] * 60}
        fields |= variants | {"iid": [f"{name}{i}" for i in range(len(counts))]}
        bed_reader.to_bed(tmp_path / f"{name}.bed", counts.astype(np.float32), properties=fields)
        return f"{name}.bed"

    rng = np.random.default_rng(0)
    counts = rng.binomial(2, 0.4, (90, 60))
    is_case = 2 * counts[:, 7] + rng.normal(size=90) > 1.6
    study = write("study", counts[:80], pheno=np.where(is_case[:80], "2", "1"))
    assert "never logged" in genonorm("run", study, "--scale", "linear", "--out", "run").error
    assert "never normalised" in genonorm("run", study, "--normalization", "suquan", "--out", "run").error
    first = genonorm("run", study, "--out", "run")
    result = ad.read_h5ad("run/result.h5ad")
    assert read_tsv("run/genes.tsv").index[0] == "rs7"
    assert not set(result.layers) - {None}
    np.testing.assert_array_equal(result.X, counts[:80])
    assert genonorm("run", "run/result.h5ad", "--out", "again").out == first.out

    genonorm("predict", "run", write("same", counts[80:]), "--out", "same.tsv")
    genonorm("predict", "run", write("swapped", 2 - counts[80:], "G", "A"), "--out", "swapped.tsv")
    assert read_tsv("same.tsv")["probability"].std() > 0.1
    np.testing.assert_allclose(read_tsv("swapped.tsv")["probability"], read_tsv("same.tsv")["probability"])
    assert "have other alleles" in genonorm("predict", "run", write("strand", counts[80:], "T", "C")).error
