import csv
import warnings

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import genonorm as gn
from tests import geo_site
from tests.cli.studies import CAUSAL, LABEL, RUN_FILES, read_tsv, simulate_study, write_cel_study, write_study

pytestmark = pytest.mark.usefixtures("no_figures")


def assert_same_scores(path, adata):
    written, expected = read_tsv(path), gn.get.top_genes(adata)
    assert sorted(written.index) == sorted(expected.index)
    scores = written.loc[expected.index, ["z", "qvalue_kinship", "coef"]]
    np.testing.assert_allclose(scores, expected[["z", "qvalue", "coef"]], atol=1e-9)


@pytest.mark.slow
def test_without_input_it_is_the_main_job(genonorm, tmp_path):
    outcome = genonorm("run", "--out", "leukemia")
    adata = gn.datasets.leukemia()
    gn.pp.suquan(adata)
    gn.tl.kinship(adata, layer="suquan")
    gn.tl.correlated_probit(adata, layer="suquan")
    listed = gn.get.top_genes(adata, fdr=0.1)

    rows = [line.split() for line in outcome.out.splitlines() if "-fold " in line]
    assert outcome.status == 0
    assert outcome.err.count("warning:") == outcome.err.count("samples are flagged") == 1
    assert [(row[0], row[-1]) for row in rows[:3]] == [("ABL1", "own_signal")] * 3
    assert {row[1] for row in rows[: len(listed)]} == set(listed.index)
    assert sorted(path.name for path in (tmp_path / "leukemia").iterdir()) == RUN_FILES
    assert_same_scores("leukemia/genes.tsv", adata)
    assert_same_scores("leukemia/genes.tsv", ad.read_h5ad("leukemia/result.h5ad"))
    # The folder that now bears the data set's name does not hide the data set.
    assert genonorm("fetch", "leukemia", "--out", "again.h5ad").status == 0


@pytest.mark.slow
def test_gse20437(genonorm, shared_data):
    geo = shared_data / "geo"
    outcome = genonorm(
        *("run", geo / "GSE20437_series_matrix.txt.gz", "--annotate", geo / "GPL96.txt.gz"),
        *("--label", "disease state", "--positive", "breast cancer", "--out", "out"),
    )
    genes = read_tsv("out/genes.tsv")
    assert "18 cases (breast cancer) against 24 controls" in outcome.err
    assert "log2 is taken" in outcome.err
    assert len(genes) == 22_283
    assert genes.loc["1007_s_at", "symbol"].startswith("DDR1")
    assert {"FOS", "JUN"} <= set(genes.loc[genes["qvalue_differs"] <= 0.1, "symbol"])


def test_linear_values_are_logged_and_it_says_so(genonorm, tmp_path):
    values, sheet = simulate_study()
    logged = genonorm("run", *write_study(tmp_path, values, sheet), "--out", "log")
    linear = genonorm("run", *write_study(tmp_path, 2**values, sheet), "--out", "linear")
    forced = genonorm("run", *write_study(tmp_path, 2**values, sheet), "--out", "forced", "--scale", "log")

    assert "log2 is taken" in linear.err
    assert "log2 is taken" not in logged.err + forced.err
    assert "run again with --scale linear" in forced.err
    assert sorted(read_tsv("log/genes.tsv").index[:2]) == CAUSAL
    np.testing.assert_allclose(read_tsv("linear/genes.tsv")["z"], read_tsv("log/genes.tsv")["z"], atol=1e-6)
    np.testing.assert_allclose(ad.read_h5ad("linear/result.h5ad").X, 2**values.T)


def test_genes_in_columns(genonorm, tmp_path):
    values, sheet = simulate_study()
    study = write_study(tmp_path, values.T, sheet)
    assert "--genes-in" in genonorm("run", *study, "--out", "out").error
    assert genonorm("run", *study, "--genes-in", "columns", "--out", "out").status == 0
    assert sorted(read_tsv("out/genes.tsv").index[:2]) == CAUSAL


@pytest.mark.parametrize("known_only", [False, True])
@pytest.mark.filterwarnings("ignore:The 40 samples come from 20 groups")
def test_confounder_flags_are_the_library_calls(genonorm, study, known_only):
    flags = ["--batch", "Site", "--covariate", "age", "--covariate", "sex", "--groups", "patient"]
    flags += ["--normalization", "median", *["--known-confounders-only"] * known_only]
    assert genonorm("run", *study, *flags, "--out", "out").status == 0

    adata = gn.io.read_table(study[0], samples=study[2])
    gn.pp.quantile_normalize(adata, target="median")
    gn.tl.kinship(adata, kind="group", obs="site", key_added="site")
    gn.tl.correlated_probit(
        adata,
        "status",
        positive="case",
        layer="qn_median",
        kinship=["site"] if known_only else ["kinship", "site"],
        covariates=["age", "sex"],
        groups="patient",
    )
    assert_same_scores("out/genes.tsv", adata)
    params = ad.read_h5ad("out/result.h5ad").uns["correlated_probit"]["params"]
    assert list(params["kinship"]) == ["kinship", "kinship_site", "kinship_patient"][known_only:]
    assert params["groups"] == "patient"


def test_the_confounding_warning_names_the_flag_that_brings_the_genes_back(genonorm, tmp_path):
    values, sheet = simulate_study()
    values.iloc[:60, ::2] += 1.5
    study = [*write_study(tmp_path, values, sheet), "--normalization", "none", "--batch", "site"]
    assert "warning:" not in genonorm("run", *study, "--out", "unasked").err
    study += ["--list", "beyond_kinship"]
    warned = genonorm("run", *study, "--out", "both")
    known = genonorm("run", *study, "--known-confounders-only", "--out", "known")

    assert "add --known-confounders-only" in warned.err
    assert "tl.kinship" not in warned.err
    assert "add --known-confounders-only" in (tmp_path / "both" / "report.html").read_text()
    assert "warning:" not in known.err
    assert (read_tsv("both/genes.tsv")["qvalue"] <= 0.1).sum() < 10
    assert (read_tsv("known/genes.tsv")["qvalue"] <= 0.1).sum() >= 55


def test_fdr_sets_the_printed_list_and_not_the_file(genonorm, study):
    strict, loose = (genonorm("run", *study, "--fdr", fdr, "--out", "out") for fdr in ("1e-30", "1"))
    assert "No gene is listed at a false discovery rate of 1e-30" in strict.out
    assert "120 genes are listed" in loose.out
    assert len(read_tsv("out/genes.tsv")) == 120


def test_an_earlier_result_is_analysed_afresh(genonorm, tmp_path):
    values, sheet = simulate_study()
    first = genonorm("run", *write_study(tmp_path, 2**values, sheet), "--out", "first")
    other = genonorm(
        "run", "first/result.h5ad", "--batch", "site", "--normalization", "gaussian", "--out", "other"
    )
    back = genonorm("run", "other/result.h5ad", "--out", "back")

    result = ad.read_h5ad("back/result.h5ad")
    assert other.status == 0
    assert back.status == first.status == 0
    assert (tmp_path / "back" / "genes.tsv").read_bytes() == (tmp_path / "first" / "genes.tsv").read_bytes()
    assert set(result.layers) - {None} == set(ad.read_h5ad("first/result.h5ad").layers) - {None}
    assert set(result.obsp) == {"kinship"}
    assert "--positive" in genonorm("run", "back/result.h5ad", "--label", "sex", "--out", "sex").error


def test_an_h5ad_file_with_sparse_counts_and_repeated_gene_names(genonorm):
    from scipy import sparse

    values, sheet = simulate_study()
    adata = ad.AnnData(sparse.csr_matrix((2**values.T).to_numpy(int)), obs=sheet)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        adata.var_names = [*values.index[:-1], "g5"]
        adata.write_h5ad("counts.h5ad")
    outcome = genonorm("run", "counts.h5ad", *LABEL, "--out", "out")
    assert outcome.err.count("warning:") == 1
    assert "duplicate gene names: 'g5'" in outcome.err
    assert sorted(read_tsv("out/genes.tsv").index[:2]) == CAUSAL
    assert "g5-1" in read_tsv("out/genes.tsv").index


def test_cel_files_go_through_rma(genonorm, tmp_path):
    write_cel_study(tmp_path)
    words = ["run", "cels", "--layout", "Tiny.CDF", "--samples", "sheet.csv", *LABEL, "--out", "out"]
    assert "Leave out --scale" in genonorm(*words, "--scale", "linear").error
    assert genonorm(*words).status == 0

    expected, result = gn.io.read_cel("cels", layout="Tiny.CDF"), ad.read_h5ad("out/result.h5ad")
    gn.pp.rma(expected)
    np.testing.assert_array_equal(result.layers["rma"], expected.layers["rma"])
    assert result.uns["suquan"]["layer"] == "rma"
    assert read_tsv("out/genes.tsv").index[0] == "1089_at"


@pytest.mark.slow
def test_a_named_cohort_brings_its_label(genonorm, httpserver, tmp_path, monkeypatch):
    geo_site.write_breast(tmp_path / "site", "GSE1456", geo_site.simulate_outcomes("GSE1456"))
    geo_site.serve(httpserver, tmp_path / "site", monkeypatch)
    outcome = genonorm("run", "gse1456", "--out", "out")
    assert outcome.status == 0
    assert "relapse_6y: 37 cases (True) against 104 controls" in outcome.err
    assert read_tsv("out/genes.tsv")["symbol"].str.startswith("GENE").all()


@pytest.mark.parametrize(
    ("flags", "cases", "controls"),
    [
        (["--positive", "NORTH", "--negative", "south "], ["north"], ["south"]),
        (["--positive", "north", "--positive", "east"], ["north", "east"], ["south"]),
        (["--negative", "north", "--negative", "east"], ["south"], ["north", "east"]),
    ],
)
def test_classes_are_chosen_among_more_than_two(genonorm, study, flags, cases, controls):
    assert genonorm("run", *study[:3], "--label", "site", *flags, "--out", "out").status == 0
    result = ad.read_h5ad("out/result.h5ad")
    record = result.uns["correlated_probit"]
    sites = result.obs.loc[record["samples"], "site"]
    assert set(sites[record["is_positive"]]) == set(cases)
    assert set(sites[~record["is_positive"]]) == set(controls)
    assert len(sites) == result.obs["site"].isin(cases + controls).sum()
    assert result.obs["site"].nunique() == 3


def test_swapping_the_classes_flips_the_scores(genonorm, study):
    genonorm("run", *study, "--out", "one")
    genonorm("run", *study[:3], "--label", " STATUS", "--negative", "Case", "--out", "other")
    one, other = (read_tsv(f"{name}/genes.tsv")["z"].sort_index() for name in ("one", "other"))
    np.testing.assert_allclose(one, -other, atol=1e-4)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "Pass --label, the column with the phenotype. The two-level columns are 'status', 'sex'"),
        (["--label", "state"], "The samples have no label column 'state'"),
        (["--label", "status"], "Name the cases with --positive."),
        (["--label", "status", "--positive", "ill"], "--positive 'ill' is not a class"),
        (["--label", "site", "--positive", "north"], "3 classes: 'north' (14), 'south' (13), 'east' (13)"),
        (
            ["--label", "site", "--positive", "north", "--negative", "west"],
            "--negative 'west' is not a class",
        ),
        (["--label", "site", "--positive", "north", "--negative", "north"], "cannot be both"),
        ([*LABEL, "--batch", "lab"], "--batch 'lab' is not a column"),
        ([*LABEL, "--covariate", "bmi"], "--covariate 'bmi' is not a column"),
        ([*LABEL, "--groups", "id"], "--groups 'id' is not a column"),
        ([*LABEL, "--batch", "status"], "is the label itself"),
        ([*LABEL, "--covariate", "patient"], "pass it as --groups"),
        ([*LABEL, "--fdr", "0.1", "--fdr", "0.2"], "--fdr is given twice"),
        ([*LABEL, "--list", "strict"], "Those that did are 'differs', 'beyond_factors', 'beyond_kinship'"),
        ([*LABEL, "--time", "age", "--event", "sex"], "take the place of the label"),
        ([*LABEL, "--platform", "GPL96"], "is a table. Leave it out"),
        ([*LABEL, "--layout", "absent.cdf"], "absent.cdf does not exist"),
    ],
)
def test_bad_flags_name_the_remedy(genonorm, study, tmp_path, flags, message):
    assert message in genonorm("run", *study[:3], *flags, "--out", "out").error
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("cell", ["#DIV/0!", "about 40"])
def test_a_stray_word_does_not_turn_ages_into_categories(genonorm, tmp_path, cell):
    values, sheet = simulate_study()
    sheet = sheet.assign(age=[cell, *sheet["age"][1:]], stage=["1", "2", "3", "3a", "4"] * 8)
    study = [*write_study(tmp_path, values, sheet), "--out", "out"]
    assert (
        f"covariate 'age' holds '{cell}' among numbers" in genonorm("run", *study, "--covariate", "age").error
    )
    outcome = genonorm("run", *study, "--covariate", "stage")
    assert outcome.status == 0
    assert "stage is taken as 5 categories" in outcome.err


def test_bad_inputs_name_the_remedy(genonorm, study, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "cut.h5ad").write_bytes(b"\x89HDF\r\n\x1a\n")
    for source, message in [
        (study[0], "Give a sample sheet with --samples"),
        ("lukemia", "one of leukemia, tuberculosis"),
        ("empty", "holds no CEL files"),
        ("cut.h5ad", "Cannot read cut.h5ad as an h5ad file"),
    ]:
        assert message in genonorm("run", source, "--out", "out").error


def test_text_cannot_become_a_formula_or_a_terminal_command(genonorm):
    values, sheet = simulate_study()
    names = ["=1+1", "\x1b[2J", "+A1", "-A1", "@SUM(A1)", " =1", "a\t=1", "b\r\n=1", '"=1', "-5"]
    var = pd.DataFrame({"symbol": "=HYPERLINK(1)"}, index=[*names, *values.index[len(names) :]])
    ad.AnnData(values.T.to_numpy(), obs=sheet, var=var).write_h5ad("odd.h5ad")
    outcome = genonorm("run", "odd.h5ad", *LABEL, "--out", "out")

    with open("out/genes.tsv", newline="") as file:  # noqa: PTH123
        rows = list(csv.DictReader(file, delimiter="\t"))
    expected = {"'=1+1", " [2J", "'+A1", "'-A1", "'@SUM(A1)", "' =1", "a =1", "b  =1", '"=1', "-5"}
    assert expected <= {row["gene"] for row in rows}
    assert {row["symbol"] for row in rows} == {"'=HYPERLINK(1)"}
    assert min(float(row["z"]) for row in rows) < -3
    assert "\x1b" not in outcome.out
    assert r"\x1b[2J" in outcome.out
    assert list(ad.read_h5ad("out/result.h5ad").var_names[: len(names)]) == names
