"""GEO's series matrix: the fields of a series and its samples, then one table of values."""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pandas as pd

from ..._support.errors import InputError
from ..._support.messages import examples
from ..lines import read_lines
from ..streams import open_bytes
from .deposit import Deposit, Fields, choose_platform, cut_short, first, require_distinct, sample_table
from .probe_table import read_probe_table, split_cells
from .soft_deposit import join_measured

_BEGIN = "!series_matrix_table_begin"
_END = b"!series_matrix_table_end"
_FIELD = re.compile(r"!(Series|Sample)_([^\t]+)\t")


class _Part(NamedTuple):
    series: Fields
    samples: dict[str, Fields]  # in the order of the values
    probes: list[str]
    values: np.ndarray


def read_sample_fields(path: Path) -> pd.DataFrame:
    """The samples' typed fields, indexed by accession. The table of values, if there is one, is not read."""
    with open_bytes(path) as stream:
        return sample_table(read_fields(stream, path)[1])


def read_series_matrix(paths: Sequence[Path], platform: str | None = None) -> Deposit:
    """One matrix, or the parts that an old series is split into, each with some of the samples."""
    parts = [_read_part(path) for path in paths]
    if len(parts) > 1:
        return _join_parts(parts, paths, platform)
    series, samples, probes, values = parts[0]
    offered = [first(fields, "platform_id") for fields in samples.values()]
    platform = choose_platform(offered, platform, paths[0])
    kept = np.isin(offered, [platform or "", ""])
    chosen = dict(compress(samples.items(), kept))
    values = values if kept.all() else values[kept]
    return Deposit(values, sample_table(chosen), probes, series, platform, matrix=paths[0])


def _join_parts(parts: Sequence[_Part], paths: Sequence[Path], platform: str | None) -> Deposit:
    names = examples([path.name for path in paths])
    if len(series := {first(part.series, "geo_accession") for part in parts}) > 1:
        raise InputError(f"{names} are not parts of one series, but of {examples(sorted(series))}.")
    require_distinct(
        (sample for part in parts for sample in part.samples), f"The list {names}", "Give each part once."
    )
    samples = {sample: fields for part in parts for sample, fields in part.samples.items()}
    measured = {
        sample: (part.probes, row)
        for part in parts
        if part.probes
        for sample, row in zip(part.samples, part.values, strict=True)
    }
    return join_measured(parts[0].series, samples, measured, platform, names)


def _read_part(path: Path) -> _Part:
    with open_bytes(path) as stream:
        series, samples = read_fields(stream, path)
        columns = _read_header(stream, path, samples)
        probes: list[str] = []
        values = np.empty((len(samples), 0))
        if columns:
            (probes,), values = read_probe_table(stream, path, columns, _END)
    return _Part(series, {sample: samples[sample] for sample in columns or samples}, probes, values)


def read_fields(stream: IO[bytes], path: Path) -> tuple[Fields, dict[str, Fields]]:
    """The series' fields and each sample's, leaving the stream after the table's marker."""
    entries: list[tuple[str, str, list[str]]] = []
    for raw in read_lines(stream, path):
        line = raw.decode("utf-8-sig", errors="replace").rstrip("\r\n")
        if line.strip() == _BEGIN:
            break
        if match := _FIELD.match(line):
            entries.append((match[1], match[2], [line[match.end() :]]))
        elif entries:  # a line break inside a quoted value
            entries[-1][2].append(line)
    else:
        raise cut_short(path, f"it has no {_BEGIN} line")

    series: dict[str, list[str]] = defaultdict(list)
    rows = []
    for record, name, lines in entries:
        text = "\n".join(lines).rstrip("\n")
        if record == "Series":
            series[name].append(text.strip().removeprefix('"').removesuffix('"'))
        else:
            rows.append((name, text))

    listed = next((text for name, text in rows if name == "geo_accession"), "")
    accessions = [cell for cell in split_cells(listed.encode()) if cell]
    if not accessions:
        raise InputError(f"{path} has no !Sample_geo_accession line, so it is not a whole series matrix.")
    require_distinct(accessions, path)
    samples: dict[str, dict[str, list[str]]] = {accession: defaultdict(list) for accession in accessions}
    for name, text in rows:
        for fields, cell in zip(samples.values(), _split_field(text, len(samples), name, path), strict=True):
            fields[name].append(cell)
    return dict(series), {accession: dict(fields) for accession, fields in samples.items()}


def _split_field(text: str, count: int, name: str, path: Path) -> list[str]:
    # GEO quotes every cell and escapes nothing, so a CSV parser would trip on a quote inside one.
    quoted = text.strip()
    if len(quoted) > 1 and quoted[0] == quoted[-1] == '"':
        cells = quoted[1:-1].split('"\t"')
        if len(cells) == count:
            return cells
    try:
        cells = next(csv.reader([text], delimiter="\t")) or [""]
    except csv.Error:
        cells = text.split("\t")
    if len(cells) < count or any(cell.strip() for cell in cells[count:]):
        raise InputError(
            f"In {path}, !Sample_{name[:60]} has {len(cells):,} cells for {count:,} samples. "
            "The file is damaged: download it again."
        )
    return cells[:count]


def _read_header(stream: IO[bytes], path: Path, samples: dict[str, Fields]) -> list[str]:
    """The samples in the order of the table's columns, or none if it is empty."""
    line = next((line for line in read_lines(stream, path) if line.strip()), b"")
    if line.startswith(_END):
        return []
    if not line.endswith(b"\n"):
        raise cut_short(path, f"its table has no {_END.decode()} line")
    columns = split_cells(line.rstrip())[1:]
    if sorted(columns) != sorted(samples):
        found, listed = Counter(columns), Counter(list(samples))
        odd = list((found - listed) + (listed - found))
        raise InputError(
            f"In {path}, the table's header and !Sample_geo_accession disagree about {examples(odd)}. "
            "The file is damaged: download it again."
        )
    return columns
