"""Tables as an Excel workbook, in which text stays text and numbers stay numbers."""

import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xlsxturbo

Sheet = tuple[pd.DataFrame, str, Any]  # with its name and layout

_LONGEST_NAME, _LONGEST_CELL = 31, 32_767  # Excel's limits, in characters
_WIDEST, _PARAGRAPH_WIDTH, _LINE_POINTS, _HIGHEST_POINTS = 45, 120, 15, 409
_NOT_IN_NAMES = re.compile(r"[\[\]:*?/\\\x00-\x1f\ud800-\udfff\ufffe-\U0010ffff]")  # an emoji counts twice
_P_OR_Q = re.compile(r"[pq]-?value")
_PROBABILITY, _MEASURE = "[<0.001]0.0E+00;0.000", "0.00"
_HEADING = {"bold": True, "border_bottom": True, "bg_color": "#E9F3FA", "num_format": "@"}


def write_workbook(
    path: Path, tables: Iterable[tuple[str, pd.DataFrame]], methods: Sequence[tuple[str, Sequence[str]]]
) -> None:
    """A sheet for each table, without its index, and last a sheet of paragraphs under their headings."""
    sheets, taken, renamed = [], {"methods", "history"}, []
    for name, table in tables:
        sheets.append(_table_sheet(short := _sheet_name(name, taken), table))
        if short != name:
            renamed.append(f"{short}: {name}")
    in_full = [("Sheets whose names Excel cannot hold", renamed)] if renamed else []
    xlsxturbo.dfs_to_xlsx([*sheets, _methods_sheet([*methods, *in_full])], book := io.BytesIO())
    path.write_bytes(book.getvalue())


def _sheet_name(name: str, taken: set[str]) -> str:
    stem = free = _NOT_IN_NAMES.sub(" ", name)[:_LONGEST_NAME].strip("' ") or "Sheet"
    for number in range(2, len(taken) + 3):
        if free.casefold() not in taken:
            break
        free = f"{stem[: _LONGEST_NAME - 6]} ({number})"
    taken.add(free.casefold())
    return free


def _table_sheet(name: str, table: pd.DataFrame) -> Sheet:
    """Columns go by their letters, since a format would take a heading with a star in it for a pattern."""
    cells, headings, styles, widths = {}, {}, {}, {}
    for place, (heading, values) in enumerate(table.items()):
        letters = _letters(place)
        cells[letters], style, width = _cells(str(heading), values)
        headings[f"{letters}1"] = {"value": _text(heading), "format": _HEADING}
        styles[letters] = {"num_format": style}
        widths[place] = min(_WIDEST, max(width, len(str(heading)) + 4))
    layout = {"cells": headings, "column_formats": styles, "column_widths": widths}
    return pd.DataFrame(cells), name, layout | {"freeze_panes": (1, 1), "autofilter": True}


def _letters(place: int) -> str:
    return "" if place < 0 else _letters(place // 26 - 1) + chr(ord("A") + place % 26)


def _cells(name: str, values: pd.Series) -> tuple[np.ndarray, str, int]:
    """A column's cells, their format and the width that they need."""
    if pd.api.types.is_bool_dtype(values):
        return values.to_numpy(bool, na_value=False), "General", 8
    if pd.api.types.is_numeric_dtype(values):
        numbers = values.to_numpy(float, na_value=np.nan)
        known = numbers[np.isfinite(numbers)]
        style = _MEASURE if np.abs(known).max(initial=0) > 0.5 else "0.0000"  # a slope per day is small
        style = _PROBABILITY if _P_OR_Q.match(name) else "0" if (known == known.round()).all() else style
        return numbers, style, 10
    texts = [_text(text) for text in values.astype(object).where(values.notna(), "")]
    return np.array(texts, object), "@", 2 + max(map(len, texts[:200]), default=0)


def _text(value: object) -> str:
    """The writer would copy a text from <r> to </r> into the file as markup of its own."""
    return str(value).replace("</r>", "</r >")[:_LONGEST_CELL]


def _methods_sheet(parts: Sequence[tuple[str, Sequence[str]]]) -> Sheet:
    cells: dict[str, Any] = {}
    heights, row = {}, 0
    for title, paragraphs in parts:
        cells[f"A{row + 1}"] = {"value": title, "format": {"bold": True}}
        for row, text in enumerate(paragraphs, row + 1):  # noqa: B020
            cells[f"A{row + 1}"] = {"value": _text(text), "wrap_text": True, "align_vertical": "top"}
            heights[row] = min(_HIGHEST_POINTS, _LINE_POINTS * (1 + len(text) // _PARAGRAPH_WIDTH))
        row += 2
    layout = {"cells": cells, "row_heights": heights, "column_widths": {0: _PARAGRAPH_WIDTH}}
    return pd.DataFrame(), "Methods", layout
