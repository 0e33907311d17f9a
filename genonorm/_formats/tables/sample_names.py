"""Finding the sample that a cell of a sample sheet names."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import zip_longest
from unicodedata import normalize

from .file_names import accession_in, sample_in, without_ending
from .grid import Row
from .shapes import Kind, measure_in

_LONGEST_NAME = 1000
_MOST_FIELDS = 300  # of a sheet on its side; more rows are a table of values


class Names:
    """A cell names a sample exactly, or else in a spelling that fits only one.

    Each of the `aliases`, such as the files or the titles, has one entry for each sample.
    """

    def __init__(self, names: Sequence[str], aliases: Sequence[Sequence[str]] = ()) -> None:
        self.names = [name.strip() for name in names]
        self._exact = {name: position for position, name in enumerate(self.names)}
        self._found: dict[str, int | None] = {"": None, **self._exact}
        self._loose: dict[str, dict[int, str]] = defaultdict(dict)
        for simplify in (str.strip, without_ending, sample_in, _without_measure):
            for spellings in (self.names, *aliases):
                known = set(self._loose)
                for position, name in enumerate(spellings):
                    if (key := _loosen(simplify(name))) and key not in known:
                        self._loose[key][position] = name

    def is_exact(self, cell: str) -> bool:
        return cell in self._exact

    def find(self, cell: str) -> int | None:
        if cell not in self._found:
            self._found[cell] = self._find_loosely(cell) if len(cell) < _LONGEST_NAME else None
        return self._found[cell]

    def _find_loosely(self, cell: str) -> int | None:
        for simplify in (str.strip, without_ending, sample_in, accession_in, _without_measure):
            if candidates := self._loose.get(_loosen(simplify(cell))):
                fitting = [position for position, name in candidates.items() if not _opposed(name, cell)]
                return fitting[0] if len(fitting) == 1 else None
        return None

    def run_across(self, rows: Sequence[Sequence[str]]) -> bool:
        """Whether a sheet lies on its side: a row names most of the samples, and no column names many."""
        if len(rows) > _MOST_FIELDS or max(map(len, rows), default=0) < 2:
            return False
        across, down = (
            max(len(set(map(self.find, line)) - {None}) for line in lines)
            for lines in (rows, zip_longest(*rows, fillvalue=""))
        )
        return across > max(1, len(self.names) / 2) and (down < 2 or 2 * down < across)

    def are_in(self, row: Row) -> bool:
        if row.cells[0].startswith("#") and self.find(row.cells[0]) is None:
            return False
        return any(self.find(cell) is not None for cell in row.cells)


def respellings(names: Sequence[str], rows: Sequence[Row], *, numbers: bool) -> Iterator[list[str]]:
    """The names as a column spells them, if all its cells, or all the names, have a start or an end of their own.

    Without `numbers`, S1 is not taken for 1, which may only number a row.
    """
    for column in zip_longest(*(row.cells for row in rows), fillvalue=""):
        cells = set(column) - {""}
        needed = max(2, min(len(names), len(cells) - 1))  # one is the heading
        for (start, end), count in _affixes(cells, set(names), numbers).items():
            if count >= needed:
                yield [start + name + end for name in names]
        for (start, end), count in _affixes(names, cells, numbers).items():
            if count >= needed and all(name.startswith(start) and name.endswith(end) for name in names):
                yield [name.removeprefix(start).removesuffix(end) for name in names]
        if starts := _starts(names, [cell for cell in column if numbers or not cell.isdecimal()]):
            yield starts


def _starts(names: Sequence[str], cells: Sequence[str]) -> list[str] | None:
    """The cell that begins each name, as MCL1.DG does MCL1-DG_ACTTGA_L002, if they pair off in only one way."""
    by_key = {_loosen(cell): cell for cell in cells if cell}
    starts = []
    for name in names:
        words = _loosen(name).split(".")
        keys = (".".join(words[:count]) for count in range(1, len(words) + 1))
        if len(fitting := [by_key[key] for key in keys if key in by_key]) > 1:
            return None
        starts.append("".join(fitting))
    found = list(filter(None, starts))
    return starts if len(set(found)) == len(found) > 1 else None


def _affixes(longer: Collection[str], stems: Collection[str], numbers: bool) -> Counter[tuple[str, str]]:
    found: Counter[tuple[str, str]] = Counter()
    for text in longer:
        for cut in range(1, min(len(text), _LONGEST_NAME)):
            before, after = text[:cut], text[cut:]
            for stem, affix in ((before, ("", after)), (after, (before, ""))):
                if stem in stems and not text[cut - 1 : cut + 1].isdecimal():
                    found[affix] += numbers or len(stem) > 3 or not stem.isdecimal()
    return found


def _loosen(name: str) -> str:
    # R turns 1-a into X1.a, and a spreadsheet turns 007 into 7.
    key = re.sub(r"^x(?=[\d.])", "", re.sub(r"[\W_]", ".", normalize("NFC", name).casefold()))
    return key.lstrip("0") or key if key.isdecimal() else key


def _opposed(name: str, cell: str) -> bool:
    """CD4+ is not CD4-."""
    return any({one, other} == {"+", "-"} for one, other in zip(name, cell, strict=False))


def _without_measure(name: str) -> str:
    measure = measure_in(name)
    return sample_in(measure.sample) if measure.shape and measure.shape.kind is Kind.SIGNAL else name
