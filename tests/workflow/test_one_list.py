"""The one list: which step gives it, its order, and that every view of a result tells the same."""

import html
import re

import anndata as ad
import numpy as np
import openpyxl
import pandas as pd
import pytest

import genonorm as gn
from tests.cli.studies import read_tsv, simulated_adata

pytestmark = [
    pytest.mark.usefixtures("no_figures"),
    pytest.mark.filterwarnings("ignore::genonorm.errors.DataWarning"),
]
GRADES = {"own_signal": 0, "beyond_kinship": 1, "beyond_factors": 2, "differs": 3}


def study(*, noise=0.0, tie=0.0, n=40, changed=60):
    """A hidden factor of strength `noise` moves every gene, and `tie` shifts it in the cases."""
    rng, is_case = np.random.default_rng(1), np.arange(n) % 2 == 0
    hidden = rng.normal(size=n)
    hidden += (tie - hidden[is_case].mean() + hidden[~is_case].mean()) * is_case
    values = rng.normal(rng.normal(8, 1.5, 1500), 0.5, (n, 1500))
    values += np.outer(hidden, rng.normal(0, noise, 1500))
    values[is_case, :changed] += np.resize([0.6, -0.6], changed)
    obs = pd.DataFrame({"group": np.where(is_case, "ill", "well")}, [f"s{i}" for i in range(n)])
    var = pd.DataFrame(index=[f"g{j}" for j in range(1500)])
    return ad.AnnData(values, obs=obs, var=var, uns={"label": "group", "positive": "ill"})


def run(adata, **options):
    return gn.run(adata, tests_only=True, normalization="none", **options)


def words(result):
    return " ".join(result.to_string().split())


@pytest.fixture(scope="module")
def plain():
    adata = study()
    adata.var["symbol"] = ["SEPT2", "=1+1", "1e5", *adata.var_names[3:]]
    adata.var_names = [*adata.var_names[:3], "AFFX-BioB-5_at", *adata.var_names[4:]]
    adata.X[::2, :4] += [2, -2, 2, -2]
    return run(adata)


def test_the_list_is_what_differs_graded_by_the_other_steps(plain):
    genes, listed = plain.genes, plain.listed
    assert plain.list_name == "differs"
    assert listed.equals(genes.head(len(listed))) and genes["listed"].sum() == len(listed)
    order = list(zip(listed["evidence"].map(GRADES), listed["pvalue"], strict=True))
    assert order == sorted(order) and listed["evidence"].nunique() > 1
    for name in ("log2fc", "pvalue", "qvalue"):
        np.testing.assert_array_equal(genes[name], genes[f"{name}_differs"])
    np.testing.assert_allclose(genes["mean_ill"] - genes["mean_well"], genes["log2fc"], atol=1e-9)
    np.testing.assert_allclose(genes["log2fc"] / genes["se"], genes["t"])
    assert plain.comparisons["ill vs well"].listed.equals(listed)


def test_a_control_probe_is_tested_and_never_listed(plain):
    genes = plain.genes
    assert list(genes.index[genes["listed"] != (genes["qvalue"] <= 0.1)]) == ["AFFX-BioB-5_at"]


def test_factors_that_hide_genes_give_the_list_and_its_numbers():
    result = run(study(noise=1.5))
    genes = result.genes
    assert result.list_name == "beyond_factors"
    assert np.mean([int(name[1:]) < 60 for name in result.listed.index]) > 0.8
    for name in ("log2fc", "pvalue", "qvalue"):
        np.testing.assert_array_equal(genes[name], genes[f"{name}_factors"])
    assert ((result.listed["ci_low"] > 0) | (result.listed["ci_high"] < 0)).all()
    assert "The list is 'beyond_factors': hidden factors were noise" in words(result)


def test_a_gene_that_passes_only_a_later_step_is_shown_apart():
    result = run(study(noise=1.5), list="differs")
    genes, n_listed = result.genes, len(result.listed)
    apart = ~genes["listed"] & genes["evidence"].notna()
    assert list(np.flatnonzero(apart)) == list(range(n_listed, n_listed + apart.sum()))
    assert f"Apart from the list, {apart.sum()} genes pass a later step" in words(result)


def test_a_list_that_rests_on_one_pattern_says_so_and_warns_of_no_other_fit(plain):
    result = run(study(noise=0.6, tie=2.5, changed=0))
    assert len(result.listed) > 100
    assert "rests on one broad pattern" in words(result) and "broad pattern" not in words(plain)
    assert not any("main axis" in warning for warning in result.warnings)


def test_every_view_has_the_same_list(plain, tmp_path):
    plain.save(tmp_path)
    page, n = html.unescape((tmp_path / "report.html").read_text()), len(plain.listed)
    book = openpyxl.load_workbook(tmp_path / "genes.xlsx")
    paragraph = book["Methods"]["A2"].value
    assert f"{n} genes are listed" in words(plain) and f"{n} genes are listed" in page
    assert f"The reported list, of {n} genes," in paragraph and paragraph in page
    assert read_tsv(tmp_path / "genes.tsv")["listed"].sum() == book["Listed genes"].max_row - 1 == n


def test_the_workbook_keeps_text_as_text_and_numbers_whole(plain, tmp_path):
    plain.save(tmp_path)
    book = openpyxl.load_workbook(tmp_path / "genes.xlsx")
    sheet = book["All genes"]
    assert (sheet.freeze_panes, sheet.auto_filter.ref) == ("B2", sheet.dimensions)
    columns = {cells[0].value: cells[1:] for cells in sheet.columns}
    assert {cell.value for cell in columns["symbol"][:3]} == {"SEPT2", "=1+1", "1e5"}
    assert {cell.data_type for cell in columns["symbol"]} == {"s"}
    for name in ("log2fc", "qvalue", "mean_ill"):
        np.testing.assert_allclose([cell.value for cell in columns[name]], plain.genes[name], rtol=1e-14)
    assert columns["log2fc"][0].number_format == "0.00"


def test_the_workbook_has_every_sample_with_its_flag(tmp_path):
    adata = simulated_adata(genes=1000)
    adata.X[7] = np.random.default_rng(0).permutation(adata.X[7])
    gn.run(adata, exclude="s2", tests_only=True).save(tmp_path)
    samples = pd.read_excel(tmp_path / "genes.xlsx", "Samples", index_col=0, engine="openpyxl")
    assert sorted(samples.index) == sorted(adata.obs_names)
    assert list(samples) == ["status", "used", "flag"]
    assert list(samples["flag"].dropna().index) == ["s7"] and "excluded" in samples.loc["s2", "used"]


def test_a_new_gene_test_reaches_the_run_and_the_report(monkeypatch, tmp_path):
    """By the recipe of docs/architecture.md."""
    from pathlib import Path

    from genonorm import _numerics
    from genonorm._workflow import analysis, gene_tests

    recipe = (Path(__file__).parents[2] / "docs" / "architecture.md").read_text()
    for package, code in zip(
        (_numerics, gene_tests), re.findall("```py\n(.*?)```", recipe, re.DOTALL), strict=True
    ):
        (folder := tmp_path / package.__name__).mkdir()
        (folder / "rank_sum.py").write_text(code)
        monkeypatch.setattr(package, "__path__", [*package.__path__, str(folder)])
    monkeypatch.setattr(analysis, "GENE_TESTS", (*gene_tests.GENE_TESTS, "rank_sum"))

    result = gn.run(simulated_adata(), tests_only=True, list="rank_sum")
    assert result.list_name == "rank_sum" and {"g0", "g1"} <= set(result.listed.index)
    assert result.genes["qvalue"].equals(result.genes["qvalue_rank_sum"])
    result.report(tmp_path / "report.html")
    assert "Wilcoxon" in (tmp_path / "report.html").read_text().partition('id="methods"')[2]
