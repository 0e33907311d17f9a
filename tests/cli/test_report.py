import base64
import html
import io
import json
import os
import re
import shutil
import subprocess
from contextlib import redirect_stderr

import anndata as ad
import pandas as pd
import pytest

import genonorm as gn
from genonorm.cli import main
from tests.cli.studies import read_tsv, simulate_study

# Each would create an element called "injected" if it were taken as HTML.
GENE = '</script><img class="injected" src="x">'
SYMBOL = "<b class='injected'>&amp;</b>"
SAMPLE = '<i class="injected">'
LABEL = '<u class="injected">status $_$'
CASE = "<a class=injected>$\\case$"

DRIVER = """
const column = (n) => [...document.querySelectorAll("tbody tr")].map((row) => row.cells[n].textContent);
const click = (name) => [...document.querySelectorAll("button")].find((b) => b.textContent === name).click();
const type = (text) => {
  const box = document.querySelector("input");
  box.value = text;
  box.dispatchEvent(new Event("input"));
};
const seen = { first: column(0), shaded: document.querySelectorAll("tr.listed").length };
click("Next"); seen.second = column(0);
click("z"); seen.rising = column(0);
click("z"); seen.falling = column(0);
click("gene"); seen.named = column(0);
type(" G11"); seen.found = column(0);
type("</SCRIPT"); seen.markup = [column(0), column(1)];
type("no such gene"); seen.none = column(0);
seen.injected = document.querySelectorAll(".injected").length;
seen.heading = document.querySelector("h1").textContent;
seen.warnings = document.querySelector("#warnings").textContent;
seen.images = [...document.images].map((image) => image.naturalWidth);
document.body.textContent = JSON.stringify(seen);
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A run in which every name holds HTML, with one constant gene and two warnings."""
    folder = tmp_path_factory.mktemp("report")
    values, sheet = simulate_study()
    values = values.rename(index={"g0": GENE}, columns={"s39": SAMPLE})
    values.iloc[50] = -5
    var = pd.DataFrame({"symbol": [SYMBOL, *[None] * 119]}, index=values.index)
    ad.AnnData(values.T, var=var).write_h5ad(folder / "study.h5ad")
    sheet = sheet[:-1].replace({"status": {"case": CASE}}).rename(columns={"status": LABEL}).assign(lab="one")
    sheet.to_csv(folder / "sheet.csv")
    words = [
        "run",
        folder / "study.h5ad",
        "--samples",
        folder / "sheet.csv",
        "--label",
        LABEL,
        "--positive",
        CASE,
    ]
    with redirect_stderr(io.StringIO()) as messages:
        status = main([*words, "--batch", "lab", "--covariate", "age", "--stability", "--out", folder])
    assert status == 0, messages.getvalue()
    (folder / "messages.txt").write_text(messages.getvalue())
    return folder


def test_it_holds_every_warning_and_figure_and_needs_no_network(folder):
    page = (folder / "report.html").read_text()
    printed = re.findall("^genonorm: warning: (.*)", (folder / "messages.txt").read_text(), re.MULTILINE)
    assert len(printed) == 2
    assert [html.unescape(text) for text in re.findall('<p class="warning">(.*)</p>', page)] == printed

    figures = dict(re.findall('<img alt="(.*?)" src="data:image/png;base64,(.*?)"', page))
    assert {
        "Q-Q plot",
        "The learned target",
        "Kinship from the genes",
        "Kinship from lab",
        "Stability",
    } <= set(figures)
    assert figures["Distributions before normalisation"] != figures["Distributions after normalisation"]
    assert all(base64.b64decode(image).startswith(b"\x89PNG") for image in figures.values())
    assert all(link.startswith(("#", "data:")) for link in re.findall('(?:src|href)="(.*?)"', page))
    assert not re.search(r"https?://|url\(|@import", page)


def test_the_methods_say_what_was_done(folder):
    methods = (folder / "report.html").read_text().partition('id="methods"')[2]
    for fact in (
        f"genonorm {gn.__version__}",
        "20 cases, 19 controls",
        "adjusted for age",
        "share their lab",
    ):
        assert fact in methods
    assert "arXiv:1706.00244" in methods
    assert "Irizarry" not in methods
    assert read_tsv(folder / "genes.tsv")["stability"].iloc[0] > 0.8


@pytest.mark.skipif(shutil.which("chromium") is None, reason="chromium is not on PATH")
def test_in_a_browser_the_table_sorts_and_searches_and_names_stay_text(folder, tmp_path):
    driven = tmp_path / "driven.html"
    driver = DRIVER.replace("</", "<\\/")
    page = (folder / "report.html").read_text()
    driven.write_text(page.replace("</body>", f"<script>onload = () => {{{driver}}}</script></body>"))
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path / 'profile'}"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    done = subprocess.run(
        ["chromium", *flags, "--dump-dom", driven.as_uri()],
        capture_output=True,
        text=True,
        timeout=120,
        check=True,
    )
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", done.stdout, re.DOTALL)[1]))

    genes = read_tsv(folder / "genes.tsv")
    by_z = genes["z"].dropna().sort_values().index
    assert genes["z"].isna().sum() == 1
    assert seen["first"] + seen["second"] == list(genes.index[:40])
    assert seen["shaded"] == (genes["qvalue"] <= 0.1).sum() > 0
    assert seen["rising"] == list(by_z[:20])
    assert seen["falling"] == list(by_z[::-1][:20])
    assert seen["named"] == [GENE, *(f"g{j}" for j in range(1, 20))]
    assert seen["found"] == ["g11", *(f"g{j}" for j in range(110, 120))]
    assert seen["none"] == []
    assert seen["markup"] == [[GENE], [SYMBOL]]
    assert seen["injected"] == 0
    assert LABEL in seen["heading"]
    assert SAMPLE in seen["warnings"]
    assert len(seen["images"]) == 12
    assert min(seen["images"]) > 0
