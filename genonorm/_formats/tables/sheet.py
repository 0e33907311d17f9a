"""A sample sheet's headings and rows, from a plain table, SDRF, cBioPortal's clinical files or CLS."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from pathlib import Path

import pandas as pd

from ..._support.errors import SheetError
from ..._support.levels import level_name
from ..._support.messages import examples, note
from .columns import plain_heading
from .grid import Dialect, Row, cell_text, extent, filled, fullest, is_note, open_grid
from .sample_names import Names


@dataclass
class Sheet:
    name: str
    headings: list[str]
    rows: list[Row]  # each as long as the headings
    expect_comma: bool = False
    typed: list[pd.Series] = field(default_factory=list)  # a DataFrame's own columns; its rows count from 1
    by_position: bool = False

    @property
    def is_sdrf(self) -> bool:
        return not {"sourcename", "protocolref"}.isdisjoint(map(plain_heading, self.headings))

    @property
    def is_from_repository(self) -> bool:
        """Then its names are not misspelt, and it may well describe other samples than the table has."""
        return self.is_sdrf or not {"geo_accession", "PATIENT_ID"}.isdisjoint(self.headings)


class NoNamesError(SheetError):
    """No column names the samples."""


def no_names(sheet: str, rows: list[Row], names: Names) -> NoNamesError:
    cells = [row.cells[0] for row in rows if row.cells]
    return NoNamesError(
        f"No column of {sheet} names the samples, which are {examples(names.names, 3)}. "
        f"Its first column holds {examples(cells, 3)}.",
        "One column must hold the sample names.",
        rows=rows,
    )


def from_frame(frame: pd.DataFrame, name: str) -> Sheet:
    is_default = isinstance(frame.index, pd.RangeIndex) and frame.index.name is None
    levels = [] if is_default else list(range(frame.index.nlevels))
    columns = [pd.Series(frame.index.get_level_values(level)) for level in levels]
    columns += [frame.iloc[:, position].reset_index(drop=True) for position in range(frame.shape[1])]
    texts = [[level_name(cell) for cell in column.astype(object)] for column in columns]
    rows = [Row(number, list(cells)) for number, cells in enumerate(zip(*texts, strict=True), 1)]
    return Sheet(name, [cell_text(column.name) for column in columns], rows, typed=columns)


def read_sheet(path: Path, names: Names, encoding: str | None) -> Sheet:
    def fits(head: list[Row]) -> bool:
        return sum(map(names.are_in, head)) >= min(2, len(names.names))

    with open_grid(path, fits, Dialect(encoding=encoding)) as grid:
        rows = list(grid.limited(chain(grid.head, grid.rest), max(map(extent, grid.head)), path))
    if classes := _from_cls([" ".join(row.cells).split() for row in rows], path):
        return classes

    if names.run_across([row.cells for row in rows]):
        lines = [row.cells for row in rows if not is_note(row)]
        if len(lines[0]) + 1 == len(lines[-1]):
            lines[0] = ["", *lines[0]]  # R leaves out the cell above the row names
        turned = (
            Row(number, list(cells)) for number, cells in enumerate(zip_longest(*lines, fillvalue=""), 1)
        )
        rows = [row for row in turned if any(row.cells)]
        note(f"{path} has a column for each sample, so its columns are read as rows.")
    header = _header(rows, names, path)
    headings = header.cells[: extent(header)]
    body = [row for row in rows if row.number > header.number and (names.are_in(row) or not is_note(row))]
    if grid.separator and all(len(row.cells) == len(header.cells) + 1 for row in body):
        if any(row.cells[-1] for row in body):
            headings.insert(0, "")  # R leaves out the cell above the row names
    elif max(len(row.cells) for row in body) <= len(header.cells) or grid.separator is None:
        headings += [""] * (max(map(extent, body)) - len(headings))
    for row in body:
        if extent(row) > len(headings):
            raise SheetError(
                f"In {path}, line {row.number} ({row.cells[0]!r}) has {extent(row)} cells, but the header has "
                f"{len(headings)}.",
                "Put quotation marks around a value that holds the separator.",
            )
    padded = [Row(row.number, (row.cells + [""] * len(headings))[: len(headings)]) for row in body]
    return Sheet(str(path), headings, [row for row in padded if row.cells != headings], grid.separator == ";")


def _header(rows: list[Row], names: Names, path: Path) -> Row:
    width = Counter(map(extent, reversed(rows))).most_common(1)[0][0]
    start = next((i for i, row in enumerate(rows) if 2 * extent(row) > width and names.are_in(row)), None)
    if start is None:
        raise no_names(str(path), rows, names)
    above = [row for row in rows[:start] if not is_note(row)] or [
        row for row in rows[:start] if extent(row) == width - 1
    ]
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


def _from_cls(lines: list[list[str]], path: Path) -> Sheet | None:
    """GenePattern's and GSEA's classes: the counts, the names after a #, then one label for each sample."""
    if len(lines) < 3 or not lines[1][0].startswith("#"):
        return None
    if lines[0] == ["#numeric"]:
        profiles = [part.split() for part in " ".join(chain(*lines[1:])).split("#") if part.strip()]
        if len(set(map(len, profiles))) != 1:
            raise SheetError(
                f"In {path}, a CLS file, each profile must have a one-word name and a value a sample."
            )
        headings, *rows = map(list, zip(*profiles, strict=True))
        return Sheet(str(path), headings, [Row(n, row) for n, row in enumerate(rows, 1)], by_position=True)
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
    return Sheet(
        str(path), ["class"], [Row(n, [label]) for n, label in enumerate(labels, 1)], by_position=True
    )
