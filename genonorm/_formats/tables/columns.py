"""Sample and gene fields: from text to columns that have a useful type and can be saved in h5ad."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from ..._support.errors import TableError
from ..._support.levels import fold_case
from ..._support.messages import examples, note, warn
from .grid import cell_text
from .numbers import MISSING, NO_NUMBER, looks_numeric, to_number, use_decimal_points

# As numbers, 001 and 1 would become one patient, and so would two long barcodes.
_IDENTIFIER = re.compile(r"0\d+|[+-]?\d{16,}")
_INTEGER = re.compile(r"[+-]?\d+")
# Under such a heading 1.10 is not 1.1. Under a measure's it is.
_CODES = re.compile(
    r"(.*[\W_])?(id|code|batch|patient|subject|donor|sample|pair|family|plate|slide|chip|run|lane|tube|mouse|animal|"
    r"individual|participant|litter|cage|group|replicate|barcode)s?([\W_]*(id|code|no|nr|number))?",
    re.IGNORECASE,
)
_MEASURES = re.compile(
    r"(?<![a-z])(age|weight|height|bmi|time|dose|size|score|rin|level|conc|ratio|percent|day|week|month|year|hour|"
    r"survival|os|pfs|dfs|kg|mg|ml|cm|mm)s?(?![a-z])",
    re.IGNORECASE,
)
_CHANGED_AS_NUMBER = re.compile(r"\d+\.\d*[1-9]0+|\d+[eE]\d+")
_NOT_RECORDED = {"[not available]", "[not applicable]", "[not evaluated]", "[unknown]", "'--"}  # TCGA
_NUMBER_TYPES = ("integer", "floating", "mixed-integer-float")
_GENOTYPE = re.compile(r"(?:([a-z])/?\1)+")  # AA, Aa and aa differ only in case
_BESIDE_NULL = re.compile(r"wt|wild.?type|het(ero(zygo\w+)?)?|non.?null|\+/[+-]", re.IGNORECASE)


def plain_heading(heading: str) -> str:
    return re.sub(r"[\W_]", "", fold_case(heading))


def find_heading(
    name: str, headings: Sequence[str], source: object, option: str, error: type[Exception]
) -> int:
    """A column by its name as typed, or in another case or punctuation. An unnamed one is the "index"."""
    for wanted in (name, "" if name == "index" else None):
        if wanted in headings:
            return headings.index(wanted)
    alike = [at for at, heading in enumerate(headings) if plain_heading(heading) == plain_heading(str(name))]
    if len(alike) != 1:
        listed = examples([heading or "index" for heading in headings], 30)
        raise error(f"{source} has no column {name!r}. Its columns are {listed}.", f"Correct {option}.")
    return alike[0]


def storable_name(name: str, taken: Container[str]) -> str:
    """A column name that HDF5 accepts and that is not yet taken."""
    base = candidate = name.replace("/", "_").replace("\0", "\ufffd")
    number = 0
    while candidate in taken or candidate in ("", ".", "_index", "__categories"):
        number += 1
        candidate = f"{base}.{number}"
    return candidate


def text_column(cells: Sequence[str]) -> pd.Categorical:
    return pd.Categorical([cell.replace("\0", "\ufffd") or None for cell in cells])


def typed_column(cells: Sequence[str], heading: str = "") -> Any:
    """Numbers or booleans if every cell that is filled is one, and categories otherwise.

    Under a `heading` such as "patient", codes that would change as numbers stay text.
    """
    missing = MISSING - {"null"} if _is_null_an_allele(cells) else MISSING
    cells = ["" if cell.lower() in missing else cell for cell in cells]
    distinct = set(cells) - {""}
    if not distinct:
        return np.full(len(cells), np.nan)
    if all(cell.lower() in ("true", "false") for cell in distinct):
        flags = pd.array([cell.lower() == "true" if cell else None for cell in cells], dtype="boolean")
        return flags if "" in cells else flags.to_numpy(dtype=bool)
    filled = {cell for cell in distinct if cell.lower() not in NO_NUMBER}
    are_codes = _CODES.fullmatch(heading) and not _MEASURES.search(heading)
    if not filled or any(_IDENTIFIER.fullmatch(cell) or to_number(cell) is None for cell in filled):
        return text_column(cells)
    if are_codes and any(map(_CHANGED_AS_NUMBER.fullmatch, filled)):
        return text_column(cells)
    numbers = np.array([to_number(cell) for cell in cells])
    return numbers.astype(np.int64) if all(_INTEGER.fullmatch(cell) for cell in cells) else numbers


def _is_null_an_allele(cells: Sequence[str]) -> bool:
    """A database writes NULL, in capitals, for a missing value."""
    return "NULL" not in cells and any(map(_BESIDE_NULL.fullmatch, set(cells)))


def hand_typed_column(cells: Sequence[str], heading: str, place: str, *, expect_comma: bool) -> Any:
    """`typed_column` for what a person typed: decimal commas, dates, and labels that differ in case or spacing."""
    cells = ["" if cell.lower() in _NOT_RECORDED else " ".join(cell.split()) for cell in cells]
    numbers = _as_numbers(cells, place, expect_comma=expect_comma)
    if numbers is None:
        if "null" in map(str.lower, cells):
            meaning = "a genotype" if _is_null_an_allele(cells) else "missing"
            note(f"{place}: 'null' is read as {meaning}.", "If it is not, write it otherwise.")
        return typed_column(_iso_dates(cells) or _commonest_spellings(cells, place))
    if not _MEASURES.search(heading) and (twins := _equal_as_numbers(numbers)):
        cause = f"{place} holds {examples(twins)}, so it is taken for codes and kept as text."
        note(cause, "If they are one number, write them alike.")
        return text_column(["" if cell.lower() in NO_NUMBER else cell for cell in numbers])
    return typed_column(numbers, heading)


def _as_numbers(cells: Sequence[str], place: str, *, expect_comma: bool) -> list[str] | None:
    """The cells with decimal points, if all are numbers. A column may never be used, so a doubt only warns."""
    filled = [cell for cell in cells if cell.lower() not in NO_NUMBER]
    if words := [cell for cell in filled if not looks_numeric(cell)]:
        if 3 * len(words) <= len(filled) and len(set(filled) - set(words)) > 2:
            warn(f"{place} holds {examples(dict.fromkeys(words))} among numbers, so it is kept as text.")
        return None
    numbers = list(cells)
    try:
        use_decimal_points(numbers, lambda *_: place, expect_comma=expect_comma)
    except TableError as error:
        warn(f"{error.cause} The column is kept as text.", "Write any numbers with decimal points.")
    return numbers


def _equal_as_numbers(cells: Sequence[str]) -> list[str]:
    """Two codes such as 1.1 and 1.10, or 1e1 and 10."""
    spellings = defaultdict(list)
    for cell in dict.fromkeys(cells):
        spellings[to_number(cell)].append(cell)
    twins = (same for number, same in spellings.items() if number is not None and len(same) > 1)
    return next((same for same in twins if any(map(_CHANGED_AS_NUMBER.fullmatch, same))), [])


def frame_column(column: pd.Series, place: str) -> Any:
    """A column of a sample sheet that is a DataFrame. Its labels are tidied as a file's are."""
    if (values := _not_as_text(column)) is not None:
        return values
    cells = [" ".join(cell.split()) for cell in texts(column)]
    if _as_numbers(cells, place, expect_comma=False) and any(map(looks_numeric, cells)):
        note(f"{place} holds numbers as text, and stays text. To use them as numbers, convert it first.")
    return text_column(_commonest_spellings(cells, place))


def storable_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """The same table, with each name and type that h5ad cannot store changed to the nearest that it can."""
    columns: dict[str, Any] = {}
    for heading, column in frame.items():
        if (values := _not_as_text(column)) is None:
            is_text = all(isinstance(cell, str) and "\0" not in cell for cell in column)
            values = column.array if is_text else text_column(texts(column))
        taken = {*columns, *frame.columns} if "/" in str(heading) else columns
        columns[storable_name(str(heading), taken)] = values
    name = frame.index.name
    is_free = isinstance(name, str) and storable_name(name, columns) == name
    return pd.DataFrame(columns, index=frame.index.rename(name if is_free else None))


def texts(column: pd.Series) -> list[str]:
    return [cell_text(cell) for cell in column.astype(object).where(column.notna(), None)]


def _not_as_text(column: pd.Series) -> Any:
    """Categories, booleans or numbers in a type that h5ad can store, and None for anything else."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        categories = column.cat.categories
        is_plain = isinstance(categories.dtype, np.dtype) and categories.dtype.kind in "iuf"
        if is_plain or categories.inferred_type in ("string", "boolean"):
            return column.array
        names = [cell_text(category) for category in categories]
        return column.array.rename_categories(names) if len(set(names)) == len(names) > 0 else None
    if pd.api.types.infer_dtype(column) == "boolean":
        return column.astype("boolean").array if column.dtype != bool else column.to_numpy()
    if column.dtype.kind in "iuf" or pd.api.types.infer_dtype(column) in _NUMBER_TYPES:
        numbers = pd.to_numeric(column)
        if isinstance(numbers.dtype, np.dtype):
            return numbers.to_numpy() if numbers.dtype.kind in "iuf" else None
        is_whole = numbers.dtype.kind in "iu"
        return numbers.astype("Int64").array if is_whole else numbers.to_numpy(float, na_value=np.nan)
    return None


def _commonest_spellings(cells: Sequence[str], place: str) -> list[str]:
    spellings = defaultdict(list)
    counts = Counter(cell for cell in cells if cell.lower() not in MISSING)
    styles = Counter((label.isupper(), label.islower()) for label in counts.elements())

    def merit(label: str) -> tuple[int, bool, int]:
        """In a tie, the spelling that looks most like the other labels wins."""
        return counts[label], not label.endswith("."), styles[label.isupper(), label.islower()]

    for label in sorted(counts, key=merit, reverse=True):
        spellings[unicodedata.normalize("NFKC", label).casefold().rstrip(".") or label].append(label)
    commonest = {}
    for folded, labels in spellings.items():
        if len(labels) > 1 and not _GENOTYPE.fullmatch(folded):
            note(f"{place}: {examples(labels[1:])} read as {labels[0]!r}.")
            commonest.update(dict.fromkeys(labels, labels[0]))
    return [commonest.get(cell, cell) for cell in cells]


def _iso_dates(cells: Sequence[str]) -> list[str]:
    """Each cell as YYYY-MM-DD, if all are dates and can be read in only one way; otherwise nothing."""

    def read(cell: str, order: str) -> str:
        for layout in ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", order):
            with suppress(ValueError):
                return datetime.strptime(re.sub(r"[-/., ]+", " ", cell), layout).date().isoformat()
        raise ValueError(f"{cell!r} is not a date")

    readings, filled = [], {cell for cell in cells if cell.lower() not in NO_NUMBER}
    for order in ("%d %m %Y", "%m %d %Y"):
        with suppress(ValueError):
            readings.append({cell: read(cell, order) for cell in filled})
    return [readings[0].get(cell, cell) for cell in cells] if readings and readings[0] == readings[-1] else []
