"""The examples in the README and the manual run, in the order in which each page shows them."""

import re
import shlex
from pathlib import Path

import matplotlib
import pytest

from genonorm.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [
    "README.md",
    *(f"docs/{page}.md" for page in ("normalization", "gene-table", "saving", "large-data")),
]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.mark.parametrize("page", PAGES)
def test_python_examples(page, tmp_path, monkeypatch, capsys):
    if "large-data" in page:
        pytest.importorskip("dask")
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(page, "python")), {})
    assert capsys.readouterr().out or list(tmp_path.iterdir())


def test_the_readme_shows_what_its_first_command_prints(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    program, *arguments = shlex.split(
        blocks("README.md", "sh")[0].splitlines()[0].split("&&")[1], comments=True
    )
    assert (program, main(arguments)) == ("genonorm", 0)
    assert blocks("README.md", "text")[0] in capsys.readouterr().out
