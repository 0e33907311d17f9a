"""A deposit from SOFT records: a series' family file, single samples, or a curated GDS data set."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from io import BufferedReader
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..._support.errors import InputError
from ..._support.limits import MATRIX_VALUES
from ..._support.messages import examples, warn
from ..streams import open_bytes
from ..tables.columns import storable_name, text_column
from ..tables.numbers import parse_rows
from .deposit import Deposit, Fields, choose_platform, cut_short, first, require_distinct, sample_table
from .probe_table import read_probe_table, split_cells
from .soft import Record, platform_symbols, read_records, table_columns
from .symbols import best_symbols, by_probe

# One sample's probe ids and their values.
Measured = tuple[list[str], NDArray[np.float64]]


def read_soft(path: Path, platform: str | None = None) -> Deposit:
    with open_bytes(path) as stream:
        records = read_records(stream, path)
        opening = next((record for record in records if record.kind != "DATABASE"), None)
        if opening is None:
            raise cut_short(path, "it has no series, sample or data set")
        if opening.kind == "DATASET":
            return _read_dataset(opening, list(records), stream, path, platform)
        return _read_family(chain([opening], records), path, platform)


def _read_family(records: Iterable[Record], path: Path, platform: str | None) -> Deposit:
    series: Fields = {}
    samples: dict[str, Fields] = {}
    measured: dict[str, Measured] = {}
    symbols: dict[str | None, dict[str, str]] = {}
    probes: list[str] = []
    size = 0
    for record in records:
        if record.kind == "SERIES":
            series = record.fields
        elif record.platform is not None:
            symbols[record.platform] = platform_symbols(record)
        elif record.kind == "SAMPLE":
            if record.name in samples:
                raise InputError(f"{path} has a duplicate sample name, {record.name!r}. Download it again.")
            samples[record.name] = record.fields
            if not record.tables and first(record.fields, "data_row_count") not in ("", "0"):
                raise cut_short(path, f"the table of {record.name} is absent")
            is_wanted = platform is None or first(record.fields, "platform_id") in (platform, "")
            if is_wanted and record.tables and len(record.tables[0]) > 1:
                ids, values = _read_sample(record, path)
                probes = probes if ids == probes else ids  # most samples can share one list
                measured[record.name] = probes, values
                size += len(values)
                MATRIX_VALUES.check(size, f"The matrix in {path}")
    if absent := [sample for sample in series.get("sample_id", ()) if sample not in samples]:
        raise cut_short(path, f"it lists {examples(absent)} but ends before them")
    if not samples and symbols:
        raise InputError(
            f"{path} describes a platform and has no expression values.",
            "For its gene symbols, read a series with {annotate} set to this file.",
            run_remedy="For its gene symbols, give a series as the input and this file as {annotate}.",
        )
    deposit = join_measured(series, samples, measured, platform, path)
    deposit.symbols = symbols.get(deposit.platform, {})
    return deposit


def _read_sample(record: Record, path: Path) -> Measured:
    table = record.tables[0]
    header = [heading.upper() for heading in split_cells(table[0])]
    if "ID_REF" not in header or "VALUE" not in header:
        raise InputError(f"In {path}, the table of {record.name} lacks the column ID_REF or VALUE.")
    probes, cells = table_columns(table, [header.index("ID_REF"), header.index("VALUE")])

    def locate(row: int, _: int) -> str:
        return f"In {path}, probe {probes[row]!r} of sample {record.name!r}"

    return probes, parse_rows([cell.encode() for cell in cells], 1, locate, exact=False).ravel()


def join_measured(
    series: Fields,
    samples: Mapping[str, Fields],
    measured: Mapping[str, Measured],
    platform: str | None,
    name: object,
) -> Deposit:
    """One platform's samples, matched by probe id. A probe that a sample lacks is NaN."""
    offered = [first(fields, "platform_id") for fields in samples.values()]
    if platform is None and len(set(offered)) > 1 and not measured and _are_one_study(samples):
        table = sample_table(samples)
        table[storable_name("sequencer", table)] = text_column(offered)
        return Deposit(np.empty((len(samples), 0)), table, [], series, ", ".join(sorted(set(offered))))
    platform = choose_platform(offered, platform, name)
    chosen = {
        key: fields for key, fields in samples.items() if first(fields, "platform_id") in (platform, "")
    }
    unmeasured = [sample for sample in chosen if sample not in measured]
    if 0 < len(unmeasured) < len(chosen):
        warn(f"In {name}, {examples(unmeasured)} have no table, so all their values are missing.")

    # A probe id that a table repeats gets a column for each time.
    columns: dict[tuple[str, int], int] = {}
    placed, previous = [], None
    positions = np.empty(0, dtype=np.intp)
    for row, sample in enumerate(chosen):
        if sample in measured:
            probes, values = measured[sample]
            if probes != previous:
                seen: Counter[str] = Counter()
                positions, previous = np.empty(len(probes), dtype=np.intp), probes
                for index, probe in enumerate(probes):
                    seen[probe] += 1
                    positions[index] = columns.setdefault((probe, seen[probe]), len(columns))
                MATRIX_VALUES.check(len(chosen) * len(columns), f"The matrix in {name}")
            placed.append((row, positions, values))
    matrix = np.full((len(chosen), len(columns)), np.nan)
    for row, positions, values in placed:
        matrix[row, positions] = values
    return Deposit(matrix, sample_table(chosen), [probe for probe, _ in columns], series, platform)


def _are_one_study(samples: Mapping[str, Fields]) -> bool:
    """Reads from one organism are counted against the same genes, whichever sequencer made them."""
    organisms = {first(fields, "organism_ch1") for fields in samples.values()}
    return len(organisms) == 1 and all("library_strategy" in fields for fields in samples.values())


def _read_dataset(
    dataset: Record, others: list[Record], stream: BufferedReader, path: Path, platform: str | None
) -> Deposit:
    platform = choose_platform(dataset.fields.get("platform", ()), platform, path)
    last = others[-1] if others else dataset
    line = last.tables[0][0] if last.kind == "DATASET" and last.tables else b""
    if not line.endswith(b"\n"):
        raise cut_short(path, "its table has no !dataset_table_end line")
    header = split_cells(line.rstrip())
    names = [heading for heading in header if heading.startswith("GSM")]
    if not names or header[2 : 2 + len(names)] != names:
        raise InputError(f"In {path}, the table does not start with ID_REF, IDENTIFIER and the samples.")
    require_distinct(names, path)
    end = b"!dataset_table_end" if last.is_marked else None
    (probes, identifiers), values = read_probe_table(
        stream, path, names, end, before=2, after=len(header) - 2 - len(names)
    )
    stated = first(dataset.fields, "feature_count") or first(dataset.fields, "maximum_probes")
    if end is None and stated.isdecimal() and len(probes) < float(stated):
        warn(f"{path} has {len(probes):,} of its {stated} probes. It has no end mark, and may be cut short.")

    samples: dict[str, dict[str, list[str]]] = {name: defaultdict(list) for name in names}
    for record in (dataset, *others):
        for text in record.lines:
            name, _, description = text[1:].partition(" = ")
            if text.startswith("#") and name in samples:
                samples[name]["description"].append(description)
        if record.kind == "SUBSET":
            characteristic = f"{first(record.fields, 'type')}: {first(record.fields, 'description')}"
            for name in map(str.strip, ",".join(record.fields.get("sample_id", ())).split(",")):
                if name in samples:
                    samples[name]["characteristics"].append(characteristic)
    series = {
        **dataset.fields,
        "geo_accession": [dataset.name],
        "summary": dataset.fields.get("description", ()),
    }
    cells = ["" if cell.startswith("--") else cell for cell in identifiers]  # as in --Control
    symbols = by_probe(probes, best_symbols(["symbol"], lambda _: cells))
    return Deposit(values, sample_table(samples), probes, series, platform, symbols)
