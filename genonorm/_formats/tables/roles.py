"""Which columns of a table hold values, and what each of the others holds."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import pairwise

from ..._support.errors import TableError
from ..._support.messages import examples
from .columns import find_heading
from .grid import Dialect, Row, is_note
from .header import Header
from .numbers import NO_NUMBER, looks_numeric, to_number
from .shapes import Kind, Measure, Shape, measure_in, names_rows, outline, shape_of, sure_kind

BESIDE_GENES = (Kind.GENE_NAME, Kind.POSITION, Kind.ANNOTATION, Kind.STATISTIC, Kind.TOTAL, Kind.SUMMARY)
_BESIDE_SAMPLES = (Kind.SAMPLE_NAME, Kind.SAMPLE_FIELD, Kind.COUNTER, Kind.TOTAL)
_ALSO_CONDITIONS = ("p", "flag", "cov", "se")  # as in S1_P, WT_FLAG and A549_CoV
_REPLICATE = re.compile(r"[^\W\d_]+[\W_]?\d+")
_DEPTHS_DIFFER = 3  # times, between two samples of one study


@dataclass(frozen=True)
class Options(Dialect):
    """What the user has settled."""

    genes_in_rows: bool = True
    names_column: str | None = None
    value_columns: Sequence[str] = ()
    keep_rows: Collection[str] = ()
    strand: str = "auto"
    in_sheet: Callable[[list[str]], Collection[str]] | None = None  # the headings that a sample sheet names


@dataclass(eq=False)
class Column:
    index: int
    heading: str
    cells: list[str]  # of the opening rows, without missing values
    kind: Kind | None = None  # None for values
    shape: Shape | None = None  # what its heading suggests
    in_sheet: bool = False
    sample: str | None = None  # the heading without its measure, where a sample has several

    @property
    def name(self) -> str:
        return self.heading if self.sample is None else self.sample

    @property
    def is_parsed(self) -> bool:
        """Other measures of the samples are as many as the values, so they are parsed with them."""
        return self.kind in (None, Kind.SIGNAL, Kind.COMPANION)

    @cached_property
    def measure(self) -> Measure:
        return measure_in(self.heading)

    @cached_property
    def is_text(self) -> bool:
        """A stray word among numbers is a mistake to report, and a stray number among words is not."""
        if all(map(looks_numeric, self.cells[:: len(self.cells) // 3 + 1])) and len(set(self.cells[:6])) > 5:
            return False
        distinct = set(self.cells)
        numbers = sum(map(looks_numeric, distinct))
        return 2 * numbers < len(distinct) and (not numbers or len(distinct) >= 4)

    @property
    def is_companion(self) -> bool:
        return self.measure.kind is Kind.COMPANION and self.measure.is_sure

    @cached_property
    def numbers(self) -> list[float]:
        return [to_number(cell.replace(",", ".")) or 0 for cell in self.cells]

    @property
    def has_fractions(self) -> bool:
        """A mark before three digits may only separate the thousands."""
        pairs = zip(self.cells, self.numbers, strict=True)
        return any(number % 1 > 0 for cell, number in pairs if cell[-4:-3] not in (".", ","))

    @property
    def is_within_unit(self) -> bool:
        return all(0 <= number <= 1 for number in self.numbers)

    @cached_property
    def level(self) -> float:
        """The upper quartile of the values' sizes."""
        return sorted(map(abs, self.numbers))[3 * len(self.cells) // 4] if self.cells else 0

    def is_level_with(self, other: "Column") -> bool:
        low, high = sorted((self.level, other.level))
        return low > 1 and high < _DEPTHS_DIFFER * low

    def counts_up(self, least: int) -> bool:
        if len(self.cells) < least or not all(cell.isdecimal() and len(cell) < 9 for cell in self.cells):
            return False
        steps = [int(after) - int(before) for before, after in pairwise(self.cells)]
        return int(self.cells[0]) < 4 and sum(step == 1 for step in steps) >= 0.8 * len(steps)


def find_columns(header: Header, options: Options, source: object) -> list[Column]:
    """The columns, with a kind for each that does not hold values."""
    width, margin = len(header.headings), header.margin
    rows = [row for row in header.body if row.number >= header.first_values and not is_note(row)]
    rows = [row for row in rows if row.cells[:width] != header.headings]
    if options.genes_in_rows:
        numeric = [row for row in rows if any(map(looks_numeric, reversed(row.cells[margin + 1 :])))]
        rows = [row for row in numeric if not any(map(row_kind, row.cells[margin : margin + 2]))] or rows
    by_column = zip(*((row.cells + [""] * width)[:width] for row in rows or [Row(0, [])]), strict=True)
    columns = list(map(Column, range(width), header.with_measures(), map(filled_cells, by_column)))
    for column in [] if options.value_columns else columns[margin + 1 : margin + 1 + header.gene_fields]:
        column.kind = Kind.ANNOTATION
    columns = [c for c in columns[margin:] if c.heading or c.index == margin or c.counts_up(3)]
    if options.names_column is not None:
        named_column(options.names_column, columns, source, "{gene_column}").kind = Kind.GENE_NAME
    (_keep_chosen if options.value_columns else _guess_kinds)(columns, options, source)
    return columns


def row_kind(name: str) -> Kind | None:
    if name.startswith("__") or name == "*":  # HTSeq, samtools
        return Kind.COUNTER
    if name[-1:].isdecimal():  # as most ids do, and no total or field; this spares a slow match
        return None
    return sure_kind(name, Kind.TOTAL, Kind.COUNTER, Kind.SAMPLE_FIELD)


def _guess_kinds(columns: list[Column], options: Options, source: object) -> None:
    if options.names_column is None and not _first_holds_values(columns, source):
        columns[0].kind = Kind.GENE_NAME
    for column in columns:
        shape = shape_of(column.heading, *(BESIDE_GENES if options.genes_in_rows else _BESIDE_SAMPLES))
        column.shape = None if shape and shape.whole and column.has_fractions else shape
    if options.in_sheet:
        offered = [c for c in _open(columns) if c.heading and not (c.is_text and c.shape)]
        named = options.in_sheet([column.heading for column in offered])
        for column in offered:
            column.in_sheet = column.heading in named and not column.is_companion
    for column in _undecided(columns):
        if column.is_text:
            column.kind = column.shape.kind if column.shape and column.shape.strength == "sure" else Kind.TEXT
        elif _numbers_the_rows(column, columns):
            column.kind = Kind.ROW_NUMBER
    if options.genes_in_rows:
        _find_probabilities(_open(columns))
        _choose_measure(_open(columns))
    _apply_shapes(columns, genes_in_rows=options.genes_in_rows)
    if not _open(columns):
        raise TableError(
            f"{source} has no column of values under its header, {examples([c.heading for c in columns], 12)}.",
            "It must have one column for each sample. If some of these are samples, name them with "
            "{sample_columns}.",
        )


def _open(columns: list[Column]) -> list[Column]:
    return [column for column in columns if column.kind is None]


def _undecided(columns: list[Column]) -> list[Column]:
    return [column for column in _open(columns) if not column.in_sheet]


def named_column(name: str, columns: list[Column], source: object, option: str) -> Column:
    return columns[find_heading(name, [column.heading for column in columns], source, option, TableError)]


def _keep_chosen(columns: list[Column], options: Options, source: object) -> None:
    offered, by_heading = _open(columns), defaultdict(list)
    for column in offered:
        by_heading[column.heading].append(column)
    chosen = {
        column
        for name in options.value_columns
        for column in by_heading.get(name)
        or [column for column in offered if fnmatchcase(column.heading, name)]
        or [named_column(name, offered, source, "{sample_columns}")]
    }
    if len(chosen) == len(columns):
        chosen.remove(columns[0])
    for column in set(offered) - chosen:
        column.kind = Kind.NOT_CHOSEN


def _first_holds_values(columns: list[Column], source: object) -> bool:
    """The first column names the rows, unless it is plainly a sample and another column names them."""
    first, others = columns[0], columns[1:]
    if not first.heading or names_rows(first.heading) or not all(map(looks_numeric, first.cells)):
        return False
    fraction = next((cell for cell in first.cells if not cell.isdecimal()), None)
    if any(names_rows(column.heading) and column.is_text for column in others):
        alike = sum(outline(column.heading) == outline(first.heading) for column in others)
        may_be_sample = "0" in outline(first.heading) or not others[0].is_text
        is_like_samples = may_be_sample and 2 * alike >= len(others) - 1
        return bool(fraction or is_like_samples or len(set(first.cells)) < len(first.cells))
    if fraction:
        raise TableError(
            f"In {source}, the first column, {first.heading!r}, holds values such as {fraction!r}.",
            "Say which column names the rows with {gene_column}.",
        )
    return False


def _numbers_the_rows(column: Column, columns: list[Column]) -> bool:
    if not column.heading or (not column.heading.isdecimal() and shape_of(column.heading, Kind.ROW_NUMBER)):
        return column.counts_up(3)
    return column.counts_up(20) and not all(other.counts_up(20) for other in columns[-2:])


def _find_probabilities(columns: list[Column]) -> None:
    """Detection p-values under any heading that extends their sample's, as R's K01.1 does."""
    pairs = [(one, two) for one, two in pairwise(columns) if two.heading.startswith(one.heading)]
    if 3 * len(pairs) >= len(columns) > 3:
        for sample, beside in pairs:
            is_free = not (beside.in_sheet or beside.measure.name)
            if is_free and beside.is_within_unit and not sample.is_within_unit:
                beside.kind = Kind.COMPANION


def _all_numbered(columns: list[Column]) -> bool:
    return all(any(map(str.isdecimal, column.heading)) for column in columns)


def _signals(columns: list[Column]) -> list[Column]:
    """The columns that may be a sample's values. A measure alone, such as TPM, is one only in one sample's file."""
    signals = [c for c in columns if c.measure.kind is not Kind.COMPANION]
    named = [column for column in signals if column.measure.sample]
    unexplained = [column for column in named if not column.shape]
    if len(unexplained) < 2:
        return signals
    for column in _undecided(signals):
        if column.heading and not column.measure.sample and _all_numbered(unexplained):
            column.kind = Kind.SUMMARY
    return named


def _is_treated(column: Column, bare: dict[str, Column]) -> bool:
    """Whether WT_FLAG is another sample, and not the flags of WT."""
    other = bare.get(column.measure.sample)
    return column.measure.name in _ALSO_CONDITIONS and other is not None and column.is_level_with(other)


def _is_replicate(column: Column, samples: list[Column]) -> bool:
    """Whether Median_1 or FDR_1 is named and sized as the samples are."""
    return bool(_REPLICATE.fullmatch(column.heading)) and any(
        outline(other.heading) == outline(column.heading) and column.is_level_with(other) for other in samples
    )


def _choose_measure(columns: list[Column]) -> None:
    """Where each sample has several columns, such as a signal and its p-value, keep the best measure."""
    signals = _signals(columns)
    per_sample = Counter(column.measure.sample for column in signals)
    bare = {column.heading: column for column in signals if not column.measure.name}
    accompanied = set()
    for column in _undecided(columns):
        has_sample = column.measure.kind is Kind.COMPANION and column.measure.sample in per_sample
        if column.is_companion or (has_sample and not _is_treated(column, bare)):
            column.kind = Kind.COMPANION
            accompanied.add(column.measure.sample)
    rivals = [column for column in signals if per_sample[column.measure.sample] > 1]
    contested = rivals + [column for column in signals if column.measure.sample in accompanied]
    if not any(column.measure.name for column in contested):
        return
    best = min(contested, key=lambda column: (not column.in_sheet, column.measure.rank)).measure.name
    if best in ("forward", "reverse"):  # STAR's come with a better one, so these name the samples
        return
    beaten = {column.measure.name for column in rivals} - {""}
    # The measure stays in a name that would otherwise not tell two samples apart.
    staying = Counter(c.measure.sample for c in signals if c.in_sheet or c.measure.name == best)
    for column in signals:
        sample, measure = column.measure.sample, column.measure.name
        if measure == best:
            is_clear = best and (staying[sample] == 1 or (sample and not column.in_sheet))
            column.sample = sample if is_clear else None
        elif not column.in_sheet and (measure in beaten or per_sample[sample] > 1):
            column.kind = Kind.SIGNAL


def _apply_shapes(columns: list[Column], *, genes_in_rows: bool) -> None:
    def with_strength(strength: str) -> list[tuple[Column, Kind]]:
        offered = (column for column in _undecided(columns) if column.sample is None)
        return [(c, c.shape.kind) for c in offered if c.shape and c.shape.strength == strength]

    samples = [c for c in _open(columns) if c.in_sheet or c.sample is not None or not c.shape]
    for column, kind in with_strength("sure") + ([] if genes_in_rows else with_strength("weak")):
        if kind is not Kind.STATISTIC or not _is_replicate(column, samples):
            column.kind = kind
    beside, weak = with_strength("beside"), with_strength("weak")
    if len(samples) < 2:
        # Without samples, what stands beside test results is no sample either.
        if not samples and any(column.kind is Kind.STATISTIC for column in columns):
            for column, kind in weak:
                column.kind = kind
        return
    for column, kind in beside:
        if not _is_replicate(column, samples):
            column.kind = kind
    all_numbered = _all_numbered(samples)
    left = {after.index: before for before, after in pairwise(columns)}
    for column, kind in weak:
        has_company = len(column.heading) > 2 or any(other.kind is kind for other in columns)
        follows_its_kind = column.index in left and left[column.index].kind is kind
        if follows_its_kind or (all_numbered and has_company):
            column.kind = kind


def filled_cells(cells: Sequence[str]) -> list[str]:
    return [cell for cell in cells if cell.lower() not in NO_NUMBER and not cell.startswith("#")]
