"""Small pieces of English."""

import re
from collections.abc import Iterable

_SINGULAR = {"are": "is", "were": "was", "carry": "carries", "pass": "passes"}


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def agreeing(number: int, verb: str) -> str:
    """The verb of a count. One and "none" take its singular."""
    return verb if number > 1 else _SINGULAR.get(verb, f"{verb}s")


def in_a_row(names: Iterable[str], most: int = 1000) -> str:
    """As in "a, b and c", or "a, b and 3 more"."""
    *first, last = names
    if len(first) >= most:
        first, last = first[:most], f"{len(first) + 1 - most:,} more"
    return f"{', '.join(first)} and {last}" if first else last


def plain_name(column: str) -> str:
    """A column as a paper would name it, without what a run or GEO has added to its name."""
    return re.sub(r"(_fitted|_pair|:ch1)$", "", column).replace("_", " ")
