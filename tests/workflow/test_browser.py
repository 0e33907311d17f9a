"""The report in Chromium, opened straight from disk."""

import os
import shutil

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import genonorm as gn
from tests.cli.studies import read_tsv, simulated_adata
from tests.tl.test_pathways import study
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
    assert LABEL.replace("_", " ") in page.inner_text("h1")
    assert SAMPLE in page.inner_text("#samples")
    assert page.locator(".injected").count() == 0
    assert min(page.evaluate("[...document.images].map((image) => image.naturalWidth)")) > 0


def test_pages_and_sorting(page, genes):
    assert column(page) == list(genes.index[genes["listed"]])
    page.select_option("#step", "all")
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


def test_a_search_finds_a_gene_that_is_not_listed_and_says_why(page, genes):
    page.fill("#size", "5")
    unlisted = genes.index[~genes["listed"] & genes["evidence"].isna() & genes["pvalue"].notna()][-1]
    for name, status in (
        ("g1", "listed"),
        (unlisted, "not listed: too little"),
        ("g50", "not tested: constant"),
    ):
        page.fill("#search", name)
        assert column(page)[0] == name
        assert page.locator("#table td.status").first.inner_text().startswith(status)


def test_evidence_sorts_by_strength(page, genes):
    page.select_option("#step", "all")
    press(page, "evidence")
    number = page.locator("#table th").all_text_contents().index("evidence") + 1
    ranks = [
        ["own_signal", "beyond_kinship", "beyond_factors", "differs", ""].index(e)
        for e in column(page, number)
    ]
    assert ranks == sorted(ranks) and len(set(ranks)) > 1


@pytest.mark.parametrize(("width", "height"), [(1366, 768), (390, 844)])
def test_the_answer_is_on_the_first_screen_and_figures_can_be_read(page, genes, width, height):
    page.set_viewport_size({"width": width, "height": height})
    headline = page.locator("#answer .finding")
    assert headline.inner_text().startswith(f"{genes['listed'].sum()} genes are listed")
    assert headline.bounding_box()["y"] < height / 2
    assert page.locator("#answer .banner li").count() <= 3
    inches_wide = page.evaluate("[...document.images].map((image) => image.naturalWidth / 170)")
    shown = page.evaluate("[...document.images].map((image) => image.width)")
    assert min(8 / 72 * pixels / inches for pixels, inches in zip(shown, inches_wide, strict=True)) >= 9.5


@pytest.mark.usefixtures("no_figures")
@pytest.mark.filterwarnings("ignore::genonorm.errors.DataWarning")
def test_the_switch_between_comparisons_and_the_line_of_a_time_course(blank, tmp_path):
    adata = simulated_adata(36, 300)
    adata.obs["hours"] = np.resize(["12h", "0h", "6h"], 36)
    adata.X[adata.obs["hours"] == "12h", 10:14] += 3
    result = gn.run(adata, "hours", covariates="status")
    result.report(tmp_path / "report.html")
    blank.set_viewport_size({"width": 390, "height": 844})
    blank.goto((tmp_path / "report.html").as_uri())
    assert blank.locator("#heat-map thead th").all_text_contents() == ["0h", "6h", "12h"]
    assert blank.evaluate("document.documentElement.scrollWidth") == 390

    blank.get_by_role("button", name="12h vs 6h").click()
    assert "12h (12 samples) against 6h (12) by hours" in blank.inner_text("#answer")
    assert column(blank) == list(result.comparisons["12h vs 6h"].listed.index)
    blank.locator("#table button.gene").first.click()
    assert (blank.locator("dialog polyline").count(), blank.locator("dialog circle").count()) == (1, 36)


@pytest.mark.usefixtures("no_figures")
@pytest.mark.filterwarnings("ignore::genonorm.errors.DataWarning")
def test_a_number_is_drawn_as_a_scatter(blank, tmp_path):
    adata = simulated_adata()
    adata.X[:, 5] += 0.1 * adata.obs["age"].to_numpy()
    gn.run(adata, "age").report(tmp_path / "report.html")
    blank.goto((tmp_path / "report.html").as_uri())
    blank.locator("#answer button.gene", has_text="g5").click()
    drawn = blank.evaluate("[...document.querySelectorAll('dialog circle')].map((c) => c.cx.baseVal.value)")
    assert np.corrcoef(drawn, adata.obs["age"])[0, 1] > 0.9999


def test_the_table_agrees_with_the_box_after_back(page):
    page.fill("#search", "g29")
    found = column(page)
    page.goto("about:blank")
    page.go_back()
    assert (page.input_value("#search"), column(page)) == ("g29", found)


def test_filters_and_the_saved_file(page, genes, tmp_path):
    page.select_option("#step", "beyond_factors")
    assert column(page) == list(genes.index[genes["qvalue_factors"] <= 0.1])
    page.select_option("#step", "all")
    page.fill("#size", "0.3")
    expected = genes[genes["log2fc"].abs() >= 0.3]
    with page.expect_download() as download:
        press(page, "Save these rows")
    assert download.value.suggested_filename.endswith("_vs_control_all_at_least_0.3.tsv")
    download.value.save_as(tmp_path / "saved.tsv")
    saved = read_tsv(tmp_path / "saved.tsv")
    assert list(saved.index) == list(expected.index)
    assert saved.loc[GENE, "symbol"] == f"'{SYMBOL}"
    np.testing.assert_allclose(saved[["log2fc", "qvalue"]], expected[["log2fc", "qvalue"]], rtol=1e-5)


def test_a_gene_s_values_by_keyboard(page, hostile_run):
    page.fill("#search", "g1")
    while not page.evaluate("document.activeElement.matches('#table button.gene')"):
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
    blank.select_option("#step", "all")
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


@pytest.mark.usefixtures("no_figures")
def test_a_pathway_opens_to_its_genes_and_samples(blank, tmp_path):
    result = gn.run(study(), "group", positive="B", tests_only=True, pathways="hallmark")
    result.report(tmp_path / "report.html")
    blank.goto((tmp_path / "report.html").as_uri())
    blank.get_by_role("button", name="Hypoxia", exact=True).click()
    first = result.pathways.iloc[0]
    assert blank.locator("#pathway svg").first.locator("line").count() == first["size"]
    assert blank.locator("#pathway circle").count() == 24
    blank.locator("#pathway button.gene").first.click()
    assert blank.inner_text("#gene-name") == first["leading"].split(", ")[0]
