"""Matching the rows of a sample sheet to the samples."""

import re
from collections import Counter
from dataclasses import replace

from ..._support.errors import SheetError
from ..._support.messages import examples, note, warn
from .columns import find_heading, plain_heading
from .numbers import are_row_numbers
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


class Key:
    """A column of the sheet, and the sample that each of its cells names."""

    def __init__(self, sheet: Sheet, position: int, names: Names) -> None:
        self.sheet, self.position, self.names = sheet, position, names
        self.heading, self.cells = sheet.headings[position], sheet.columns[position]
        self.samples, self.count = list(map(names.find, self.cells)), names.count_in(self.cells)
        pairs = zip(self.cells, self.samples, strict=True)
        # The cells that are not exact, each with its sample.
        self.loose = [
            (cell, names.names[at]) for cell, at in pairs if at is not None and not names.is_exact(cell)
        ]
        self.has_names_heading = shape_of(self.heading, Kind.SAMPLE_NAME) is not None
        self.numbers_rows = are_row_numbers(self.cells, in_order=bool(self.heading))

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
    if sheet.by_position:
        return _by_position(sheet, names, on)
    named = Counter(heading for heading in sheet.headings if heading)
    if not sheet.is_sdrf and (repeated := [heading for heading, count in named.items() if count > 1]):
        raise SheetError(f"In {sheet.name}, several columns are named {examples(repeated)}.", "Rename them.")
    if on is not None:
        key = Key(sheet, find_heading(on, sheet.headings, sheet.name, "{on}", SheetError), names)
        if not key.count:
            raise NoNamesError(
                f"The column {on!r} of {sheet.name} holds {examples(key.cells, 3)}, and so does not name the "
                f"samples, which are {examples(names.names, 3)}.",
                "Correct {on}.",
                columns=sheet.columns,
            )
        return key
    keys = [Key(sheet, position, names) for position in range(len(sheet.headings))]
    most = max((key.count for key in keys), default=0)
    if not most:
        raise no_names(sheet.name, sheet.columns, names)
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


def rows_by_sample(key: Key, *, chosen: bool) -> list[int]:
    """Each sample's row, or -1. A sample's later rows are merged into its first."""
    sheet, names, strangers = key.sheet, key.names, []
    rows: dict[int | None, int] = {}
    for row, sample in enumerate(key.samples):
        if sample is None:
            strangers.append(key.cells[row] or f"line {sheet.lines[row]}")
        elif rows.setdefault(sample, row) != row:
            _merge_rows(sheet, rows[sample], row, key)
    label = repr(key.heading) if key.heading else "without a heading"
    absent = [name for sample, name in enumerate(names.names) if sample not in rows]
    # A repository's names are not misspelt, and it may well describe other samples than the table has.
    is_from_repository = sheet.is_sdrf or not {"geo_accession", "PATIENT_ID"}.isdisjoint(sheet.headings)
    if absent and strangers and not (is_from_repository and len(absent) < len(rows)):
        raise SheetError(
            f"There is no row for {examples(absent)} in {sheet.name}, and its rows {examples(strangers)} match "
            f"no sample in the column {label}.",
            "Correct the names, delete the rows that do not belong, or choose another column with {on}.",
        )
    cause = f"The rows of {sheet.name} are matched to the samples by its column {label}"
    if key.loose:
        cause += ", where the names are not exact: {!r} is taken for {!r}".format(*key.loose[0])
    if key.loose and key.numbers_rows and not chosen and "sample" not in key.heading.casefold():
        warn(f"{cause}. That column may only number the rows.", "Confirm or change it with {on}.")
    elif not sheet.by_position:
        note(f"{cause}.", "" if chosen else "Choose another with {on}.")
    if absent:
        warn(f"There is no row for {examples(absent)} in {sheet.name}, so their fields are missing.")
    elif strangers:
        note(f"In {sheet.name}, the rows {examples(strangers)} match no sample and are left out.")
    return [rows.get(owner, -1) for owner in names.owners]


def _by_position(sheet: Sheet, names: Names, on: str | None) -> Key:
    """The key is a new first column, of the samples in their order."""
    cause = f"{sheet.name} is a CLS file, which labels the samples by their position"
    if len(labels := sheet.columns[0]) != len(names.names) or on is not None:
        raise SheetError(
            f"{cause}. It has {len(labels):,} labels, and there are {len(names.names):,} samples.",
            "Use it with the table that it was made for and without {on}, or give a sheet with names.",
        )
    note(f"{cause}: {names.names[0]!r} is {labels[0]!r}.", "To match by name, give a sheet with names.")
    return Key(
        replace(sheet, headings=["", *sheet.headings], columns=[names.names, *sheet.columns]), 0, names
    )


def _merge_rows(sheet: Sheet, earlier: int, row: int, key: Key) -> None:
    for heading, cells in zip(sheet.headings, sheet.columns, strict=True):
        if cells[row] == cells[earlier]:
            continue
        plain = plain_heading(heading)
        if not _ABOUT_A_FILE.fullmatch(plain) and not (sheet.is_sdrf and _IN_SDRF.fullmatch(plain)):
            raise SheetError(
                f"In {sheet.name}, the duplicate sample name {key.cells[row]!r} is on lines "
                f"{sheet.lines[earlier]} and {sheet.lines[row]}, with different values under {heading!r}.",
                "Keep one.",
            )
        cells[earlier] = "; ".join(dict.fromkeys([*cells[earlier].split("; "), cells[row]]))
