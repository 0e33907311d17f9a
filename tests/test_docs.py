"""The examples in the README and the manual run, in the order in which each page shows them."""

import re
import shlex
import warnings
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from scipy.stats import mannwhitneyu

import genonorm as gn
from genonorm.cli import main

ROOT = Path(__file__).parents[1]
MANUAL = sorted(f"docs/{path.name}" for path in (ROOT / "docs").glob("*.md"))
ON_THE_READERS_FILES = {"docs/loading.md", "docs/rma.md", "docs/tables.md"}


def text(page):
    return (ROOT / page).read_text("utf-8")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text(page), re.DOTALL | re.MULTILINE)


def run_page(page):
    names = {}
    with warnings.catch_warnings():
        # The leukaemia cohort has five samples of the wrong sex, as the pages say.
        warnings.filterwarnings("ignore", r"5 of the 12\d samples are flagged", gn.errors.DataWarning)
        exec(compile("\n".join(blocks(page, "python")), page, "exec"), names)
    return names


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    yield
    pytest.importorskip("matplotlib.pyplot").close("all")


@pytest.mark.usefixtures("no_figures")
def test_the_readmes_python_example():
    assert run_page("README.md")["result"].genes["symbol"].iloc[0] == "ABL1"


@pytest.mark.slow
@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize(
    "page", [page for page in MANUAL if blocks(page, "python") and page not in ON_THE_READERS_FILES]
)
def test_python_examples(page, tmp_path, capsys):
    if "large-data" in page:
        pytest.importorskip("dask")
    run_page(page)
    assert capsys.readouterr().out or list(tmp_path.iterdir())


@pytest.mark.usefixtures("no_figures")
def test_the_pages_show_what_the_readmes_first_command_prints_and_writes(capsys):
    program, *arguments = shlex.split(blocks("README.md", "sh")[0].splitlines()[0].split("&&")[1])
    assert (program, main(arguments)) == ("genonorm", 0)
    printed = capsys.readouterr().out
    assert blocks("README.md", "text")[0] in printed
    assert blocks("docs/ladder.md", "text")[0] in printed
    columns = pd.read_csv("results/genes.tsv", sep="\t", nrows=0).columns
    assert [name for name in columns if f"`{name}`" not in text("docs/gene-table.md")] == []


@pytest.mark.slow
@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize("number", range(3))
def test_a_case_study_prints_what_the_manual_quotes(number, shared_data, capsys):
    page = "docs/case-studies.md"
    Path("samples.csv").write_text(blocks(page, "none")[0])
    files = {
        path.name: str(path) for folder in ("geo", "cohorts") for path in (shared_data / folder).iterdir()
    }
    _, _, *arguments = shlex.split(blocks(page, "console")[number].replace("\\\n", ""))
    assert main([files.get(argument, argument) for argument in arguments]) == 0
    assert blocks(page, "text")[number] in capsys.readouterr().out


def test_a_gene_test_added_as_the_manual_shows_equals_scipys():
    adata = run_page("docs/architecture.md")["adata"]
    cases, controls = (adata[adata.obs["bcr_abl"].isin([side])].X[:, :200] for side in (True, False))
    expected = mannwhitneyu(cases.astype(float), controls.astype(float), use_continuity=False).pvalue
    np.testing.assert_allclose(adata.varm["rank_sum"]["pvalue"].iloc[:200], expected, rtol=1e-9)

    adata.X[0] += 1
    with pytest.warns(gn.errors.StaleResultWarning):
        gn.get.top_genes(adata, "rank_sum")


def test_the_readme_links_to_every_page():
    linked = set(re.findall(r"\]\((docs/[\w-]+\.md)", text("README.md")))
    assert linked == set(MANUAL) - {"docs/index.md"}
