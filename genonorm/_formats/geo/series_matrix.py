"""GEO's series matrix: the fields of a series and its samples, then one table of values."""

import csv
import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import IO

import numpy as np

from ..._support.messages import examples
from ..lines import read_lines
from ..streams import open_bytes
from .deposit import Deposit, Fields, choose_platform, cut_short, first, refuse_empty, sample_table
from .probe_table import read_probe_table, split_cells

_BEGIN = "!series_matrix_table_begin"
_END = b"!series_matrix_table_end"
_FIELD = re.compile(r"!(Series|Sample)_([^\t]+)\t")


def read_series_matrix(path: Path, platform: str | None = None) -> Deposit:
    with open_bytes(path) as stream:
        series, samples = read_fields(stream, path)
        columns = _read_header(stream, path, series, samples)
        offered = [first(samples[sample], "platform_id") for sample in columns]
        platform = choose_platform(offered, platform, path)
        (probes,), values = read_probe_table(stream, path, columns, _END)
    if not probes:
        refuse_empty(path, series, samples.values())
    kept = np.isin(offered, [platform or "", ""])
    chosen = {sample: samples[sample] for sample, keep in zip(columns, kept, strict=True) if keep}
    return Deposit(values if kept.all() else values[kept], sample_table(chosen), probes, series, platform)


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
        raise ValueError(f"{path} has no !Sample_geo_accession line, so it is not a whole series matrix.")
    if repeated := [name for name, count in Counter(accessions).items() if count > 1]:
        raise ValueError(f"{path} has duplicate sample names: {examples(repeated)}. Download it again.")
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
        raise ValueError(
            f"In {path}, !Sample_{name[:60]} has {len(cells):,} cells for {count:,} samples. "
            "The file is damaged: download it again."
        )
    return cells[:count]


def _read_header(stream: IO[bytes], path: Path, series: Fields, samples: dict[str, Fields]) -> list[str]:
    line = next((line for line in read_lines(stream, path) if line.strip()), b"")
    if line.startswith(_END):
        refuse_empty(path, series, samples.values())
    if not line.endswith(b"\n"):
        raise cut_short(path, f"its table has no {_END.decode()} line")
    columns = split_cells(line.rstrip())[1:]
    if sorted(columns) != sorted(samples):
        found, listed = Counter(columns), Counter(list(samples))
        odd = list((found - listed) + (listed - found))
        raise ValueError(
            f"In {path}, the table's header and !Sample_geo_accession disagree about {examples(odd)}. "
            "The file is damaged: download it again."
        )
    return columns
