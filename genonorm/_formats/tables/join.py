"""Matching the rows of a sample sheet to the samples."""

import re
from collections import Counter
from dataclasses import dataclass

from ..._support.errors import DataWarning, Explained, SheetError
from ..._support.messages import examples
from .columns import find_heading, plain_heading
from .grid import Row
from .row_names import are_row_numbers
from .sample_names import Names
from .shapes import Kind, shape_of
from .sheet import NoNamesError, Sheet, no_names

_NEARLY = 0.75
_RELATIVE = re.compile(
    r"match|pair|partner|control|reference|baseline|mother|father|parent|sibling|twin|replicateof"
)
# A sample may have a row for each of its files or lanes, as in SDRF, nf-core's sheets and SRA's run tables.
_ABOUT_A_FILE = re.compile(
    r".*(file(name|path)?s?|fastq.*|fq|bam|path|url|md5(sum)?)\d?|(r|read)[12]|unit(name)?|readgroup|"
    r"(sra|seq|sequencing)?(lane|run|flowcell)(id|no|number|accession)?|srr|sra|bases|bytes|spots|avgspotlen"
)
_IN_SDRF = re.compile(r"comment.*|.*ref|(scan|assay|normalization)name")


@dataclass
class Key:
    """A column of the sheet, and the sample that each of its cells names."""

    position: int
    heading: str
    cells: list[str]
    samples: list[int | None]
    count: int  # of the samples named
    loose: list[tuple[str, str]]  # the cells that are not exact, each with its sample

    @property
    def label(self) -> str:
        return repr(self.heading) if self.heading else "without a heading"

    @property
    def has_names_heading(self) -> bool:
        return shape_of(self.heading, Kind.SAMPLE_NAME) is not None

    @property
    def numbers_rows(self) -> bool:
        return are_row_numbers(self.cells, in_order=bool(self.heading))

    def disagrees(self, other: "Key") -> bool:
        pairs = zip(self.samples, other.samples, strict=True)
        return any(None not in pair and pair[0] != pair[1] for pair in pairs)

    def yields_to(self, other: "Key") -> bool:
        """Whether, of two columns that disagree, it is plain that the other names the rows."""
        if other.count < _NEARLY * self.count:
            return False
        if self.loose and not other.loose:
            return True
        if other.loose and not self.loose:
            return self.numbers_rows and not self.heading and not other.numbers_rows
        if self.numbers_rows and not other.numbers_rows:
            is_index = shape_of(self.heading, Kind.ROW_NUMBER) is not None
            if self.loose or is_index or (other.has_names_heading and not self.has_names_heading):
                return True
        names_relatives = other.has_names_heading and bool(_RELATIVE.search(plain_heading(self.heading)))
        return names_relatives or self.count < _NEARLY * other.count


def find_key(sheet: Sheet, names: Names, on: str | None) -> Key:
    named = Counter(heading for heading in sheet.headings if heading)
    if not sheet.is_sdrf and (repeated := [heading for heading, count in named.items() if count > 1]):
        raise SheetError(f"In {sheet.name}, several columns are named {examples(repeated)}.", "Rename them.")
    if on is not None:
        return _given_key(sheet, names, on)
    keys = [_key(sheet, position, names) for position in range(len(sheet.headings))]
    most = max((key.count for key in keys), default=0)
    if not most:
        raise no_names(sheet.name, sheet.rows, names)
    # A batch or an age may hold a few numeric names by chance, each many times.
    once_each = [key for key in keys if key.count >= _NEARLY * (len(key.samples) - key.samples.count(None))]
    keys = [key for key in keys if key.count == most or (2 * key.count >= most and key in once_each)]
    keys = [key for key in keys if not any(key.disagrees(o) and key.yields_to(o) for o in keys)] or keys
    best = max(keys, key=lambda key: (key.count, not key.loose, key.has_names_heading, bool(key.heading)))
    rivals = [key.heading or "index" for key in keys if key is best or key.disagrees(best)]
    if len(rivals) > 1:
        raise SheetError(
            f"In {sheet.name}, the columns {examples(rivals)} all hold sample names, in different orders.",
            "Say which one names each row, as in {on:{column}}.",
            column=best.heading or "index",
        )
    return best


def _key(sheet: Sheet, position: int, names: Names) -> Key:
    cells = [row.cells[position] for row in sheet.rows]
    samples = [names.find(cell) for cell in cells]
    pairs = zip(cells, samples, strict=True)
    loose = [(cell, names.names[at]) for cell, at in pairs if at is not None and not names.is_exact(cell)]
    return Key(position, sheet.headings[position], cells, samples, len(set(samples) - {None}), loose)


def _given_key(sheet: Sheet, names: Names, on: str) -> Key:
    position = find_heading(on, sheet.headings)
    if position is None:
        raise SheetError(
            f"{sheet.name} has no column {on!r}. Its columns are "
            f"{examples([heading or 'index' for heading in sheet.headings], 30)}.",
            "Correct {on}.",
        )
    key = _key(sheet, position, names)
    if not key.count:
        raise NoNamesError(
            f"The column {on!r} of {sheet.name} holds {examples(key.cells, 3)}, and so does not name the "
            f"samples, which are {examples(names.names, 3)}.",
            "Correct {on}.",
            rows=sheet.rows,
        )
    return key


def how_joined(sheet: Sheet, key: Key, *, chosen: bool) -> Explained:
    cause = f"The rows of {sheet.name} are matched to the samples by its column {key.label}"
    if key.loose:
        cause += ", where the names are not exact: {!r} is taken for {!r}".format(*key.loose[0])
    is_doubtful = key.loose and key.numbers_rows and not chosen and "sample" not in key.heading.casefold()
    if is_doubtful:
        return DataWarning(
            f"{cause}. That column may only number the rows.", "Confirm or change it with {on}."
        )
    return Explained(f"{cause}.", "" if chosen else "Choose another with {on}.")


def rows_by_sample(sheet: Sheet, key: Key, names: Names) -> tuple[list[Row | None], list[Explained]]:
    rows: list[Row | None] = [None] * len(names.names)
    strangers = []
    for row, cell, sample in zip(sheet.rows, key.cells, key.samples, strict=True):
        if sample is None:
            strangers.append(cell or f"line {row.number}")
        else:
            earlier = rows[sample]
            rows[sample] = row if earlier is None else _merged(earlier, row, key, sheet)
    absent = [name for name, row in zip(names.names, rows, strict=True) if row is None]
    if absent and strangers and not (sheet.is_from_repository and 2 * len(absent) < len(rows)):
        raise SheetError(
            f"There is no row for {examples(absent)} in {sheet.name}, and its rows {examples(strangers)} match "
            f"no sample in the column {key.label}.",
            "Correct the names, delete the rows that do not belong, or choose another column with {on}.",
        )
    if absent:
        return rows, [
            DataWarning(
                f"There is no row for {examples(absent)} in {sheet.name}, so their fields are missing."
            )
        ]
    if strangers:
        return rows, [
            Explained(f"In {sheet.name}, the rows {examples(strangers)} match no sample and are left out.")
        ]
    return rows, []


def _merged(earlier: Row, row: Row, key: Key, sheet: Sheet) -> Row:
    cells = list(earlier.cells)
    for position, (heading, cell) in enumerate(zip(sheet.headings, row.cells, strict=True)):
        if cell == cells[position]:
            continue
        plain = plain_heading(heading)
        if not _ABOUT_A_FILE.fullmatch(plain) and not (sheet.is_sdrf and _IN_SDRF.fullmatch(plain)):
            raise SheetError(
                f"In {sheet.name}, the duplicate sample name {row.cells[key.position]!r} is on lines "
                f"{earlier.number} and {row.number}, with different values under {heading!r}.",
                "Keep one.",
            )
        cells[position] = "; ".join(dict.fromkeys([*cells[position].split("; "), cell]))
    return Row(earlier.number, cells)
