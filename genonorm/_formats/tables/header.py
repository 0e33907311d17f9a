"""Finding a table's header, below whatever stands above it."""

import re
from collections import Counter
from collections.abc import Collection, Container
from dataclasses import dataclass, field

from ..._support.errors import TableError
from ..._support.messages import examples
from .grid import Grid, Row, extent, filled, fullest, is_note
from .numbers import NO_NUMBER, looks_numeric
from .shapes import Kind, names_rows, shape_of, sure_kind

_CELLS_JUDGED = 50
_GCT_VERSION = re.compile(r"#\s*1[.,][23]")


@dataclass
class Header:
    number: int
    headings: list[str]
    margin: int  # the empty columns on the left
    body: list[Row]  # the opening rows, with any fields of the samples that stand above the header
    first_values: int  # the line on which the numbers start
    titles: list[Row] = field(default_factory=list)
    # What a GCT file declares: the columns that describe the genes, the rows that describe the samples, the genes.
    gene_fields: int = 0
    sample_fields: int = 0
    n_genes: int = 0

    def with_measures(self) -> list[str]:
        """MAGE-TAB repeats each sample's name, and says on a second line which measure each column holds."""
        second = next((row.cells for row in self.body if self.number < row.number < self.first_values), [])
        if len(second) < len(self.headings) or not any(shape_of(cell, Kind.SIGNAL) for cell in second):
            return self.headings
        counts, pairs = Counter(self.headings), zip(self.headings, second, strict=False)
        return [f"{name} {measure}" if name and counts[name] > 1 else name for name, measure in pairs]


def first_data_row(head: list[Row]) -> int | None:
    width = Counter(filled(row) for row in reversed(head)).most_common(1)[0][0]
    some_numbers: list[int] = []
    for index, row in enumerate(head):
        cells = [cell for cell in row.cells if cell][1:]
        cells = [cell for cell in cells[-_CELLS_JUDGED:] if cell.lower() not in NO_NUMBER]
        count = sum(map(looks_numeric, cells))
        if count and 2 * filled(row) > width and not is_note(row) and not _is_sample_field(row):
            if 2 * count >= len(cells):
                return some_numbers[1] if len(some_numbers) > 1 else index
            some_numbers.append(index)
    return some_numbers[0] if some_numbers else None


def _is_sample_field(row: Row) -> bool:
    return sure_kind(row.cells[0], Kind.SAMPLE_FIELD) is not None and not names_rows(row.cells[0])


def find_header(grid: Grid, source: object, named: Collection[str], headless: Container[int]) -> Header:
    """`named` are headings that the user gave. A table with `headless` columns of numbers needs no header."""
    if header := _gct_header(grid):
        return header
    start = first_data_row(grid.head)
    if start is None:
        raise TableError(
            f"{source} has no rows of numbers; line {grid.head[0].number} reads {examples(grid.head[0].cells)}.",
            "A table needs a header, then on each row a name and its values. If the cells were split wrongly, "
            "give the separator with {sep}.",
        )
    opening = grid.head[start]
    row = next((row for row in grid.head[: start + 1] if named and set(named) <= set(row.cells)), None)
    row = row or _header_row(grid.head, start)
    if row is None and sum(map(looks_numeric, opening.cells[1:])) not in headless:
        raise TableError(
            f"{source} has no header: line {opening.number} starts with {examples(opening.cells, 3)}.",
            "Add a row that names the columns. If those names are numbers, name the first column with "
            "{gene_column}. Files of one sample each are read from their folder.",
        )
    return _described(grid, row or Row(0, _tool_headings(grid.head[start:])), opening.number)


def _tool_headings(rows: list[Row]) -> list[str]:
    """STAR and HTSeq write no header. Other columns of numbers get no name that would say which to read."""
    numeric = [looks_numeric(cell) for cell in rows[0].cells[1:]]
    if numeric == [True] * 3 and all(cell.isdecimal() for row in rows for cell in row.cells[1:]):
        return ["gene", "unstranded", "forward", "reverse"]
    if sum(numeric) > 1:
        return ["gene", *(f"column_{at}" if is_number else "name" for at, is_number in enumerate(numeric, 2))]
    return ["gene", *("count" if is_number else "name" for is_number in numeric)]


def _header_row(head: list[Row], start: int) -> Row | None:
    opening, above, below = head[start], head[:start], head[start + 1 :]
    name, *values = [cell for cell in opening.cells if cell]
    header = fullest(above, _like_a_header) if above else None
    if header and _heads_only_numbers(header, opening):
        pairs = enumerate(header.cells)
        return Row(header.number, [cell or ("name" if at else "gene") for at, cell in pairs])
    is_above_header = header is not None and _is_sample_field(header) and names_rows(name)
    if header and filled(header) >= max(len(values), 1) and not is_note(header) and not is_above_header:
        return header
    # The columns may be named by numbers, such as Entrez ids.
    numbers = [cell for cell in values if looks_numeric(cell)]
    if below and (
        len(opening.cells) < len(below[0].cells)
        or (not opening.cells[0] and below[0].cells[0])
        or any(map(names_rows, [name, *values[:1]]))
        or (len(numbers) > 4 and numbers == [str(number + 1) for number in range(len(numbers))])
    ):
        return opening
    return None if header is None or is_note(header) or (filled(header) == 1 and len(values) > 1) else header


def _heads_only_numbers(header: Row, opening: Row) -> bool:
    """HTSeq gives no heading to the gene, or to the attributes that follow it."""
    is_number = [looks_numeric(cell) for cell in opening.cells]
    is_counts = all(opening.cells) and opening.cells[-1].isdecimal() and not any(is_number[:2])
    return is_counts and list(map(bool, header.cells)) == is_number


def _like_a_header(row: Row) -> tuple[bool, bool]:
    cells = [cell for cell in row.cells if cell]
    has_corner = not row.cells[0] or names_rows(row.cells[0])
    return not _is_sample_field(row), has_corner and len(set(cells)) == len(cells)


def _described(grid: Grid, header: Row, first_values: int) -> Header:
    below = [row for row in grid.head if row.number > header.number]
    rows = [row for row in below if not is_note(row)]
    margin = min(next(i for i, cell in enumerate(row.cells) if cell) for row in (header, *rows))
    headings = header.cells[: extent(header)]
    one_longer = sum(extent(row) == len(headings) + 1 for row in rows)
    if headings[margin] and grid.separator and 2 * one_longer >= len(rows) > 0:
        headings.insert(margin, "")  # R leaves out the cell above the row names
    above = [row for row in grid.head if row.number < header.number]
    whole = [row for row in above if extent(row) == len(headings)]
    fields = [
        row
        for row in whole
        if _is_sample_field(row) or (not row.cells[0] and filled(row) == len(headings) - 1 > 2)
    ]
    titles = [row for row in above if row not in fields]
    return Header(header.number, headings, margin, fields + below, first_values, titles)


def _gct_header(grid: Grid) -> Header | None:
    if len(grid.head) < 4 or not _GCT_VERSION.fullmatch("".join(grid.head[0].cells)):
        return None
    sizes = " ".join(grid.head[1].cells).split()
    if len(sizes) not in (2, 4) or not all(size.isdecimal() and len(size) < 12 for size in sizes):
        return None
    genes, samples, gene_fields, sample_fields = map(int, [*sizes, "1", "0"][:4])
    header = _described(grid, grid.head[2], grid.head[min(3 + sample_fields, len(grid.head) - 1)].number)
    header.titles, header.n_genes = [], genes
    if len(header.headings) == 1 + gene_fields + samples:  # an edited file often keeps its old counts
        header.gene_fields, header.sample_fields = gene_fields, sample_fields
    return header
