"""GEO's series matrix: the fields of a series and its samples, then one table of values."""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import IO, Any

import pandas as pd

from ..._support.errors import InputError
from ..._support.messages import examples
from ..streams import cut_short, open_bytes, read_lines
from ..tables.sample_names import require_distinct
from .deposit import Block, Deposit, Fields, first, join_blocks, sample_table
from .probe_table import read_probe_table, split_cells

_BEGIN = "!series_matrix_table_begin"
_END = b"!series_matrix_table_end"
_FIELD = re.compile(r"^!(Series|Sample)_([^\t\n]+)\t", re.MULTILINE)


def read_sample_fields(path: Path) -> pd.DataFrame:
    """The samples' typed fields, indexed by accession. The table of values, if there is one, is not read."""
    with open_bytes(path) as stream:
        return sample_table(_read_fields(stream, path)[1])


def read_series_matrix(paths: Sequence[Path], platform: str | None) -> Deposit:
    """One matrix, or the parts that an old series is split into, each with some of the samples."""
    series, parts, blocks = zip(*map(_read_part, paths), strict=True)
    name = examples([path.name for path in paths]) if len(paths) > 1 else paths[0]
    if len(accessions := {first(fields, "geo_accession") for fields in series}) > 1:
        raise InputError(f"{name} are not parts of one series, but of {examples(sorted(accessions))}.")
    require_distinct(chain(*parts), f"The list {name}", "Give each part once.")
    samples = {sample: fields for part in parts for sample, fields in part.items()}
    deposit = join_blocks(series[0], samples, list(filter(None, blocks)), platform, name)
    deposit.matrix = paths[0] if len(paths) == 1 else None
    return deposit


def _read_part(path: Path) -> tuple[Fields, dict[str, Fields], Block | None]:
    with open_bytes(path) as stream:
        series, samples = _read_fields(stream, path)
        line = next((line for line in read_lines(stream, path) if line.strip()), b"")
        if line.startswith(_END):
            return series, samples, None
        if not line.endswith(b"\n"):
            raise cut_short(path, f"its table has no {_END.decode()} line")
        header = split_cells(line.rstrip())
        found, listed = Counter(header[1:]), Counter(list(samples))
        if odd := list((found - listed) + (listed - found)):
            raise InputError(
                f"In {path}, the table's header and !Sample_geo_accession disagree about {examples(odd)}. "
                "The file is damaged: download it again."
            )
        names, values = read_probe_table(stream, path, header, range(1, len(header)), _END)
    block = Block(header[1:], [probe for (probe,) in names], values) if names else None
    return series, {sample: samples[sample] for sample in header[1:]}, block


def _read_fields(stream: IO[bytes], path: Path) -> tuple[Fields, dict[str, Fields]]:
    """The series' fields and each sample's, leaving the stream after the table's marker."""
    lines = []
    for raw in read_lines(stream, path):
        if (line := raw.decode("utf-8-sig", errors="replace").rstrip("\r\n")).strip() == _BEGIN:
            break
        lines.append(line)
    else:
        raise cut_short(path, f"it has no {_BEGIN} line")
    parts = _FIELD.split("\n".join(lines))  # a quoted value may hold line breaks
    series, rows = defaultdict(list), []
    for record, name, text in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        if record == "Series":
            series[name].append(text.strip().removeprefix('"').removesuffix('"'))
        else:
            rows.append((name, text.rstrip("\n")))

    listed = next((text for name, text in rows if name == "geo_accession"), "")
    if not (accessions := [cell for cell in split_cells(listed.encode()) if cell]):
        raise InputError(f"{path} has no !Sample_geo_accession line, so it is not a whole series matrix.")
    require_distinct(accessions, path, "Download it again.")
    samples: dict[str, Any] = {accession: {} for accession in accessions}
    for name, text in rows:
        for fields, cell in zip(samples.values(), _split_field(text, len(samples), name, path), strict=True):
            fields.setdefault(name, []).append(cell)
    return dict(series), samples


def _split_field(text: str, count: int, name: str, path: Path) -> list[str]:
    # GEO quotes every cell and escapes nothing, so a CSV parser would trip on a quote inside one.
    quoted = re.fullmatch(r'"(.*)"', text.strip(), re.DOTALL)
    if quoted and len(cells := quoted[1].split('"\t"')) == count:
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
