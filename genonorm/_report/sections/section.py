"""One part of the report."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..findings import Findings

Fields = dict[str, Any]


@dataclass(frozen=True)
class Section:
    id: str  # its anchor, and the name of its template in templates/sections
    title: str
    read: Callable[[Findings], Fields | None]  # the template's fields, or None to leave the section out
    of_each_comparison: bool = False  # the page then shows the one that the reader has chosen
    script: str = ""  # a file in templates, included once
