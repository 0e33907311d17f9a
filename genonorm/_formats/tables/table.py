"""A person's own expression table: finding its header, its names and its numbers."""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..._support.messages import examples
from ..._support.parallel import spans
from .columns import plain_heading
from .grid import Grid, Row, extent, filled, fullest, is_note, open_grid
from .numbers import NO_NUMBER, looks_numeric, parse_rows, use_decimal_points

_log = logging.getLogger(__name__)

_BLOCK_VALUES = 2**18
_CELLS_JUDGED = 50
_NAMES_HEADING = re.compile(
    r"(gene|probe|probeset|feature|sample|patient|entrez|ensembl|row)?(id|idref|name|symbol)?s?"
)
_SUMMARY = re.compile(r"(grand)?totals?|sum|mean|average", re.IGNORECASE)
# Columns of numbers that describe a row, and would be mistaken for a sample or a gene.
GENE_FIELDS = re.compile(
    r"chr|chrom|chromosome|start|end|strand|(gene)?length|entrez(gene)?(id)?|(gene|probe)(id)?|id"
)
SAMPLE_FIELDS = re.compile(
    r"label|class|group|outcome|status|phenotype|target|y|age|sex|batch|(sample|patient)(id)?|id"
)


@dataclass
class Table:
    values: NDArray[np.float64]  # rows x columns, as in the file
    row_names: list[str]
    column_names: list[str]
    fields: list[tuple[str, list[str]]]  # the heading and cells of each column that describes the rows
    expect_comma: bool


def read_values(path: Path, field_headings: re.Pattern[str]) -> Table:
    with open_grid(path, lambda head: _first_data_row(head) is not None) as grid:
        header, body = _find_header(grid, path)
        margin = min(next(i for i, cell in enumerate(row.cells) if cell) for row in (header, *body))
        headings = _headings(header, body, margin, grid)
        numeric, described = _sort_columns(headings, body, margin, field_headings, path)
        unnamed = [index for index in range(margin + 1, len(headings)) if not headings[index]]

        size = grid.size(path, len(numeric))
        names, numbers, rows = [], [], []
        fields: list[list[str]] = [[] for _ in described]
        for number, cells in _data_rows(chain(body, grid.rest), headings, grid, path):
            size.add_rows(1)
            stray = next((index for index in chain(range(margin), unnamed) if cells[index]), None)
            if stray is not None:
                raise ValueError(
                    f"In {path}, line {number} holds {cells[stray][:60]!r} in column {stray + 1}, "
                    f"which has no name in the header on line {header.number}. Name it or delete it."
                )
            if _SUMMARY.fullmatch(cells[margin].replace(" ", "").rstrip(":")):
                _log.info("In %s, line %d (%r) is a summary and is left out.", path, number, cells[margin])
                continue
            if not cells[margin]:
                raise ValueError(
                    f"In {path}, line {number} has values but no name in its first cell. Add one."
                )
            row = "\t".join([cells[index] for index in numeric])
            if "\n" in row or row.count("\t") >= len(numeric):
                row = "\t".join([" ".join(cells[index].split()) for index in numeric])
            names.append(cells[margin])
            numbers.append(number)
            rows.append(row)
            for field, index in zip(fields, described, strict=True):
                field.append(cells[index])

    if not rows:
        raise ValueError(f"{path} has no rows of values below its header on line {header.number}.")
    columns = [headings[index] for index in numeric]
    table = Table(
        _parse(rows, numbers, names, columns, grid, path),
        names,
        columns,
        [(headings[index], field) for index, field in zip(described, fields, strict=True)],
        grid.separator == ";",
    )
    if not headings[margin] and described[:1] == [margin + 1] and _are_row_numbers(names):
        candidates = table.fields[0][1]
        if all(candidates) and _NAMES_HEADING.fullmatch(plain_heading(table.fields[0][0])):
            table.row_names = table.fields.pop(0)[1]
    return table


def _are_row_numbers(names: list[str]) -> bool:
    """R and pandas write these before the real names unless told not to."""
    return any(names == [str(start + index) for index in range(len(names))] for start in (0, 1))


def _first_data_row(head: list[Row]) -> int | None:
    width = Counter(filled(row) for row in reversed(head)).most_common(1)[0][0]
    some_numbers: list[int] = []
    for index, row in enumerate(head):
        cells = [cell for cell in row.cells if cell][1:]
        cells = [cell for cell in cells[-_CELLS_JUDGED:] if cell.lower() not in NO_NUMBER]
        count = sum(map(looks_numeric, cells))
        if count and 2 * filled(row) > width and not is_note(row):
            if 2 * count >= len(cells):
                return some_numbers[1] if len(some_numbers) > 1 else index
            some_numbers.append(index)
    return some_numbers[0] if some_numbers else None


def _find_header(grid: Grid, path: Path) -> tuple[Row, list[Row]]:
    start = _first_data_row(grid.head)
    if start is None:
        raise ValueError(
            f"{path} has no rows of numbers; line {grid.head[0].number} reads {examples(grid.head[0].cells)}. "
            "A table needs a header, then on each row a name and its values."
        )
    opening, above = grid.head[start], grid.head[:start]
    name, *values = [cell for cell in opening.cells if cell]
    header = fullest(above) if above else None
    if header is None or filled(header) < max(len(values), 1) or is_note(header):
        # The columns may be named by numbers, such as Entrez ids.
        below = grid.head[start + 1 :]
        lacks_corner = bool(below) and (
            len(opening.cells) < len(below[0].cells) or (not opening.cells[0] and bool(below[0].cells[0]))
        )
        if below and (lacks_corner or _NAMES_HEADING.fullmatch(plain_heading(name))):
            header = opening
        elif header is None or (filled(header) == 1 and len(values) > 1):
            raise ValueError(
                f"{path} has no header: line {opening.number} starts with {examples(opening.cells, 3)}. "
                "Add a row that names the columns. If those names are numbers, call the first column 'id'."
            )
    return header, [row for row in grid.head if row.number > header.number and not is_note(row)]


def _headings(header: Row, body: list[Row], margin: int, grid: Grid) -> list[str]:
    headings = header.cells[: extent(header)]
    one_longer = sum(extent(row) == len(headings) + 1 for row in body)
    if headings[margin] and grid.separator and 2 * one_longer >= len(body) > 0:
        headings.insert(margin, "")  # R leaves out the cell above the row names
    return headings


def _sort_columns(
    headings: list[str], body: list[Row], margin: int, field_headings: re.Pattern[str], path: Path
) -> tuple[list[int], list[int]]:
    """The columns of values, and those that describe the rows, such as a symbol or a diagnosis."""
    numeric: list[int] = []
    described: list[int] = []
    names = [row.cells[margin] for row in body if margin < len(row.cells) and row.cells[margin]]
    fractions = [name for name in names if looks_numeric(name) and not name.isdecimal()]
    is_named = not headings[margin] or _NAMES_HEADING.fullmatch(plain_heading(headings[margin]))
    if fractions and not is_named and all(map(looks_numeric, names)):
        raise ValueError(
            f"In {path}, the first column, {headings[margin]!r}, holds values such as {fractions[0]!r}. "
            "Move the column that names the rows to the front."
        )
    for index in range(margin + 1, len(headings)):
        if not headings[index]:
            continue
        cells = (row.cells[index] for row in body if index < len(row.cells))
        cells = (cell for cell in cells if cell.lower() not in NO_NUMBER and not cell.startswith("#"))
        opening = next(cells, "0")
        is_text = not looks_numeric(opening) and not any(map(looks_numeric, cells))
        heading = plain_heading(headings[index])
        is_field = is_text or field_headings.fullmatch(heading) or _SUMMARY.fullmatch(heading)
        (described if is_field else numeric).append(index)
    if not numeric:
        raise ValueError(f"{path} has no column of values under its header, {examples(headings)}.")
    if described:
        _log.info(
            "In %s, these columns are annotation and not values: %s.",
            path,
            examples([headings[i] for i in described]),
        )
    return numeric, described


def _data_rows(rows: Iterator[Row], headings: list[str], grid: Grid, path: Path) -> Iterator[Row]:
    width = len(headings)
    for row in rows:
        if is_note(row):
            continue
        count = len(row.cells)
        if (count < width and grid.separator) or (count > width and any(row.cells[width:])):
            raise ValueError(
                f"In {path}, line {row.number} ({row.cells[0][:60]!r}) has {count:,} cells, but the header has "
                f"{width:,}. Give every row one cell for each column; a missing value is an empty cell."
            )
        row.cells.extend([""] * (width - count))
        if row.cells[:width] != headings:  # a header repeats where files were joined
            yield row


def _parse(
    rows: list[str], numbers: list[int], names: list[str], columns: list[str], grid: Grid, path: Path
) -> NDArray[np.float64]:
    offset = 0

    def locate(row: int, column: int) -> str:
        return (
            f"In {path}, line {numbers[offset + row]} ({names[offset + row]!r}), column {columns[column]!r}"
        )

    use_decimal_points(rows, locate, expect_comma=grid.separator == ";")
    values = np.empty((len(rows), len(columns)))
    for span in spans(len(rows), max(1, _BLOCK_VALUES // len(columns))):
        offset = span.start
        values[span] = parse_rows([row.encode() for row in rows[span]], len(columns), locate, exact=True)
    return values
