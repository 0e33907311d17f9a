import numpy as np
import openpyxl
import pandas as pd

from genonorm._report.workbook import write_workbook

TEXTS = ["00123", "2020-01-01", "TRUE", "=1+1", "1e5", " a ", "SEPT2", "https://example.org", "é" * 40_000]


def written(tmp_path, tables, methods=()):
    write_workbook(tmp_path / "book.xlsx", tables, methods)
    return openpyxl.load_workbook(tmp_path / "book.xlsx")


def test_text_stays_text_whatever_it_looks_like(tmp_path):
    table = pd.DataFrame({"=heading": TEXTS})
    book = written(tmp_path, [("Texts", table)], [("2020-01-01", ["=1+1", "007"])])
    cells = [row[0] for name in ("Texts", "Methods") for row in book[name].iter_rows()]
    expected = ["=heading", *(text[:32_767] for text in TEXTS), "2020-01-01", "=1+1", "007"]
    assert [(cell.value, cell.data_type) for cell in cells] == [(text, "s") for text in expected]


def test_missing_and_infinite_values_are_empty_cells(tmp_path):
    table = pd.DataFrame({"x": [1.5, np.nan, np.inf, 1e-300], "name": ["a", None, np.nan, "b"]})
    rows = list(written(tmp_path, [("Gaps", table)])["Gaps"].values)
    assert rows[1:] == [(1.5, "a"), (None, None), (None, None), (1e-300, "b")]


def test_each_column_has_its_own_format_under_any_heading(tmp_path):
    table = pd.DataFrame([[1.5, "a", 1e-9, True] + [2.0] * 30])
    table.columns = ["*", "B", "pvalue", "listed", *(["mean_*"] * 30)]
    sheet = written(tmp_path, [("Wide", table)])["Wide"]
    assert [cell.value for cell in sheet[1]] == list(table.columns)
    formats = ["0.00", "@", "[<0.001]0.0E+00;0.000", "General", *(["0"] * 30)]
    assert [cell.number_format for cell in sheet[2]] == formats
    assert (sheet.freeze_panes, sheet.auto_filter.ref, sheet["D2"].value) == ("B2", "A1:AH2", True)


def test_an_empty_table_keeps_its_header(tmp_path):
    sheet = written(tmp_path, [("Empty", pd.DataFrame({"gene": [], "qvalue": []}))])["Empty"]
    assert list(sheet.values) == [("gene", "qvalue")]


def test_text_that_looks_like_the_files_own_markup_is_not_taken_for_it(tmp_path):
    text = "<r><b</r>"
    book = written(tmp_path, [("Texts", pd.DataFrame({text: [text]}))], [("Notes", [text])])
    cells = book["Texts"]["A1"], book["Texts"]["A2"], book["Methods"]["A2"]
    assert [cell.value.replace(" ", "") for cell in cells] == [text] * 3


def test_a_sheets_name_holds_only_what_excel_can_read(tmp_path):
    names = ["a\udce9", "b\ufffe", "c" + "\N{MOUSE}" * 30, "<50 vs >=50 & it's"]
    book = written(tmp_path, [(name, pd.DataFrame({"x": [1]})) for name in names])
    assert book.sheetnames == ["a", "b", "c", names[-1], "Methods"]
