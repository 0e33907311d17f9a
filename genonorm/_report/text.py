"""A result as plain text, for a terminal."""

import textwrap

import pandas as pd

from .answer import answer
from .findings import Findings

_WIDTH = 100


def as_text(findings: Findings) -> str:
    said = answer(findings)
    parts = [wrapped(said.compared), f"{wrapped(said.headline)}\n{wrapped(said.reason)}"]
    if said.if_empty:
        parts.append(f"{wrapped(said.if_empty.text)}\n  {said.if_empty.command}")
    parts.append(f"{said.leading_title}:\n{aligned(said.leading)}")
    parts.append(
        "\n".join(wrapped(text) for text in (said.largest, said.holding, said.apart, said.pattern) if text)
    )
    if len(said.comparisons):
        parts.append(f"Each comparison has its own list:\n{aligned(said.comparisons)}")
    sets = said.pathways.drop(columns="led by", errors="ignore")
    parts.append(wrapped(said.pathways_title) + (f"\n{aligned(_shortened(sets))}" if len(sets) else ""))
    if said.checks:
        checks = [wrapped(text, f"  {number}. ") for number, text in enumerate(said.checks, 1)]
        parts.append("\n".join(["To check:", *checks, *filter(None, [said.more_checks])]))
    return "\n\n".join(filter(None, parts))


def _shortened(sets: pd.DataFrame) -> pd.DataFrame:
    return sets.assign(pathway=[name if len(name) <= 45 else f"{name[:42]}..." for name in sets["pathway"]])


def wrapped(text: str, start: str = "") -> str:
    indents = {"initial_indent": start, "subsequent_indent": " " * len(start)}
    return "\n".join(textwrap.wrap(text, _WIDTH, break_long_words=False, break_on_hyphens=False, **indents))  # type: ignore[arg-type]


def aligned(table: pd.DataFrame) -> str:
    """A table of text, with its columns flush left."""
    rows = [list(table.columns), *table.to_numpy().tolist()]
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    return "\n".join(f"  {'  '.join(map(str.ljust, row, widths))}".rstrip() for row in rows)
