"""The examples in the README and the manual run, in the order in which each page shows them."""

import re
import shlex
import warnings
from pathlib import Path

import matplotlib
import pandas as pd
import pytest

import genonorm as gn
from genonorm.cli import main
from tests import geo_site, stand_ins

ROOT = Path(__file__).parents[1]
MANUAL = sorted(f"docs/{path.name}" for path in (ROOT / "docs").glob("*.md"))
CASE_STUDIES = "docs/case-studies.md"

pytestmark = pytest.mark.usefixtures("no_figures")


def text(page):
    return (ROOT / page).read_text("utf-8")


def blocks(markdown, *languages):
    found = re.findall(r"^```(\S*)\n(.*?)^```", markdown, re.DOTALL | re.MULTILINE)
    return [(language, block) for language, block in found if not languages or language in languages]


def run_examples(markdown, capsys):
    """What they print, and the names that they leave."""
    names = {}
    for language, block in blocks(markdown, "console", "python"):
        if language == "console":
            for command in block.replace("\\\n", "").splitlines():
                prompt, program, *arguments = shlex.split(command)
                assert (prompt, program, main(arguments)) == ("$", "genonorm", 0), capsys.readouterr().err
            continue
        with warnings.catch_warnings():
            # The leukaemia cohort has five samples of the wrong sex, as the pages say.
            warnings.filterwarnings("ignore", r"5 of the 12\d samples are flagged", gn.errors.DataWarning)
            exec(compile(block, "an example", "exec"), names)
    return capsys.readouterr().out, names


def misquoted(markdown, printed):
    """A page may leave paragraphs out, and cut a table short."""
    paragraphs = [each for _, block in blocks(markdown, "text") for each in block.split("\n\n")]
    return [each for each in paragraphs if " ".join(each.split()) not in " ".join(printed.split())]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    yield
    pytest.importorskip("matplotlib.pyplot").close("all")


def test_the_pages_show_what_the_readmes_first_command_prints_and_writes(capsys):
    (_, commands), *_ = blocks(text("README.md"), "sh")
    assert blocks(text("docs/install.md"), "sh")[0][1] in commands
    printed, _ = run_examples(f"```console\n$ {commands.splitlines()[0].split('&&')[1]}\n```", capsys)
    assert misquoted(text("README.md") + text("docs/guide.md"), printed) == []
    columns = pd.read_csv("results/genes.tsv", sep="\t", nrows=0).columns
    described = text("docs/gene-table.md")
    assert [
        name for name in columns if f"`{re.sub('^mean_.*', 'mean_<class>', name)}`" not in described
    ] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in ("README.md", *MANUAL) if blocks(text(page), "console", "python")]
)
def test_examples_run_on_simulated_files(page, tmp_path, httpserver, monkeypatch, capsys):
    markdown, site = text(page), geo_site.serve(httpserver, tmp_path / "site", monkeypatch)
    geo_site.build_site(site)
    stand_ins.write_tables()
    stand_ins.write_scans(site)
    stand_ins.write_genotypes()
    if page == CASE_STUDIES:
        stand_ins.write_case_studies()
    before = set(tmp_path.iterdir())
    printed, _ = run_examples(markdown, capsys)
    assert printed or set(tmp_path.iterdir()) > before


@pytest.mark.slow
@pytest.mark.parametrize(
    "study", text(CASE_STUDIES).split("\n## ")[1:], ids=lambda study: study.partition("\n")[0]
)
def test_a_case_study_prints_what_the_manual_quotes(study, shared_data, capsys):
    for path in shared_data.rglob("*.*"):
        if f" {path.name}" in study:
            Path(path.name).symlink_to(path.absolute())
    printed, _ = run_examples(study, capsys)
    assert blocks(study, "text") and misquoted(study, printed) == []


def test_every_example_is_of_a_kind_that_is_run():
    """`sh` is the README's, and `py` the recipe that tests/workflow/test_one_list.py follows."""
    others = {"docs/install.md": {"sh"}, "docs/architecture.md": {"py"}}
    others |= {page: {"text"} for page in (CASE_STUDIES, "docs/guide.md")}
    for page in MANUAL:
        kinds = set(re.findall(r"^```(\w+|\{code.*)", text(page), re.MULTILINE))
        assert kinds <= {"console", "python", *others.get(page, ())}, page


def test_the_api_page_has_every_public_name():
    documented = set(re.findall(r"\.\. auto\w+:: genonorm\.(\w+)", text("docs/api.md")))
    assert documented == set(gn.__all__) - {"__version__"}


def test_the_readme_links_to_every_page():
    linked = set(re.findall(r"\]\((docs/[\w-]+\.md)", text("README.md")))
    assert linked == set(MANUAL) - {"docs/index.md"}
