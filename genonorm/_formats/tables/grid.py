"""Rows of text cells from a delimited file or an xlsx workbook, however it was saved."""

import codecs
import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, time
from itertools import chain, islice
from typing import Any, NamedTuple

from ..._support.errors import InputError, TableError
from ..._support.levels import matching
from ..._support.limits import DECOMPRESSED_BYTES
from ..._support.messages import examples, warn
from ..archive import ZIP_MAGIC
from ..streams import Source, open_bytes, open_stored, read_lines, within_limit

_HEAD_ROWS = 200
_HEAD_CHARACTERS = 2**22
_SEPARATORS = "\t;,|"  # in order of preference: decimal commas also split rows evenly
_COUNT_AHEAD_AFTER = 2**21  # cells; counting lines costs little beside splitting them
_CONTROL = re.compile("[\0-\x08]")
_NO_NAME = re.compile(r"^(?:[#!]|//|```|\W*(?:end|eof)\W*$)| ", re.IGNORECASE)
_UNDECODED = re.compile("[\udc80-\udcff]")
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old-style or password-protected Excel file. Save it as xlsx or CSV",
    b"\x89HDF": "an HDF5 file, not a table. If it is h5ad, give it that ending and open it as such",
    b"<!do": "a web page, not a table. Download the data again",
    b"<htm": "a web page, not a table. Download the data again",
}


@dataclass(frozen=True)
class Dialect:
    """How a file is written, where the user has said so."""

    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | int | None = None

    def __post_init__(self) -> None:
        if self.sep is not None and not (isinstance(self.sep, str) and re.fullmatch(r'[^"\r\n]', self.sep)):
            remedy = "Give {sep} one character, or 'tab'."
            raise InputError(f"The separator {self.sep!r} is not known.", remedy)
        if self.decimal not in (None, ".", ","):
            raise InputError(f"The decimal mark {self.decimal!r} is not known.", "Give {decimal} '.' or ','.")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InputError(
                f"The encoding {self.encoding!r} is not known.", "Give one such as {encoding:cp1252}."
            ) from None


class Row(NamedTuple):
    number: int  # as an editor or a spreadsheet shows it
    cells: list[str]


# Whether a workbook's sheet that opens with these rows is the one to read.
Fits = Callable[[list[Row]], object]


class Grid(NamedTuple):
    """The rows that are not empty: the first few in `head`, and the others to come from `rest`."""

    head: list[Row]
    rest: Iterator[Row]
    separator: str | None  # None for a workbook

    def limited(self, rows: Iterable[Row], columns: int, path: Source) -> Iterator[Row]:
        return within_limit(rows, columns, path, _COUNT_AHEAD_AFTER if self.separator else None)


@contextmanager
def open_grid(path: Source, fits: Fits, dialect: Dialect, *, of_values: bool = False) -> Iterator[Grid]:
    """Open a table. Of a workbook, take the first sheet that `fits`."""
    with open_bytes(path) as stream:
        magic = stream.peek(4)[:4]
        if other := _OTHER_FORMATS.get(magic) or _OTHER_FORMATS.get(magic.lower()):
            raise TableError(f"{path} is {other}.")
        if magic == ZIP_MAGIC:
            grid = _workbook_grid(path, fits, dialect.sheet, of_values)
        elif dialect.sheet is not None:
            raise TableError(f"{path} is a text file, so it has no sheets.", "Leave out {sheet}.")
        else:
            grid = _text_grid(stream, path, dialect)
        if not grid.head:
            raise TableError(f"{path} is empty.")
        yield grid


def read_rows(path: Source, fits: Fits = bool, encoding: str | None = None) -> tuple[list[Row], str | None]:
    """All the rows of a table that is not of values, and its separator."""
    with open_grid(path, fits, Dialect(encoding=encoding)) as grid:
        rows = grid.limited(chain(grid.head, grid.rest), max(map(extent, grid.head)), path)
        return list(rows), grid.separator


def cell_text(value: object) -> str:
    """A spreadsheet's or a DataFrame's cell as the text that a CSV file would hold."""
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat(" ")
    return "" if value is None else str(value).strip()


def filled(row: Row) -> int:
    return len(row.cells) - row.cells.count("")


def extent(row: Row) -> int:
    """The number of cells up to the last that is filled."""
    return next(index + 1 for index in range(len(row.cells) - 1, -1, -1) if row.cells[index])


def fullest(rows: list[Row], merit: Callable[[Row], Any] = lambda row: 0) -> Row:
    """The header among the rows above the data: a title fills fewer cells, and a header may skip its first."""

    def rank(row: Row) -> tuple[int, Any, int]:
        return filled(row) + (not row.cells[0]), merit(row), -row.number if filled(row) > 1 else row.number

    return max(rows, key=rank)


def is_note(row: Row) -> bool:
    """Whether a row below the header is a comment, a footnote or an end marker, and so names nothing."""
    text = row.cells[0] or next(filter(None, row.cells))
    return text.startswith("# ") or (filled(row) == 1 and _NO_NAME.search(text) is not None)


def _take_head(items: Iterator[Any], size: Callable[[Any], int]) -> list[Any]:
    head, total = [], 0
    for item in islice(items, _HEAD_ROWS):
        head.append(item)
        total += size(item)
        if total > _HEAD_CHARACTERS:
            break
    return head


def _grid(rows: Iterable[Row], separator: str | None) -> Grid:
    rest = (row for row in rows if any(row.cells))
    return Grid(_take_head(rest, lambda row: 4 * len(row.cells)), rest, separator)


def _text_grid(stream: io.BufferedReader, path: Source, dialect: Dialect) -> Grid:
    is_utf16 = stream.peek(2).startswith((codecs.BOM_LE, codecs.BOM_BE))  # Excel's "Unicode text"
    lines = _decoded_lines(stream, dialect.encoding or ("utf-16" if is_utf16 else "utf-8-sig"), path)
    head = [line.removeprefix("\ufeff") for line in _take_head(lines, len)]
    separator = dialect.sep or _find_separator([line for line in head if line.strip() and line[0] != "#"])
    return _grid(_split_lines(chain(head, lines), separator, path), separator)


def _decoded_lines(stream: io.BufferedReader, encoding: str, path: Source) -> Iterator[str]:
    remedy = (
        'Save it as UTF-8 (in Excel, "CSV UTF-8") or as xlsx, or name its encoding, as in {encoding:cp1252}.'
    )
    try:
        with io.TextIOWrapper(stream, encoding, "surrogateescape") as text:
            for number, line in enumerate(read_lines(text, path), 1):
                if _CONTROL.search(line):
                    raise TableError(f"{path} is not a text table: line {number} holds binary data.", remedy)
                if not line.isascii() and (odd := _UNDECODED.search(line)):
                    near = _UNDECODED.sub("\ufffd", line[max(0, odd.start() - 20) : odd.end() + 20].strip())
                    name = encoding.upper().removesuffix("-SIG")
                    cause = f"{path} is not in the {name} encoding: line {number} holds {near!r}."
                    raise TableError(cause, remedy)
                yield line
    except UnicodeError as error:
        raise TableError(f"{path} is cut short or is not text ({error}).", remedy) from None


def _find_separator(lines: list[str]) -> str:
    """The separator that splits the most lines into the same number of cells."""
    unquoted = re.sub(r'"[^"]*"', "x", "".join(lines)).strip("\n").split("\n")

    def even_lines(separator: str) -> int:
        counts = Counter(line.count(separator) for line in unquoted if separator in line)
        # R's header is one cell short.
        return max((count + min(1, counts[width - 1]) for width, count in counts.items()), default=0)

    best = max(_SEPARATORS, key=even_lines)
    split_by_best = sum(best in line for line in unquoted)
    return " " if 2 * split_by_best < len(unquoted) and even_lines(" ") > 2 * split_by_best else best


def _split_lines(lines: Iterable[str], separator: str, path: Source) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    start = 1
    try:
        for cells in reader:
            yield Row(start, [cell.strip() for cell in cells])
            start = reader.line_num + 1
    except csv.Error as error:
        raise TableError(
            f"In {path}, line {start} cannot be split into cells ({error}). Look for a stray quotation mark."
        ) from None


def _workbook_grid(path: Source, fits: Fits, wanted: object, of_values: bool) -> Grid:
    import python_calamine as calamine

    try:
        with open_stored(path) as file:
            with zipfile.ZipFile(file) as archive:
                DECOMPRESSED_BYTES.check(sum(member.file_size for member in archive.infolist()), path)
            file.seek(0)
            book = calamine.load_workbook(file)
        shown = (calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible)
        titles = [sheet.name for sheet in book.sheets_metadata if (sheet.typ, sheet.visible) == shown]
        sheets = [book.get_sheet_by_name(title, load_merged_cells=True) for title in titles]
        grids = {sheet.name: _grid(_sheet_rows(sheet, fill_merged=not of_values), None) for sheet in sheets}
    except (zipfile.BadZipFile, calamine.CalamineError, NotImplementedError, UnicodeError, OSError) as error:
        raise TableError(
            f"{path} is not a whole xlsx workbook ({error}). Save it again as xlsx or CSV, or unzip it."
        ) from None
    advice = "Choose one with {sheet}." if of_values else ""
    if wanted is not None:
        for position, title in enumerate(titles):
            if wanted == position or (isinstance(wanted, str) and matching(wanted, titles) == title):
                return grids[title]
        raise TableError(f"{path} has no sheet {wanted!r}. Its sheets are {examples(titles, 30)}.", advice)
    filled = [title for title, grid in grids.items() if grid.head]
    first, *others = [title for title in filled if fits(grids[title].head)] or filled[:1] or [""]
    if others:
        warn(f"{path} has several sheets with data. {first!r} is read, and not {examples(others)}.", advice)
    return grids.get(first, Grid([], iter(()), None))


def _sheet_rows(sheet: Any, *, fill_merged: bool) -> Iterator[Row]:
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if fill_merged else ():
        for row in rows[top + 1 : bottom + 1]:
            if left == right < len(row) and any(cell != "" for cell in row):
                row[left] = rows[top][left]
    for number, values in enumerate(rows, 1):
        if values.count("") == len(values):  # a stray cell far down brings a million of these
            continue
        # A workbook holds every number as a float, and an error such as #DIV/0! has its text as its value.
        cells = [
            repr(cell).removesuffix(".0") if type(cell) is float else cell_text(getattr(cell, "value", cell))
            for cell in values
        ]
        yield Row(number, cells)
