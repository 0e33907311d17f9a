"""GEO's SOFT format, one record at a time: series, platforms, samples and data sets.

GEOparse reads each record's fields. The tables are read here, because it would turn the probe
ids 007 and NA into 7 and NaN, and accepts a table that is cut short.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import IO

from ..._support.errors import InputError
from ..streams import cut_short, read_lines, unpack_bytes
from ..symbols import best_symbols, by_probe
from .deposit import Fields, first
from .probe_table import split_cells, table_column

_BEGIN = re.compile(rb"!(\w+)_table_begin", re.IGNORECASE)


@dataclass
class Record:
    kind: str  # in upper case: SERIES, PLATFORM, ANNOTATION, SAMPLE, DATASET, SUBSET
    name: str
    lines: list[str] = field(default_factory=list)
    tables: list[list[bytes]] = field(default_factory=list)  # the lines of each, header first
    is_marked: bool = True  # an old GDS file has no lines that begin and end its table

    @cached_property
    def fields(self) -> Fields:
        from GEOparse.GEOparse import parse_metadata

        return dict(parse_metadata(self.lines))

    @property
    def platform(self) -> str | None:
        """The platform that this record describes, if it is of that kind."""
        if self.kind == "ANNOTATION":
            return first(self.fields, "platform")
        return self.name if self.kind == "PLATFORM" else None

    def symbols(self) -> dict[str, str]:
        """A platform's gene symbols by probe id; empty if its table has no such column."""
        if not self.tables or not (table := self.tables[0]):
            return {}
        return by_probe(
            table_column(table, 0), best_symbols(split_cells(table[0]), partial(table_column, table))
        )

    def __bytes__(self) -> bytes:
        """The record as a SOFT file of its own."""
        head, kind = "\n".join([f"^{self.kind} = {self.name}", *self.lines, ""]), self.kind.lower().encode()
        tables = (
            b"!%b_table_begin\n%b!%b_table_end\n" % (kind, b"".join(rows), kind) for rows in self.tables
        )
        return head.encode() + b"".join(tables)


def read_records(stream: IO[bytes], name: object) -> Iterator[Record]:
    """Each record once it is complete. Of a GDS table only the header is read, and the stream is left there."""
    record = None
    lines = read_lines(stream, name)
    for raw in lines:
        line = raw.decode("utf-8-sig", errors="replace").rstrip()
        if line.startswith("^"):
            if record is not None:
                yield record
            kind, _, title = line[1:].partition("=")
            record = Record(kind.strip().upper(), title.strip())
        elif record is None:
            if line:
                raise InputError(f"{name} is not a SOFT file: it starts with {line[:60]!r}.")
        elif begin := _BEGIN.match(raw):
            if record.kind == "DATASET":
                record.tables.append([next(lines, b"")])
                break
            record.tables.append(_read_table(lines, begin[1].lower(), name))
        elif record.kind == "DATASET" and raw.startswith(b"ID_REF\t"):
            record.tables, record.is_marked = [[raw]], False
            break
        elif line.startswith(("!", "#")):
            record.lines.append(line)
        elif line and record.lines:  # a line break inside a value
            record.lines[-1] += f"\n{line}"
    if record is not None:
        yield record


def _read_table(lines: Iterator[bytes], kind: bytes, name: object) -> list[bytes]:
    end = b"!" + kind + b"_table_end"
    rows: list[bytes] = []
    for line in lines:
        if line.startswith((b"!", b"^")):
            if line.lower().startswith(end):
                return rows
            if line.startswith((b"^SAMPLE", b"^PLATFORM")):
                break
        if not line.isspace() and not (line.startswith(b"#") and not rows):
            rows.append(line)
    raise cut_short(name, f"a table has no {end.decode()} line")


def find_record(file: IO[bytes], name: object, is_wanted: Callable[[Record], object], what: str) -> Record:
    """The first wanted record of a file as it is stored. Nothing after it is read."""
    with unpack_bytes(file, name) as stream:
        for record in read_records(stream, name):
            if is_wanted(record):
                return record
            if record.kind == "SAMPLE":  # the series and its platforms come before all samples
                break
    raise InputError(f"{name} does not hold {what}.")
