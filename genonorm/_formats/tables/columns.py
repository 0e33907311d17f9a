"""Sample and gene fields: from text to columns that have a useful type and can be saved in h5ad."""

import logging
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from ..._support.messages import examples, warn
from .numbers import MISSING, NO_NUMBER, looks_numeric, to_number, use_decimal_points

_log = logging.getLogger(__name__)

# As numbers, 001 and 1 would become one patient, and so would two long barcodes.
_IDENTIFIER = re.compile(r"0\d+|[+-]?\d{16,}")
_INTEGER = re.compile(r"[+-]?\d+")
_GENOTYPE = re.compile(r"(?:([a-z])/?\1)+")  # AA, Aa and aa differ only in case
_SYMBOL_HEADINGS = ("genesymbol", "symbol", "hgncsymbol", "genesym", "ilmngene", "geneassignment", "genename")


def plain_heading(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())


def symbol_column(headings: Sequence[str]) -> int | None:
    """The position of the column that best serves as gene symbols."""
    plain = [plain_heading(heading) for heading in headings]
    return next((plain.index(known) for known in _SYMBOL_HEADINGS if known in plain), None)


def storable_name(name: str, taken: Container[str]) -> str:
    """A column name that HDF5 accepts and that is not yet taken."""
    base = candidate = name.replace("/", "_").replace("\0", "\ufffd")
    number = 0
    while candidate in taken or candidate in ("", ".", "_index"):
        number += 1
        candidate = f"{base}.{number}"
    return candidate


def text_column(cells: Sequence[str]) -> pd.Categorical:
    return pd.Categorical([cell.replace("\0", "\ufffd") or None for cell in cells])


def typed_column(cells: Sequence[str]) -> Any:
    """Numbers or booleans if every cell that is filled is one, and categories otherwise."""
    cells = ["" if cell.lower() in MISSING else cell for cell in cells]
    distinct = set(cells) - {""}
    if not distinct:
        return np.full(len(cells), np.nan)
    if all(cell.lower() in ("true", "false") for cell in distinct):
        flags = pd.array([cell.lower() == "true" if cell else None for cell in cells], dtype="boolean")
        return flags if "" in cells else flags.to_numpy(dtype=bool)
    filled = {cell for cell in distinct if cell.lower() not in NO_NUMBER}
    if not filled or any(_IDENTIFIER.fullmatch(cell) or to_number(cell) is None for cell in filled):
        return text_column(cells)
    numbers = np.array([to_number(cell) for cell in cells])
    return numbers.astype(np.int64) if all(_INTEGER.fullmatch(cell) for cell in cells) else numbers


def hand_typed_column(cells: Sequence[str], place: str, *, expect_comma: bool) -> Any:
    """`typed_column` for what a person typed: decimal commas, dates, and labels that differ in case or spacing."""
    cells = [" ".join(cell.split()) for cell in cells]
    if all(cell.lower() in NO_NUMBER or looks_numeric(cell) for cell in set(cells)):
        try:
            use_decimal_points(cells, lambda *_: place, expect_comma=expect_comma)
        except ValueError as error:  # the column may never be used, so it need not stop the work
            warn(f"{error} Until then, the column is kept as text.")
        return typed_column(cells)
    filled = [cell for cell in cells if cell.lower() not in NO_NUMBER]
    words = [cell for cell in filled if not looks_numeric(cell)]
    if 3 * len(words) <= len(filled) and len(set(filled) - set(words)) > 2:
        warn(f"{place} holds {examples(dict.fromkeys(words))} among numbers, so all of it is kept as text.")
    standard = _iso_dates(set(filled)) or _commonest_spellings(cells, place)
    return typed_column([standard.get(cell, cell) for cell in cells])


def _commonest_spellings(cells: Sequence[str], place: str) -> dict[str, str]:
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
            _log.info("%s: %s read as %r.", place, examples(labels[1:]), labels[0])
            commonest.update(dict.fromkeys(labels, labels[0]))
    return commonest


def _iso_dates(cells: set[str]) -> dict[str, str]:
    """Each cell as YYYY-MM-DD, if all are dates and can be read in only one way; otherwise nothing."""

    def read(cell: str, order: str) -> str | None:
        for layout in ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", order):
            with suppress(ValueError):
                return datetime.strptime(re.sub(r"[-/., ]+", " ", cell), layout).date().isoformat()
        return None

    readings = []
    for order in ("%d %m %Y", "%m %d %Y"):
        dates = dict(takewhile(lambda pair: pair[1], ((cell, read(cell, order) or "") for cell in cells)))
        if len(dates) == len(cells):
            readings.append(dates)
    return readings[0] if readings and readings[0] == readings[-1] else {}
