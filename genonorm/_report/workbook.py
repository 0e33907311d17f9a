"""Tables as an Excel workbook, in which text stays text and numbers stay numbers."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

_LONGEST_NAME, _LONGEST_CELL = 31, 32_767  # Excel's limits, in characters
_WIDEST, _PARAGRAPH_WIDTH, _LINE_POINTS = 45, 120, 15
_P_OR_Q = re.compile(r"[pq]-?value")
_PROBABILITY, _MEASURE = "[<0.001]0.0E+00;0.000", "0.00"


def write_workbook(
    path: Path, tables: Iterable[tuple[str, pd.DataFrame]], methods: Sequence[tuple[str, Sequence[str]]]
) -> None:
    """A sheet for each table, without its index, and last a sheet of paragraphs under their headings."""
    import xlsxwriter  # slow to load

    with path.open("wb") as file, xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        taken, renamed = {"methods", "history"}, []
        for name, table in tables:
            _write_table(book, book.add_worksheet(short := _sheet_name(name, taken)), table)
            if short != name:
                renamed.append(f"{short}: {name}")
        in_full = [("Sheets whose names Excel cannot hold", renamed)] if renamed else []
        _write_paragraphs(book, book.add_worksheet("Methods"), [*methods, *in_full])


def _sheet_name(name: str, taken: set[str]) -> str:
    stem = free = re.sub(r"[\[\]:*?/\\\x00-\x1f]", " ", name)[:_LONGEST_NAME].strip("' ") or "Sheet"
    for number in range(2, len(taken) + 3):
        if free.casefold() not in taken:
            break
        free = f"{stem[: _LONGEST_NAME - 6]} ({number})"
    taken.add(free.casefold())
    return free


def _write_table(book: Any, sheet: Any, table: pd.DataFrame) -> None:
    heading = book.add_format({"bold": True, "bottom": 1, "bg_color": "#E9F3FA", "num_format": "@"})
    for column, (name, values) in enumerate(table.items()):
        sheet.write_string(0, column, str(name), heading)
        write, cells, style, width = _cells(sheet, str(name), values)
        shown = book.add_format({"num_format": style})
        sheet.set_column(column, column, min(_WIDEST, max(width, len(str(name)) + 4)), shown)
        for row, cell in cells:
            write(row + 1, column, cell, shown)
    sheet.freeze_panes(1, 1)
    sheet.autofilter(0, 0, len(table), table.shape[1] - 1)


def _cells(sheet: Any, name: str, values: pd.Series) -> tuple[Any, Iterable[tuple[int, Any]], str, int]:
    """How to write a column, its cells that are not empty, their format and the width that they need."""
    if pd.api.types.is_bool_dtype(values):
        return sheet.write_boolean, enumerate(values.fillna(False).tolist()), "General", 8
    if pd.api.types.is_numeric_dtype(values):
        numbers = values.to_numpy(float, na_value=np.nan)
        rows = np.flatnonzero(np.isfinite(numbers))
        known = numbers[rows]
        style = _MEASURE if np.abs(known).max(initial=0) > 0.5 else "0.0000"  # a slope per day is small
        style = _PROBABILITY if _P_OR_Q.match(name) else "0" if (known == known.round()).all() else style
        return sheet.write_number, zip(rows.tolist(), known.tolist(), strict=True), style, 10
    rows = np.flatnonzero(values.notna())
    texts = [str(text)[:_LONGEST_CELL] for text in values.iloc[rows].tolist()]
    return (
        sheet.write_string,
        zip(rows.tolist(), texts, strict=True),
        "@",
        2 + max(map(len, texts[:200]), default=0),
    )


def _write_paragraphs(book: Any, sheet: Any, parts: Sequence[tuple[str, Sequence[str]]]) -> None:
    bold, wrapped = book.add_format({"bold": True}), book.add_format({"text_wrap": True, "valign": "top"})
    sheet.set_column(0, 0, _PARAGRAPH_WIDTH)
    row = 0
    for title, paragraphs in parts:
        sheet.write_string(row, 0, title, bold)
        for row, text in enumerate(paragraphs, row + 1):  # noqa: B020
            sheet.write_string(row, 0, text[:_LONGEST_CELL], wrapped)
            sheet.set_row(row, min(409, _LINE_POINTS * (1 + len(text) // _PARAGRAPH_WIDTH)))
        row += 2
