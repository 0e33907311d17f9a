"""Text to numbers: missing values, decimal commas, and errors that name the cell."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..._support.errors import TableError

# Where a cell is, given its row and column, in words that can start a sentence.
Locate = Callable[[int, int], str]

MISSING = frozenset({"", "na", "n/a", "n.a", "n.a.", "#n/a", "#na", "<na>", "nan", "null"})
# These mean "missing" among numbers, but among labels "-" can mean negative.
NO_NUMBER = MISSING | {"-", "--", "---", "\u2013", "\u2014", ".", "?", "none"}

_ROWS_JUDGED = 200
_SPELLINGS = sorted({spell(text) for text in NO_NUMBER for spell in (str.lower, str.upper)} | {"NaN"})
_AS_NAN = {spelling.encode(): b"nan" for spelling in _SPELLINGS}
_NUMBER = re.compile(r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf|infinity)", re.IGNORECASE | re.ASCII)
_TO_ASCII = {0x2212: ord("-")} | {code + 0xFEE0: code for code in b"0123456789+-."}  # minus sign; full width
_THOUSANDS_GAP = re.compile(r"(?<=\d)[ \xa0\u202f\u2009'\u2019](?=\d{3}(?!\d))")


def _cell(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\t])[+\u2212-]?(?:{pattern})(?![^\t])")


class _Marks:
    """The numbers that are written with a decimal mark, and with the other mark between the thousands."""

    def __init__(self, decimal: str, thousands: str) -> None:
        self.decimal, self.thousands = decimal, thousands
        point, gap, lead = re.escape(decimal), re.escape(thousands), r"[1-9]\d{0,2}"
        plain = rf"(?:\d[\d \xa0\u202f\u2009'\u2019]*)?{point}\d+(?:[eE][+-]?\d+)?"
        grouped = rf"{lead}(?:{gap}\d{{3}})+"
        self.number = _cell(number := rf"{plain}|{grouped}(?:{point}\d+)?")
        self.sure = _cell(rf"(?!{lead}[.,]\d{{3}}(?![^\t]))(?:{number})")  # not with the marks swapped
        self.unclear = _cell(rf"{lead}{gap}\d{{3}}")
        self.surely_grouped = _cell(rf"{grouped}(?:{point}\d+|{gap}\d{{3}})")


_POINT, _COMMA = _Marks(".", ","), _Marks(",", ".")
_MARKED = re.compile(f"{_POINT.number.pattern}|{_COMMA.number.pattern}")


def to_number(cell: str) -> float | None:
    """A cell written with a decimal point: NaN if it is missing, and None if it is text."""
    text = cell.strip()
    if text.lower() in NO_NUMBER:
        return np.nan
    text = _THOUSANDS_GAP.sub("", text).translate(_TO_ASCII)
    return float(text) if _NUMBER.fullmatch(text) else None


def looks_numeric(cell: str) -> bool:
    """Whether a cell is a number under either decimal mark."""
    return cell.lower() not in NO_NUMBER and (to_number(cell) is not None or bool(_MARKED.fullmatch(cell)))


def are_row_numbers(cells: Sequence[str], *, in_order: bool = False) -> bool:
    """R and pandas write these unless told not to. They stay when rows are sorted or left out."""
    cells = [cell for cell in cells if cell]
    if not cells or not all(cell.isdecimal() and len(cell) < 9 for cell in cells):
        return False
    if in_order:
        return any(cells == [str(start + index) for index in range(len(cells))] for start in (0, 1))
    return len(set(cells)) == len(cells) and max(map(int, cells)) <= 5 * len(cells)


def use_decimal_points(
    rows: list[str], locate: Locate, *, expect_comma: bool, decimal: str | None = None
) -> None:
    """Rewrite tab-joined rows in place, so that the point is their only mark.

    One cell such as 2,5 settles the mark for all. `expect_comma` decides where none does, and `decimal` is the
    mark if the user gave it.
    """
    has_commas = any("," in row for row in rows)
    if decimal != "," and not has_commas and (decimal or not _may_group_by_point(rows)):
        return

    def find(pattern: re.Pattern[str]) -> str | None:
        for index, row in enumerate(rows):
            if match := pattern.search(row):
                column = row.count("\t", 0, match.start())
                return f"{locate(index, column)} holds {match.group()!r}"
        return None

    has_points = any("." in row for row in rows)
    comma, point = find(_COMMA.sure), find(_POINT.sure) if has_points else None
    if comma and point:
        raise TableError(
            f"Decimal commas and points are mixed. {comma}. {point}.", "Use one mark throughout."
        )
    if decimal and (other := point if decimal == "," else comma):
        raise TableError(f"{other}, but the decimal mark was given as {decimal!r}.", "Correct {decimal}.")
    marks = _COMMA if comma or ((expect_comma or not has_commas) and not point) else _POINT
    if not any(marks.thousands in row for row in rows):
        for index, row in enumerate(rows):
            rows[index] = row.replace(marks.decimal, ".")
        return
    if not decimal and (unclear := find(marks.unclear)) and not find(marks.surely_grouped):
        raise TableError(
            f"{unclear}, where {marks.thousands!r} could mark decimals or thousands.",
            "Give the decimal mark with {decimal}, or save the numbers without thousands separators.",
        )

    def rewrite(cell: str) -> str:
        return (
            cell.replace(marks.thousands, "").replace(marks.decimal, ".")
            if marks.number.fullmatch(cell)
            else cell
        )

    rows[:] = ("\t".join(map(rewrite, row.split("\t"))) for row in rows)


def _may_group_by_point(rows: list[str]) -> bool:
    """Whether these could be counts such as 898 and 1.579: whole below a thousand, and never above."""
    if not any("." in row for row in rows) or any(map(_POINT.sure.search, rows[:_ROWS_JUDGED])):
        return False
    whole = [cell for row in rows[:_ROWS_JUDGED] for cell in row.split("\t") if cell.isdecimal()]
    if sum(len(cell) > 1 for cell in whole) < 5 or any(len(cell) > 3 for cell in whole):
        return False
    return not any(map(_POINT.sure.search, rows))


def parse_rows(rows: Sequence[bytes], columns: int, locate: Locate, *, exact: bool) -> NDArray[np.float64]:
    """Rows of `columns` tab-separated cells as an array.

    Without `exact`, parsing is faster and numbers of over 15 digits may be off in the last place.
    """
    text = b"\t".join(rows)
    if b"\0" not in text and b"_" not in text:  # pandas ends a number at NUL, and Python reads 1_0 as 10
        with suppress(ValueError):
            return _parse(text, exact=exact).reshape(len(rows), columns)
    values = np.empty((len(rows), columns))
    for index, row in enumerate(rows):
        for position, cell in enumerate(row.decode(errors="replace").split("\t")):
            number = to_number(cell.strip().strip('"'))
            if number is None:
                raise TableError(
                    f"{locate(index, position)} holds {cell[:60]!r}, which is not a number.",
                    "Correct it, or leave it empty if the value is missing.",
                )
            values[index, position] = number
    return values


def _parse(text: bytes, *, exact: bool) -> NDArray[np.float64]:
    if exact and b"." in text:  # whole numbers are exact either way
        cells = text.split(b"\t")
        return np.fromiter(map(float, map(_AS_NAN.get, cells, cells)), np.float64, len(cells))
    # As one column, wide and narrow tables are equally fast. The 0 keeps pandas from reading True as 1.
    table = pd.read_csv(
        io.BytesIO(b"0\n%b\n" % text.replace(b"\t", b"\n")),
        sep="\t",
        header=None,
        dtype=np.float64,
        na_values=_SPELLINGS,
        keep_default_na=False,
        skip_blank_lines=False,
        quoting=csv.QUOTE_NONE,
        lineterminator="\n",
        low_memory=False,
    )
    return np.asarray(table[0], dtype=np.float64)[1:]
