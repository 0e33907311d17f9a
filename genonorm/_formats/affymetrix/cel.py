"""Affymetrix CEL files: version 3 text, version 4 binary and Command Console."""

import io
import re
import struct
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from ..._support.limits import CEL_BYTES
from ..streams import Source, blocks, open_bytes
from .binary_reader import Cursor

# Names that start with a dot are left out: macOS puts a ._NAME beside each file that it copies.
CEL_NAME = re.compile(r"[^.].*\.cel(\.gz)?", re.IGNORECASE)
_BINARY_MAGIC = struct.pack("<ii", 64, 4)
_CONSOLE_MAGIC = bytes([59, 1])
_TEXT_MAGIC = re.compile(rb"(?:\xef\xbb\xbf)?\s*\[CEL\]", re.IGNORECASE)
_TEXT_TABLE = re.compile(
    rb"(?i)\[INTENSITY\]\s+NumberCells=\s*(\d{1,18})\s+CellHeader=\s*X\s+Y\s+MEAN[^\r\n]*"
)
_BINARY_CELL = np.dtype([("mean", "<f4"), ("deviation", "<f4"), ("pixels", "<i2")])
_CONSOLE_FLOAT = 6
_SHORTEST_TEXT_CELL = len("0 0 0 0 0")
_LONGEST_TEXT_HEADER = 2**20


@dataclass(frozen=True)
class Scan:
    chip: str  # empty if the file does not name it
    columns: int
    rows: int
    date: str | None  # YYYY-MM-DD
    intensities: np.ndarray  # float32; the cell at (x, y) is at x + columns * y

    def __post_init__(self) -> None:
        values = self.intensities
        with np.errstate(invalid="ignore"):  # damaged bytes can spell a signalling NaN
            if not (values.min() >= 0 and values.max() < np.inf):
                y, x = divmod(cell := int(np.argmin((values >= 0) & (values < np.inf))), self.columns)
                raise ValueError(f"it is corrupt: the cell at x={x}, y={y} has the intensity {values[cell]}")

    def __str__(self) -> str:
        return f"{self.chip or 'an unnamed chip'} ({self.columns} x {self.rows} cells)"


def starts_like_cel(head: bytes) -> bool:
    return head.startswith((_BINARY_MAGIC, _CONSOLE_MAGIC)) or _TEXT_MAGIC.match(head) is not None


def read_scan(source: Source) -> Scan:
    """Whatever is wrong with the file raises a ValueError that names it."""
    with open_bytes(source) as stream, io.BytesIO() as content:
        for block in blocks(stream):
            CEL_BYTES.check(content.tell() + len(block), source)
            content.write(block)
        data = content.getvalue()
    if not starts_like_cel(data[:512]):
        found = f"it starts with {data[:20]!r}" if data else "it is empty"
        raise ValueError(f"{source} is not a CEL file: {found}. Replace it, or leave it out.")
    try:
        if data.startswith(_BINARY_MAGIC):
            return _parse_binary(data)
        return _parse_command_console(data) if data.startswith(_CONSOLE_MAGIC) else _parse_text(data)
    except ValueError as error:
        remedy = "Download or copy it again, or leave it out."
        raise ValueError(f"Cannot read the CEL file {source}: {error}. {remedy}") from None


def _parse_text(data: bytes) -> Scan:
    from .cel_text import read_cells

    if (start := _TEXT_TABLE.search(data, 0, _LONGEST_TEXT_HEADER)) is None:
        raise ValueError("it is cut short or corrupt: it has no [INTENSITY] table of X, Y and MEAN")
    header = data[: start.start()].decode("latin-1")
    columns, rows = _grid(header)
    cells = int(start[1])
    _check_grid(columns, rows, cells, room=(len(data) - start.end()) // _SHORTEST_TEXT_CELL)

    intensities = np.full(cells, np.nan, np.float32)
    count, end = read_cells(np.frombuffer(data, np.uint8), start.end(), columns, rows, intensities)
    if count < cells:
        line = re.split(rb"[\r\n]", data[end : end + 60])[0]
        if end + len(line) == len(data) or line.startswith(b"["):
            raise ValueError(f"it is cut short: it holds {count:,} of {cells:,} cells")
        raise ValueError(f"it is corrupt: after {count:,} cells comes the line {line.decode('latin-1')!r}")
    _check_text_ending(data[end:])
    return Scan(_chip(header), columns, rows, _date(header), intensities)


def _check_text_ending(ending: bytes) -> None:
    """The masks and outliers are not used, but a file that stops inside them has been cut."""
    stray, *tables = ending.split(b"[")
    if stray.strip(b" \t\r\n\0\x1a"):
        raise ValueError("it is corrupt: it holds more cells than its header claims")
    for table in tables:
        claimed = re.search(rb"NumberCells=\s*(\d{1,18})", table, re.IGNORECASE)
        if claimed is None or len(re.findall(rb"[\r\n][ \t]*\d+[ \t]+\d", table)) < int(claimed[1]):
            raise ValueError("it is cut short in its list of masked and outlying cells")


def _parse_binary(data: bytes) -> Scan:
    cursor = Cursor(data, "<", len(_BINARY_MAGIC))
    *sides, cells = cursor.numbers("iii")
    header = cursor.counted().decode("latin-1")
    # Writers disagree on which side comes first in the binary fields, so the text decides.
    columns, rows = _grid(header)
    if sorted(sides) != sorted((columns, rows)):
        raise ValueError(
            f"it is corrupt: its header claims both {sides[0]} x {sides[1]} and {columns} x {rows} cells"
        )
    cursor.counted()  # the algorithm
    cursor.counted()  # its parameters
    _margin, outliers, masks, _subgrids = cursor.numbers("iIIi")
    _check_grid(columns, rows, cells, room=cursor.remaining // _BINARY_CELL.itemsize)
    intensities = cursor.array(_BINARY_CELL, cells)["mean"].astype(np.float32)
    cursor.skip(4 * (outliers + masks))
    return Scan(_chip(header), columns, rows, _date(header), intensities)


def _parse_command_console(data: bytes) -> Scan:
    cursor = Cursor(data, ">", len(_CONSOLE_MAGIC))
    _groups, first_group = cursor.numbers("iI")
    kind, parameters = _console_headers(cursor)
    if kind != "affymetrix-calvin-intensity":
        raise ValueError(f"it is a Command Console file of type {kind[:60]!r}, not a one-channel scan")

    def text(key: str) -> str:
        return parameters.get(key, b"").decode("utf-16-be", "replace").strip("\0 ")

    columns, rows = (int.from_bytes(parameters.get(f"cel-{side}", b"")[:4]) for side in ("cols", "rows"))
    intensities = _console_intensities(Cursor(data, ">", first_group), columns, rows)
    header = f"DatHeader={text('dat-header') or text('partial-dat-header')}"
    chip = text("array-type").removesuffix(".1sq") or _chip(header)
    date = _day(text("scan-date")[:10], "%Y-%m-%d") or _date(header)
    return Scan(chip if chip.isprintable() else "", columns, rows, date, intensities)


def _console_headers(cursor: Cursor) -> tuple[str, dict[str, bytes]]:
    """The file's type, and the parameters of the file and then its ancestors: the scan date is a parent's."""
    kinds: list[bytes] = []
    parameters: dict[str, bytes] = {}
    unread = 1
    while unread:
        kinds.append(cursor.counted())
        cursor.counted()  # an identifier
        cursor.counted(2)  # when it was written
        cursor.counted(2)  # the locale
        parameters = _console_parameters(cursor) | parameters
        unread += cursor.numbers("I")[0] - 1
        if len(kinds) + unread > 1000:
            raise ValueError("it is corrupt: its header lists more ancestors than any scan has")
    return kinds[0].decode("latin-1").rstrip("\0"), parameters


def _console_parameters(cursor: Cursor) -> dict[str, bytes]:
    parameters = {}
    for _ in range(cursor.short_count()):
        key = cursor.counted(2).decode("utf-16-be", "replace").removeprefix("affymetrix-")
        parameters[key] = cursor.counted()
        cursor.counted(2)  # the value's type
    return parameters


def _console_intensities(cursor: Cursor, columns: int, rows: int) -> np.ndarray:
    """The first table of a group. The others are walked only to see that the file is whole."""
    _next_group, position, tables = cursor.numbers("III")
    intensities = None
    for _ in range(tables):
        cursor.advance_to(position)
        start, position = cursor.numbers("II")
        name = cursor.counted(2).decode("utf-16-be", "replace")
        _console_parameters(cursor)
        fields = []
        for _ in range(cursor.short_count()):
            cursor.counted(2)
            fields.append(cursor.numbers("BI"))
        (length,) = cursor.numbers("I")
        cursor.advance_to(start)
        if name == "Intensity" and fields == [(_CONSOLE_FLOAT, 4)]:
            _check_grid(columns, rows, length, room=cursor.remaining // 4)
            intensities = cursor.array(np.dtype(">f4"), length).astype(np.float32)
        else:
            cursor.skip(length * sum(size for _, size in fields))
    if intensities is None:
        raise ValueError("it is corrupt: it has no table of intensities")
    return intensities


def _grid(header: str) -> tuple[int, int]:
    columns, rows = (re.search(rf"(?i)\b{key}=\s*(\d{{1,18}})", header) for key in ("Cols", "Rows"))
    if columns is None or rows is None:
        raise ValueError("it is corrupt: its header does not give Cols and Rows")
    return int(columns[1]), int(rows[1])


def _check_grid(columns: int, rows: int, cells: int, *, room: int) -> None:
    if cells > room:
        raise ValueError(
            f"it is cut short or corrupt: its header claims {cells:,} cells, and it has room for {room:,}"
        )
    if cells <= 0 or cells != columns * rows:
        raise ValueError(f"it is corrupt: its header claims {cells:,} cells on a grid of {columns} x {rows}")


def _scanner_line(header: str) -> str:
    line = re.search(r"DatHeader=([^\r\n]{0,2000})", header, re.IGNORECASE)
    return line[1] if line else ""


def _chip(header: str) -> str:
    name = re.search(r"(?<![!-~])([!-~]+)\.1sq", _scanner_line(header), re.IGNORECASE)
    return name[1] if name else ""


def _date(header: str) -> str | None:
    """The scanner writes the month first. The time must follow, since a sample's name can hold a date too."""
    days = re.findall(r"(\d\d?/\d\d?/\d{2,4}|\d{4}-\d\d-\d\d)[ T]+\d\d?:\d\d", _scanner_line(header))
    return _day(days[-1], "%m/%d/%y", "%m/%d/%Y", "%Y-%m-%d") if days else None


def _day(text: str, *spellings: str) -> str | None:
    for spelling in spellings:
        with suppress(ValueError):
            return datetime.strptime(text, spelling).date().isoformat()
    return None
