"""A sample sheet's headings and rows, from a plain table, SDRF, cBioPortal's clinical files or CLS."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from pathlib import Path
from typing import Self

import pandas as pd

from ..._support.errors import SheetError
from ..._support.levels import level_names
from ..._support.messages import examples, note
from .columns import plain_heading
from .grid import Row, cell_text, extent, filled, fullest, is_note, read_rows
from .sample_names import Names


@dataclass
class Sheet:
    """A table of text, by column."""

    name: str
    headings: list[str]
    columns: list[list[str]]
    lines: list[int]
    expect_comma: bool = False
    frame: pd.DataFrame | None = None  # the same columns with their types, if they came so
    by_position: bool = False

    @classmethod
    def from_rows(cls, name: str, header: Row, rows: list[Row]) -> Self:
        cells = [row.cells for row in rows]
        # R leaves out the cell above the row names.
        is_short = all(len(row) == len(header.cells) + 1 for row in cells) and any(row[-1] for row in cells)
        columns = list(zip_longest([""] * is_short + header.cells, *cells, fillvalue=""))
        return cls(
            name, [c[0] for c in columns], [list(c[1:]) for c in columns], [row.number for row in rows]
        )

    @classmethod
    def from_frame(cls, name: str, frame: pd.DataFrame) -> Self:
        is_numbered = isinstance(frame.index, pd.RangeIndex) and frame.index.name is None
        headings = [*([] if is_numbered else frame.index.names), *frame.columns]
        frame = frame.reset_index(drop=is_numbered, allow_duplicates=True)
        columns = [list(level_names(column)) for _, column in frame.items()]
        return cls(name, list(map(cell_text, headings)), columns, list(frame.index + 1), frame=frame)

    @property
    def whole_columns(self) -> list[list[str]]:
        return [[heading, *cells] for heading, cells in zip(self.headings, self.columns, strict=True)]

    @property
    def is_sdrf(self) -> bool:
        return not {"sourcename", "protocolref"}.isdisjoint(map(plain_heading, self.headings))


class NoNamesError(SheetError):
    """No column names the samples."""


def no_names(sheet: object, columns: list[list[str]], names: Names) -> NoNamesError:
    first = examples(columns[0] if columns else [], 3)
    cause = f"No column of {sheet} names the samples, which are {examples(names.names, 3)}."
    remedy = "One column must hold the sample names."
    return NoNamesError(f"{cause} Its first column holds {first}.", remedy, columns=columns)


def read_sheet(path: Path, names: Names, encoding: str | None) -> Sheet:
    def fits(head: list[Row]) -> bool:
        return sum(map(names.are_in, head)) >= min(2, len(names.names))

    rows, separator = read_rows(path, fits, encoding)
    if columns := _cls_columns([" ".join(row.cells).split() for row in rows], path):
        return Sheet(str(path), [column.pop(0) for column in columns], columns, [], by_position=True)
    if names.run_across(_columns(rows)):
        first, *others = [row for row in rows if not is_note(row)]
        turned = Sheet.from_rows(str(path), first, others).whole_columns
        rows = [Row(number, cells) for number, cells in enumerate(turned, 1) if any(cells)]
        note(f"{path} has a column for each sample, so its columns are read as rows.")
    header = _header(rows, names, path)
    body = [row for row in rows if row.number > header.number and (names.are_in(row) or not is_note(row))]
    body = [row for row in body if row.cells[: extent(row)] != header.cells[: extent(header)]]
    sheet = Sheet.from_rows(str(path), header, body)
    # A column needs no heading, unless some row is longer than the header.
    width = extent(Row(0, sheet.headings)) if len(sheet.headings) > len(header.cells) else len(header.cells)
    if long := next((row for row in body if extent(row) > width), None):
        raise SheetError(
            f"In {path}, line {long.number} ({long.cells[0]!r}) has {extent(long)} cells, but the header has {width}.",
            "Put quotation marks around a value that holds the separator.",
        )
    return replace(sheet, expect_comma=separator == ";")


def _columns(rows: list[Row]) -> list[list[str]]:
    return list(map(list, zip_longest(*(row.cells for row in rows), fillvalue="")))


def _header(rows: list[Row], names: Names, path: Path) -> Row:
    width = Counter(map(extent, reversed(rows))).most_common(1)[0][0]
    start = next((i for i, row in enumerate(rows) if 2 * extent(row) > width and names.are_in(row)), None)
    if start is None:
        raise no_names(path, _columns(rows), names)
    top = rows[:start]
    above = [row for row in top if not is_note(row)] or [row for row in top if extent(row) == width - 1]
    if not above:
        raise SheetError(
            f"{path} has no header: line {rows[start].number} already names a sample.",
            "Add a row that names the columns, and put each sample on a row of its own.",
        )
    # cBioPortal describes the columns on lines that start with #, and QIIME starts the header itself so.
    remarks = [row for row in above if row.cells[0].startswith("#") and filled(row) > 1]
    if len(remarks) > 1 and above[-1] not in remarks:
        above = [row for row in above if row not in remarks]
    return fullest(above)


def _cls_columns(lines: list[list[str]], path: Path) -> list[list[str]] | None:
    """GenePattern's and GSEA's classes: the counts, the names after a #, then one label for each sample."""
    if len(lines) < 3 or not lines[1][0].startswith("#"):
        return None
    if lines[0] == ["#numeric"]:
        profiles = [part.split() for part in " ".join(chain(*lines[1:])).split("#") if part.strip()]
        if len(set(map(len, profiles))) != 1:
            raise SheetError(
                f"In {path}, a CLS file, each profile must have a one-word name and a value a sample."
            )
        return profiles
    if not re.fullmatch(r"\d{1,9} \d{1,9} 1", " ".join(lines[0])):
        return None
    classes, labels = " ".join(lines[1]).lstrip("#").split(), list(chain(*lines[2:]))
    used = list(dict.fromkeys(labels))
    if [len(labels), len(classes), len(used)] != [int(lines[0][0]), int(lines[0][1]), int(lines[0][1])]:
        raise SheetError(
            f"{path}, a CLS file, declares {lines[0][0]} samples in {lines[0][1]} classes, but has "
            f"{len(labels)} labels of {len(used)} kinds and {len(classes)} class names.",
            "Correct its first two lines.",
        )
    if set(used) != set(classes):
        if all(map(str.isdecimal, used)) and used != sorted(used, key=lambda label: (len(label), label)):
            raise SheetError(
                f"In {path}, a CLS file, the first label is {used[0]}. GSEA reads that as {classes[0]!r}, the "
                "first class named, and GenePattern goes by its number.",
                "Write the names of the classes in place of the numbers.",
            )
        labels = [classes[used.index(label)] for label in labels]
    return [["class", *labels]]
