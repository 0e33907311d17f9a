"""The sample that a file's name, or a cell of a sample sheet, stands for."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from unicodedata import normalize

from ..._support.errors import InputError
from ..._support.messages import examples
from .grid import Row
from .shapes import Kind, measure_in

_EXTENSION = re.compile(
    r"\.(?:bam|sam|cram|cel|idat|gpr|txt|tsv|csv|tab|sf|out|results|fpkm_tracking|fastq|fq|counts?|htseq|xlsx|"
    r"(?:[\w-]*(?:rma|mas5|plier)[\w-]*\.)?chp)"
    r"(?:\.gz)?$|\.gz$",
    re.IGNORECASE,
)
# What aligners and counters add to a name.
_STEP = re.compile(
    r"(?:[._-]?(?:Aligned|ReadsPerGene|accepted_hits)|(?:^|[._-])(?i:sortedbycoord|totranscriptome|out|sorted|sort|"
    r"dedup|markdup|rmdup|aligned|star|hisat2?|rsem|salmon|kallisto|genes?|isoforms|htseq|featurecounts?|raw|"
    r"(?:read)?counts?|quant|abundance|txt))$"
)
_ACCESSION = re.compile(r"GSM\d+(?![^\W_])", re.IGNORECASE)
_LONGEST_NAME = 1000
_MOST_FIELDS = 300  # of a sheet on its side; more rows are a table of values


def without_ending(path: str) -> str:
    """``/data/K01.sorted.bam`` gives ``K01.sorted``. A name that is no path stays as it is."""
    bare = _EXTENSION.sub("", path)
    *folders, name = re.split(r"[/\\]", bare.rstrip("/\\"))
    return name if folders and (bare != path or len(folders) > 1 or not name.isdecimal()) else bare


def sample_in(path: str) -> str:
    """``K01_Aligned.sortedByCoord.out.bam`` and ``K01/quant.sf`` give ``K01``."""
    name = without_ending(path)
    if name == path or len(path) > _LONGEST_NAME:
        return name
    if name.startswith(("X.", ".")):  # R has turned the slashes into dots
        return _without_steps(name).rpartition(".")[2]
    folders = re.split(r"[/\\]", path)[:-1]
    return _without_steps(name) or (folders[-1] if folders else "") or name


def _without_steps(name: str) -> str:
    while (shorter := _STEP.sub("", name)) != name:
        name = shorter
    return name


def accession_in(path: str) -> str:
    found = _ACCESSION.match(without_ending(path))
    return found[0].upper() if found else ""


def require_distinct(
    samples: Iterable[str], source: object, remedy: str = "If they are all samples, give each its own name."
) -> None:
    if repeated := [sample for sample, count in Counter(samples).items() if count > 1]:
        raise InputError(f"{source} has duplicate sample names: {examples(repeated)}.", remedy)


class Names:
    """A cell names a sample exactly, or else in a spelling that fits only one.

    Each of the `aliases`, such as the files or the titles, has one entry for each sample. Samples may share a
    name, such as their patient's: `owners` has each sample's place among the distinct `names`.
    """

    def __init__(self, names: Sequence[str], aliases: Sequence[Sequence[str]] = ()) -> None:
        self.names = list(dict.fromkeys(filter(None, map(str.strip, names))))
        self._exact = {name: position for position, name in enumerate(self.names)}
        self._found: dict[str, int | None] = {"": None, **self._exact}
        self.owners = [self._found[name.strip()] for name in names]
        self._loose: dict[str, dict[int, str]] = defaultdict(dict)
        for simplify in (str.strip, without_ending, sample_in, _without_measure):
            for spellings in (list(map(str.strip, names)), *aliases):
                known = set(self._loose)
                for position, name in zip(self.owners, spellings, strict=True):
                    if (key := _loosen(simplify(name))) and key not in known and position is not None:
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

    def count_in(self, cells: Sequence[str]) -> int:
        return len(set(map(self.find, cells)) - {None})

    def run_across(self, columns: Sequence[Sequence[str]]) -> bool:
        """Whether a sheet lies on its side: a row names most of the samples, and no column names many."""
        if len(columns) < 2 or len(columns[0]) > _MOST_FIELDS:
            return False
        across, down = (max(map(self.count_in, lines)) for lines in (zip(*columns, strict=True), columns))
        return across > max(1, len(self.names) / 2) and (down < 2 or 2 * down < across)

    def are_in(self, row: Row) -> bool:
        if row.cells[0].startswith("#") and self.find(row.cells[0]) is None:
            return False
        return any(self.find(cell) is not None for cell in row.cells)


def respellings(names: Sequence[str], columns: Sequence[list[str]], *, numbers: bool) -> Iterator[list[str]]:
    """The names as a column spells them, if all its cells, or all the names, have a start or an end of their own.

    Without `numbers`, S1 is not taken for 1, which may only number a row.
    """
    for column in columns:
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
    return sample_in(measure.sample) if measure.kind is Kind.SIGNAL else name
