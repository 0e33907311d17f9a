"""Small pieces of English."""

import re
from collections.abc import Iterable, Sized


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def was(items: Sized) -> str:
    return "was" if len(items) == 1 else "were"


def in_a_row(names: Iterable[str], most: int = 1000) -> str:
    """As in "a, b and c", or "a, b and 3 more"."""
    *first, last = names
    if len(first) >= most:
        first, last = first[:most], f"{len(first) + 1 - most:,} more"
    return f"{', '.join(first)} and {last}" if first else last


def plain_name(column: str) -> str:
    """A column as a paper would name it, without what a run or GEO has added to its name."""
    return re.sub(r"(_fitted|_pair|:ch1)$", "", column).replace("_", " ")
