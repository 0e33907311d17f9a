"""Which column names a table's rows, and names that a spreadsheet has spoilt."""

import re
from collections.abc import Mapping, Sequence

from ..._support.messages import examples, warn
from ..symbols import symbol_columns
from .numbers import NO_NUMBER, looks_numeric
from .roles import Column
from .shapes import Kind, names_rows, shape_of

_MONTH = r"(?:jan|feb|f[eé]v|m[aä]r|mrz|mrt|a[pvb]r|ma[iy]|ju[nl]|au?g|se[pt]|o[ckut]t|nov|d[eéi][cz])[a-zé]{0,6}\.?"
_YEAR, _TIME = r"(?:[-./, ]+(?:\d\d){1,2})?", r"(?:[ T]\d?\d:\d\d.*)?"
_DATE = re.compile(
    rf"(?i:\d\d?[-./ ]+{_MONTH}{_YEAR}){_TIME}"
    # In worms sep-1 is a gene, and Oct-4 and Dec-1 are written so on purpose.
    rf"|(?i:(?:feb|mar|mrz|apr|sep|oct|okt|nov|de[cz])(?:t|ch|tember|ember|ober)?\.?[-/ ]+\d\d{_YEAR})"
    rf"|(?:Mar|March|Sep|Sept|September|MAR|SEP)\.?[-/ ]+\d{_YEAR}"
    rf"|(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?/\d\d?/\d\d|\d\d?[-/.]\d\d?[-/.]\d{{4}}|[0-3]\d[-.][01]\d[-.]\d\d){_TIME}"
    r"|\d\d?月\d\d?日"
)
_NO_CODE = re.compile(r"[ :]|^chr|^.?$")  # a description, a place in the genome or a strand
_SERIAL_DAY = re.compile(r"(?:3[5-9]|4\d|5[0-4])\d{3}(?:\.0+)?")  # Excel's days, from 1995 to 2050


def warn_of_dates(names: Sequence[str], source: object) -> None:
    among_symbols = 2 * sum(name[:1].isalpha() for name in names) > len(names)
    if dates := [n for n in names if _DATE.fullmatch(n) or (among_symbols and _SERIAL_DAY.fullmatch(n))]:
        warn(
            f"In {source}, the gene names {examples(dates)} look like dates.",
            "A spreadsheet does this to names such as SEPT2 and MARCH1; restore them from the original file.",
        )


def are_row_numbers(cells: Sequence[str], *, in_order: bool = False) -> bool:
    """R and pandas write these unless told not to. They stay when rows are sorted or left out."""
    cells = [cell for cell in cells if cell]
    if not cells or not all(cell.isdecimal() and len(cell) < 9 for cell in cells):
        return False
    if in_order:
        return any(cells == [str(start + index) for index in range(len(cells))] for start in (0, 1))
    return len(set(cells)) == len(cells) and max(map(int, cells)) <= 5 * len(cells)


def names_column(cells: Mapping[Column, list[str]], *, genes_in_rows: bool) -> Column:
    """Of the columns that are not values: the first, unless it is unfit and another is fit."""
    first, *others = cells
    is_index = genes_in_rows and shape_of(first.heading, Kind.ROW_NUMBER) is not None
    # A bare "id" from 1 may be real, and does no harm beside symbols.
    is_bare = first.heading.casefold() == "id" and not symbol_columns([column.heading for column in others])
    may_number = not names_rows(first.heading) or (genes_in_rows and is_bare)
    numbers_rows = may_number and are_row_numbers(cells[first], in_order=not is_index)
    if not numbers_rows and _may_name(first, cells[first]):
        return first
    full = [column for column in others if 4 * cells[column].count("") <= len(cells[column])]
    if headed := [column for column in full if names_rows(column.heading) and _variety(cells[column]) > 0.5]:
        follows = numbers_rows and headed[0] is others[0]
        return headed[0] if follows else next((column for column in headed if column.is_text), headed[0])
    unexplained = (column for column in full if genes_in_rows and column.kind in (Kind.TEXT, Kind.NOT_CHOSEN))
    return next((c for c in unexplained if _variety(cells[c]) > 0.9 and _holds_codes(c)), first)


def _variety(cells: Sequence[str]) -> float:
    return len({cell for cell in cells if cell.lower() not in NO_NUMBER}) / max(1, len(cells))


def _holds_codes(column: Column) -> bool:
    return not any(_NO_CODE.search(cell) or looks_numeric(cell) for cell in column.cells[:5])


def _may_name(column: Column, cells: Sequence[str]) -> bool:
    if column.kind not in (Kind.GENE_NAME, Kind.NOT_CHOSEN, Kind.TEXT):
        return False
    if names_rows(column.heading):
        return bool(column.cells)
    describes = shape_of(
        column.heading, Kind.POSITION, Kind.ANNOTATION, Kind.STATISTIC, Kind.TOTAL, Kind.SUMMARY
    )
    is_id = column.heading.casefold().endswith("id")
    return _variety(cells) > 0.5 and (describes is None or is_id or _holds_codes(column))
