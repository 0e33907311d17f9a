"""The report of a combination in Chromium."""

import pytest

import genonorm as gn
from tests.workflow.combined_cohorts import analysed, study, symbols
from tests.workflow.conftest import CASE, GENE, LABEL
from tests.workflow.test_browser import blank, browser, column, press, pytestmark  # noqa: F401


@pytest.fixture(scope="module")
def combined():
    runs = {}
    for seed, name in enumerate((LABEL, "a_long_name_" * 4, "third")):
        adata = study(seed)[:, : -1 if name == "third" else None].copy()
        adata.var["symbol"] = [GENE, *adata.var_names[1:]]
        adata.obs["status"] = adata.obs["status"].replace("ill", CASE)
        runs[name] = analysed(adata, positive=CASE, sets="hallmark")
    return gn.combine(runs)


@pytest.fixture
def page(blank, combined, tmp_path):  # noqa: F811
    combined.report(tmp_path / "report.html")
    blank.goto((tmp_path / "report.html").as_uri())
    return blank


def test_the_table_pages_through_the_list_and_finds_any_gene(page, combined):
    assert column(page) == combined.listed.index[:20].tolist()
    press(page, "Next")
    assert column(page) == combined.listed.index[20:40].tolist()
    page.fill("#search", f"{symbols()[500].lower()}, {symbols()[600]} nope")
    assert set(column(page)) == {symbols()[500], symbols()[600]} and "NOPE" in page.inner_text("#count")


def test_the_forest_plot_has_the_tables_numbers_and_fits_a_phone(page, combined):
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    gene = combined.genes.loc[symbols()[-1]]
    page.fill("#search", gene.name)
    page.click("#table button.gene")
    shown = page.locator(".forest td:last-child").all_text_contents()
    assert shown[0].startswith(f"{gene[f'effect_{LABEL}']:.2f} (") and shown[2] == "no estimate"
    assert shown[3] == "{effect:.2f} ({ci_low:.2f} to {ci_high:.2f})".format(**gene)
    assert page.evaluate("byId('gene').scrollWidth <= byId('gene').clientWidth")


def test_names_stay_text(page):
    page.fill("#search", "</script")
    page.click("#table button.gene")
    assert all(text in page.inner_text("dialog") for text in (GENE, LABEL, CASE))
    assert page.locator(".injected").count() == 0
