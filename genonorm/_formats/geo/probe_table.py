"""The probes x samples table of a series matrix, a GDS file or NCBI's counts, read in blocks on all cores."""

from collections.abc import Iterator, Sequence
from io import BufferedReader
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..._support.errors import InputError
from ..._support.parallel import thread_map
from ..streams import cut_short, drain, read_lines, within_limit
from ..tables.numbers import parse_rows

_BLOCK_CELLS = 2**17
_COUNT_AHEAD_AFTER = 2**25  # values; a smaller table is not worth a second pass


def split_cells(line: bytes) -> list[str]:
    """GEO mixes encodings, even within a file, so a byte that is not UTF-8 is marked."""
    return [cell.strip().strip('"') for cell in line.decode(errors="replace").rstrip("\r\n").split("\t")]


def table_column(table: Sequence[bytes], position: int) -> list[str]:
    """Without the header. GEO may leave off a row's empty last cells."""
    cells = (b"".join(line.split(b"\t", position + 1)[position : position + 1]) for line in table[1:])
    return [cell.decode(errors="replace").strip().strip('"') for cell in cells]


def read_probe_table(
    stream: BufferedReader, path: Path, header: Sequence[str], samples: range, end: bytes | None
) -> tuple[list[list[str]], NDArray[np.float64]]:
    """Each row's cells before the columns of the `samples`, and the values as samples x probes.

    The stream stands after the table's header, and is read up to the line `end` or else the last.
    """

    def parse(lines: list[bytes]) -> tuple[list[list[str]], NDArray[np.float64]]:
        names, rows = [], []
        for line in lines:
            cells = line.count(b"\t") + 1
            if cells < len(header) or not line.endswith(b"\t" * (cells - len(header))):
                raise InputError(
                    f"In {path}, the row of probe {split_cells(line)[0][:60]!r} has {cells:,} cells, "
                    f"but the header has {len(header):,}. The file is damaged: download it again."
                )
            *leading, row = line.split(b"\t", samples.start)
            names.append(split_cells(b"\t".join(leading)))
            rows.append(row.rsplit(b"\t", cells - samples.stop)[0])

        def locate(row: int, column: int) -> str:
            return f"In {path}, probe {names[row][0]!r} of sample {header[samples[column]]!r}"

        return names, parse_rows(rows, len(samples), locate, exact=False)

    lines = within_limit(_lines(stream, path, end), len(samples), path, _COUNT_AHEAD_AFTER)
    blocks = list(thread_map(parse, iter(lambda: list(islice(lines, _BLOCK_CELLS // len(header) + 1)), [])))
    names = [cells for own, _ in blocks for cells in own]
    values, stop = np.empty((len(samples), len(names))), len(names)
    while blocks:  # each is freed as soon as it is copied
        _, block = blocks.pop()
        values[:, stop - len(block) : stop] = block.T
        stop -= len(block)
    return names, values


def _lines(stream: BufferedReader, path: Path, end: bytes | None) -> Iterator[bytes]:
    for line in read_lines(stream, path):
        if end and line.startswith(end):
            drain(stream)
            return
        if not line.endswith(b"\n"):
            raise cut_short(path, "it stops inside a row")
        if not line.isspace():
            yield line.rstrip(b"\r\n")
    if end:
        raise cut_short(path, f"its table has no {end.decode()} line")
