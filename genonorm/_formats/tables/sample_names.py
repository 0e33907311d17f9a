"""Finding the sample that a cell of a sample sheet names."""

import re
from collections import defaultdict
from collections.abc import Sequence

from .file_names import accession_in, sample_in, without_ending
from .grid import Row
from .shapes import SHAPES, Kind, measure_in

_LONGEST_NAME = 1000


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
        for simplify in (str.strip, without_ending, sample_in, accession_in):
            if candidates := self._loose.get(_loosen(simplify(cell))):
                fitting = [position for position, name in candidates.items() if not _opposed(name, cell)]
                return fitting[0] if len(fitting) == 1 else None
        return None

    def are_in(self, row: Row) -> bool:
        if row.cells[0].startswith("#") and self.find(row.cells[0]) is None:
            return False
        return any(self.find(cell) is not None for cell in row.cells)


def _loosen(name: str) -> str:
    # R turns 1-a into X1.a, and a spreadsheet turns 007 into 7.
    key = re.sub(r"^x(?=[\d.])", "", re.sub(r"[\W_]", ".", name.casefold()))
    return key.lstrip("0") or key if key.isdecimal() else key


def _opposed(name: str, cell: str) -> bool:
    """CD4+ is not CD4-."""
    return any({one, other} == {"+", "-"} for one, other in zip(name, cell, strict=False))


def _without_measure(name: str) -> str:
    measure = measure_in(name)
    return sample_in(measure.sample) if measure and SHAPES[measure.rank].kind is Kind.SIGNAL else name
