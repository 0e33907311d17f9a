"""GEO's SOFT format, one record at a time: a series' family file, a platform, samples or a curated data set.

GEOparse reads each record's fields. The tables are read here, because it would turn the probe
ids 007 and NA into 7 and NaN, and accepts a table that is cut short.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from io import BufferedReader
from itertools import chain
from pathlib import Path
from typing import IO

from ..._support.errors import InputError
from ..._support.limits import MATRIX_VALUES
from ..._support.messages import examples, warn
from ..streams import cut_short, open_bytes, read_lines, unpack_bytes
from ..symbols import best_symbols, by_probe
from ..tables.numbers import parse_rows
from .deposit import Block, Deposit, Fields, choose_platform, first, is_on, join_blocks, sample_table
from .probe_table import read_probe_table, split_cells, table_column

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
        column = partial(table_column, table)
        return by_probe(column(0), best_symbols(split_cells(table[0]), column))

    def __bytes__(self) -> bytes:
        """The record as a SOFT file of its own."""
        head = "\n".join([f"^{self.kind} = {self.name}", *self.lines, ""]).encode()
        begin, end = (f"!{self.kind.lower()}_table_{mark}\n".encode() for mark in ("begin", "end"))
        return head + b"".join(begin + b"".join(rows) + end for rows in self.tables)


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


def read_soft(path: Path, platform: str | None) -> Deposit:
    with open_bytes(path) as stream:
        records = read_records(stream, path)
        opening = next((record for record in records if record.kind != "DATABASE"), None)
        if opening is None:
            raise cut_short(path, "it has no series, sample or data set")
        if opening.kind == "DATASET":
            return _read_dataset([opening, *records], stream, path, platform)
        return _read_family(chain([opening], records), path, platform)


def _read_family(records: Iterable[Record], path: Path, platform: str | None) -> Deposit:
    series: Fields = {}
    samples: dict[str, Fields] = {}
    blocks: list[Block] = []
    symbols: dict[str | None, dict[str, str]] = {}
    for record in records:
        if record.kind == "SERIES":
            series = record.fields
        elif record.platform is not None:
            symbols[record.platform] = record.symbols()
        elif record.kind == "SAMPLE":
            if record.name in samples:
                raise InputError(f"{path} has a duplicate sample name, {record.name!r}. Download it again.")
            samples[record.name] = record.fields
            if not record.tables and first(record.fields, "data_row_count") not in ("", "0"):
                raise cut_short(path, f"the table of {record.name} is absent")
            if is_on(platform, record.fields) and record.tables and len(record.tables[0]) > 1:
                blocks.append(_read_sample(record, path, blocks[-1].probes if blocks else []))
                MATRIX_VALUES.check(sum(block.values.size for block in blocks), f"The matrix in {path}")
    if absent := [sample for sample in series.get("sample_id", ()) if sample not in samples]:
        raise cut_short(path, f"it lists {examples(absent)} but ends before them")
    if not samples and symbols:
        raise InputError(
            f"{path} describes a platform and has no expression values.",
            "For its gene symbols, read a series with {annotate} set to this file.",
            run_remedy="For its gene symbols, give a series as the input and this file as {annotate}.",
        )
    deposit = join_blocks(series, samples, blocks, platform, path)
    deposit.symbols = symbols.get(deposit.platform, {})
    return deposit


def _read_sample(record: Record, path: Path, earlier: list[str]) -> Block:
    """Most samples can share the `earlier` one's list of probes."""
    table = record.tables[0]
    header = [heading.upper() for heading in split_cells(table[0])]
    if "ID_REF" not in header or "VALUE" not in header:
        raise InputError(f"In {path}, the table of {record.name} lacks the column ID_REF or VALUE.")
    probes, cells = (table_column(table, header.index(heading)) for heading in ("ID_REF", "VALUE"))

    def locate(row: int, _: int) -> str:
        return f"In {path}, probe {probes[row]!r} of sample {record.name!r}"

    values = parse_rows([cell.encode() for cell in cells], 1, locate, exact=False)
    return Block([record.name], earlier if probes == earlier else probes, values.T)


def _read_dataset(records: list[Record], stream: BufferedReader, path: Path, platform: str | None) -> Deposit:
    fields, last = records[0].fields, records[-1]
    platform = choose_platform(fields.get("platform", ()), platform, path)
    line = last.tables[0][0] if last.kind == "DATASET" and last.tables else b""
    if not line.endswith(b"\n"):
        raise cut_short(path, "its table has no !dataset_table_end line")
    header = split_cells(line.rstrip())
    names = [heading for heading in header if heading.startswith("GSM")]
    if not names or header[2 : 2 + len(names)] != list(dict.fromkeys(names)):
        raise InputError(f"In {path}, the table does not start with ID_REF, IDENTIFIER and each sample once.")
    end = b"!dataset_table_end" if last.is_marked else None
    rows, values = read_probe_table(stream, path, header, range(2, 2 + len(names)), end)
    probes = [probe for probe, _ in rows]
    stated = first(fields, "feature_count") or first(fields, "maximum_probes")
    if end is None and stated.isdecimal() and len(probes) < float(stated):
        warn(f"{path} has {len(probes):,} of its {stated} probes. It has no end mark, and may be cut short.")

    samples: dict[str, dict[str, list[str]]] = {name: defaultdict(list) for name in names}
    for record in records:
        for text in record.lines:
            name, _, description = text[1:].partition(" = ")
            if text.startswith("#") and name in samples:
                samples[name]["description"].append(description)
        if record.kind == "SUBSET":
            characteristic = f"{first(record.fields, 'type')}: {first(record.fields, 'description')}"
            for name in map(str.strip, ",".join(record.fields.get("sample_id", ())).split(",")):
                if name in samples:
                    samples[name]["characteristics"].append(characteristic)
    series = {**fields, "geo_accession": [records[0].name], "summary": fields.get("description", ())}
    cells = ["" if cell.startswith("--") else cell for _, cell in rows]  # as in --Control
    symbols = by_probe(probes, best_symbols(["symbol"], lambda _: cells))
    return Deposit(values, sample_table(samples), probes, series, platform, symbols)
