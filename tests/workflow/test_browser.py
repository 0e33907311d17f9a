"""The report in Chromium, opened straight from disk."""

import os
import shutil

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import genonorm as gn
from tests.cli.studies import read_tsv
from tests.workflow.conftest import CASE, GENE, LABEL, SAMPLE, SYMBOL

sync_api = pytest.importorskip("playwright.sync_api")
pytestmark = [
    pytest.mark.skipif(shutil.which("chromium") is None, reason="chromium is not on PATH"),
    pytest.mark.slow,
]


@pytest.fixture(scope="module")
def browser():
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            chromium_sandbox=hasattr(os, "geteuid") and os.geteuid() != 0,  # it refuses to sandbox root
            args=["--host-resolver-rules=MAP * ~NOTFOUND"],
        )


@pytest.fixture
def blank(browser):
    page, errors = browser.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    page.set_default_timeout(120_000)
    yield page
    page.close()
    assert errors == []


@pytest.fixture
def page(blank, hostile_run):
    blank.goto((hostile_run / "report.html").as_uri())
    return blank


@pytest.fixture
def genes(hostile_run):
    return gn.load_result(hostile_run).genes


def column(page, number=1):
    return page.locator(f"#table tbody td:nth-child({number})").all_text_contents()


def press(page, name):
    page.locator("#genes").get_by_role("button", name=name, exact=True).click()


def test_names_stay_text(page):
    page.fill("#search", "</SCRIPT")
    assert (column(page), column(page, 2)) == ([GENE], [SYMBOL])
    page.click("#table button.gene")
    assert CASE in page.inner_text("dialog")
    assert SAMPLE in page.locator("dialog circle title").all_text_contents()
    assert LABEL in page.inner_text("h1")
    assert SAMPLE in page.inner_text("#samples")
    assert page.locator(".injected").count() == 0
    assert min(page.evaluate("[...document.images].map((image) => image.naturalWidth)")) > 0


def test_pages_and_sorting(page, genes):
    first = column(page)
    press(page, "Next")
    assert first + column(page) == list(genes.index[:40])
    by_size = genes["log2fc"].dropna().sort_values().index
    for expected in (by_size[:20], by_size[::-1][:20]):
        page.locator("#table th", has_text="log2fc").first.click()
        assert column(page) == list(expected)
    press(page, "gene")
    assert column(page) == [GENE, *(f"g{j}" for j in range(1, 20))]


def test_search_puts_an_exact_symbol_first_and_takes_a_pasted_list(page):
    page.fill("#search", " ar")
    assert (sorted(column(page, 2)[:2]), column(page, 2)[2:]) == (["AR", "KIT /// AR"], ["ARL2", "PARP1"])
    page.fill("#search", "")
    page.evaluate(
        """(text) => {
          const clipboardData = new DataTransfer();
          clipboardData.setData("text/plain", text);
          document.getElementById("search").dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
        }""",
        "kit\r\ng11\r\nNOSUCH\r\n",
    )
    assert sorted(column(page)) == ["g11", "g298"]
    assert "Not in this study: NOSUCH" in page.inner_text("#count")


def test_the_table_agrees_with_the_box_after_back(page):
    page.fill("#search", "g29")
    found = column(page)
    page.goto("about:blank")
    page.go_back()
    assert (page.input_value("#search"), column(page)) == ("g29", found)


def test_filters_and_the_saved_file(page, genes, tmp_path):
    page.select_option("#step", "differs")
    assert column(page) == list(genes.index[genes["qvalue_differs"] <= 0.1])
    page.select_option("#step", "")
    page.fill("#size", "0.3")
    expected = genes[genes["log2fc"].abs() >= 0.3]
    with page.expect_download() as download:
        press(page, "Save these rows")
    download.value.save_as(tmp_path / "saved.tsv")
    saved = read_tsv(tmp_path / "saved.tsv")
    assert list(saved.index) == list(expected.index)
    assert saved.loc[GENE, "symbol"] == f"'{SYMBOL}"
    np.testing.assert_allclose(saved[["log2fc", "qvalue"]], expected[["log2fc", "qvalue"]], rtol=1e-5)


def test_a_gene_s_values_by_keyboard(page, hostile_run):
    page.fill("#search", "g1")
    while not page.evaluate("document.activeElement.matches('button.gene')"):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    adata = gn.load_result(hostile_run).adata
    values = adata.to_df(adata.uns["differential"].get("layer"))["g1"]
    drawn = page.evaluate(
        "[...document.querySelectorAll('dialog circle')].map((c) => [c.textContent, parseFloat(c.getAttribute('cx'))])"
    )
    places = pd.Series(dict(drawn))
    assert len(places) == 39
    assert np.corrcoef(places, values[places.index])[0, 1] > 0.9999
    page.keyboard.press("Escape")
    assert not page.is_visible("dialog")
    assert page.evaluate("document.activeElement.textContent") == "g1"


def test_a_phone_and_a_printed_page_need_no_sideways_scrolling(page):
    overflow = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate(overflow) == 0
    page.set_viewport_size({"width": 700, "height": 1000})
    page.emulate_media(media="print")
    assert page.evaluate(overflow) == 0
    assert (page.is_visible("#search"), page.is_visible("#table")) == (False, True)


@pytest.mark.usefixtures("no_figures")
def test_sixty_thousand_genes_of_a_thousand_samples(blank, tmp_path):
    rng, is_case = np.random.default_rng(0), np.arange(1000) % 2 == 0
    values = rng.standard_normal((1000, 60_000), np.float32) + 8
    values[is_case, :50] += 1
    adata = ad.AnnData(values, obs=pd.DataFrame({"ill": is_case}, [f"{SAMPLE}{i}" for i in range(1000)]))
    adata.var_names = [f"{GENE}{j}" for j in range(60_000)]
    gn.tl.differential(adata, "ill", n_factors=0)
    result = gn.Result(adata)
    result.report(tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 20e6

    blank.goto((tmp_path / "report.html").as_uri())
    assert blank.inner_text("#count") == "1 to 20 of 60,000"
    for name, n_points in ((result.genes.index[0], 1000), (result.genes.index[-1], 0)):
        blank.fill("#search", name)
        blank.click("#table button.gene")
        assert blank.locator("dialog circle").count() == n_points
        median = np.median(adata[is_case, name].X)
        shown = blank.locator("dialog p", has_text="ill = True").inner_text()
        assert float(shown.split()[-1]) == pytest.approx(median, abs=0.07)
        blank.keyboard.press("Escape")
    assert blank.locator(".injected").count() == 0
