"""What the page holds. test_browser.py has how it behaves."""

import base64
import html
import re

import numpy as np
import pytest

import genonorm as gn
from genonorm._report.references import REFERENCES
from tests.cli.studies import read_tsv, simulated_adata
from tests.workflow.conftest import SAMPLE


def text_of(page, section):
    part = page.partition(f'id="{section}"')[2].partition("</section>")[0]
    return " ".join(html.unescape(re.sub("<.*?>", " ", part)).split())


def test_it_holds_every_warning_and_figure_and_needs_no_network(hostile_run):
    page = (hostile_run / "report.html").read_text()
    printed = re.findall("^genonorm: warning: (.*)", (hostile_run / "messages.txt").read_text(), re.MULTILINE)
    assert len(printed) >= 3
    assert [html.unescape(text) for text in re.findall('class="warning">\n  <p>(.*)</p>', page)] == printed

    figures = dict(re.findall('<img alt="(.*?)" src="data:image/png;base64,(.*?)"', page))
    wanted = {
        "Volcano plot",
        "Q-Q plot",
        "Principal components",
        "Kinship from lab",
        "Leading genes",
        "Stability",
    }
    assert wanted <= set(figures)
    assert all(base64.b64decode(image).startswith(b"\x89PNG") for image in figures.values())
    assert all(link.startswith(("#", "data:")) for link in re.findall('(?:src|href)="(.*?)"', page))
    assert re.findall(r"https?://[^\"]*|url\(|@import", page) == ["http://www.w3.org/2000/svg"]


def test_the_methods_say_what_was_done_and_cite_just_that(hostile_run):
    methods = text_of((hostile_run / "report.html").read_text(), "methods")
    for fact in (
        f"genonorm {gn.__version__}",
        "(20 samples) against control (19)",
        f"flagged 1 of these samples (scrambled: {SAMPLE})",
        "That is the list 'differs': the standard test",
        f"numpy {np.__version__}",
        "adjusted for age",
        "genonorm's own",
    ):
        assert fact in methods
    assert "gave none to a kinship of the samples that share their lab" in methods.replace(
        "a linear kinship from all genes and its leading components or ", ""
    )
    cited = set(
        re.findall(
            r"[A-Z]\w+(?: Morvan)?(?: et al\.| and [A-Z]\w+)?, \d{4}(?!-)", methods.partition("References")[0]
        )
    )
    assert {words for words, reference in REFERENCES.items() if reference in methods} == cited
    assert "Irizarry" not in methods
    assert read_tsv(hostile_run / "genes.tsv")["stability"].head(2).max() > 0.7


@pytest.mark.usefixtures("no_figures")
def test_pooled_classes_keep_the_user_s_words(tmp_path):
    adata = simulated_adata()
    adata.obs["site"] = adata.obs["site"].astype(object).where(adata.obs_names != "s1")
    gn.run(adata, "site", positive="north", negative="east", exclude="s0", tests_only=True).report(
        tmp_path / "r.html"
    )
    page = (tmp_path / "r.html").read_text()
    assert "site_compared" not in page and "site compared" not in page
    assert (
        "Compared: north (13 samples) against east (13) by site. Left out: 12 of another class (south), 1 without "
        "a label and 1 that you excluded."
    ) in html.unescape(page)
    assert "1 sample was excluded (s0)" in text_of(page, "methods")


@pytest.mark.usefixtures("no_figures")
def test_an_empty_run_says_what_that_means_and_what_to_run(tmp_path):
    gn.run(simulated_adata(), "sex", positive="Male").report(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    first_screen = text_of(page, "answer")
    assert "These come nearest, and are not significant" in first_screen
    assert "does not show that there is no difference" in first_screen
    assert "gn.run(adata, label='sex', positive='Male', " in first_screen
    assert "does not clearly beat chance" in text_of(page, "evidence")


def test_the_notebook_s_view_keeps_names_as_text(hostile_run):
    view = gn.load_result(hostile_run)._repr_html_()
    assert "The list is &#39;differs&#39;" in view
    assert not re.search("<[^>]*injected", view)
