"""An answer as text for a terminal, and HTML from the templates, in which every user's text stays text."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jinja2
import pandas as pd

from .words import counted

Fields = dict[str, Any]  # of a template

_LONGEST_PATHWAY = 45
_wrapped = partial(textwrap.wrap, width=100, break_long_words=False, break_on_hyphens=False)
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"counted": counted, "thousands": "{:,}".format}


@dataclass(frozen=True)
class Paragraph:
    """Some lines and what follows them. Whatever is empty is left out."""

    lines: Sequence[str]
    table: pd.DataFrame = field(default_factory=pd.DataFrame)  # of text
    numbered: Sequence[str] = ()
    command: str = ""
    kind: str = ""  # "finding" or "check", which a notebook marks


def advice(text: str, command: str = "") -> Paragraph:
    return Paragraph([text], command=command)


def render(template: str, **fields: Any) -> str:
    return _TEMPLATES.get_template(template).render(**fields)


def as_text(paragraphs: Iterable[Paragraph]) -> str:
    return "\n\n".join(filter(None, ("\n".join(_lines(paragraph)) for paragraph in paragraphs)))


def _lines(paragraph: Paragraph) -> Iterator[str]:
    for line in paragraph.lines:
        yield from _wrapped(line)
    for number, line in enumerate(paragraph.numbered, 1):
        yield from _wrapped(line, initial_indent=f"  {number}. ", subsequent_indent=" " * 5)
    if paragraph.command:
        yield f"  {paragraph.command}"
    table = paragraph.table.drop(columns="led by", errors="ignore")
    if "pathway" in table:
        table["pathway"] = [_shortened(name) for name in table["pathway"]]
    rows = [list(table), *table.to_numpy().tolist()] if len(table) else []
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    yield from (f"  {'  '.join(map(str.ljust, row, widths))}".rstrip() for row in rows)


def _shortened(name: str) -> str:
    return name if len(name) <= _LONGEST_PATHWAY else f"{name[: _LONGEST_PATHWAY - 3]}..."


def sentences(paragraphs: Iterable[Paragraph]) -> list[str]:
    """Without those that only lead to a table or a command."""
    lines = (line for paragraph in paragraphs for line in (*paragraph.lines, *paragraph.numbered))
    return [line for line in lines if line and not line.endswith(":")]


def filled(table: pd.DataFrame) -> pd.DataFrame:
    """A table of text, without its empty columns."""
    return table.loc[:, (table != "").any()]
