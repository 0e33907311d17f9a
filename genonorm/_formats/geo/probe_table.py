"""The probes x samples table of a series matrix or a GDS file, read in blocks on all cores."""

from collections.abc import Iterator, Sequence
from io import BufferedReader
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..._support.errors import InputError
from ..._support.parallel import thread_map
from ..lines import MatrixSize, read_line
from ..streams import drain
from ..tables.numbers import parse_rows, stack_transposed
from .deposit import cut_short

_BLOCK_BYTES = 2**20
_COUNT_AHEAD_AFTER = 2**25  # values; a smaller table is not worth a second pass


def split_cells(line: bytes) -> list[str]:
    """GEO mixes encodings, even within a file, so a byte that is not UTF-8 is marked."""
    return [cell.strip().strip('"') for cell in line.decode(errors="replace").rstrip("\r\n").split("\t")]


def read_probe_table(
    stream: BufferedReader,
    path: Path,
    samples: Sequence[str],
    end: bytes | None,
    *,
    before: int = 1,
    after: int = 0,
) -> tuple[list[list[str]], NDArray[np.float64]]:
    """The `before` text columns, and the values as samples x probes, up to the line `end` or else the last.

    The stream stands after the table's header. The last `after` columns are left out.
    """

    def parse(lines: list[bytes]) -> tuple[list[list[str]], NDArray[np.float64]]:
        names, rows = [], []
        for line in lines:
            *leading, row = line.split(b"\t", before)
            cells = line.count(b"\t") + 1
            expected = before + len(samples) + after
            if cells > expected and line.endswith(b"\t" * (cells - expected)):
                row, cells = row[: expected - cells], expected
            if cells != expected:
                raise InputError(
                    f"In {path}, the row of probe {split_cells(line)[0][:60]!r} has {cells:,} cells, "
                    f"but the header has {expected:,}. The file is damaged: download it again."
                )
            names.append(split_cells(b"\t".join(leading) + b"\t")[:before])
            rows.append(row.rsplit(b"\t", after)[0] if after else row)

        def locate(row: int, column: int) -> str:
            return f"In {path}, probe {names[row][0]!r} of sample {samples[column]!r}"

        return names, parse_rows(rows, len(samples), locate, exact=False)

    text: list[list[str]] = [[] for _ in range(before)]
    blocks = []
    for names, block in thread_map(parse, _line_blocks(stream, path, len(samples), end)):
        for column, cells in zip(text, zip(*names, strict=True), strict=True):
            column.extend(cells)
        blocks.append(block)
    return text, stack_transposed(blocks) if blocks else np.empty((len(samples), 0))


def _line_blocks(
    stream: BufferedReader, path: Path, columns: int, end: bytes | None
) -> Iterator[list[bytes]]:
    size, ended = MatrixSize(path, columns, _COUNT_AHEAD_AFTER), False
    while not ended:
        block = stream.read(_BLOCK_BYTES) + read_line(stream, path)
        if end is None:
            ended = not stream.peek(1)
            if block and not block.endswith(b"\n"):
                raise cut_short(path, "it stops inside a row")
        else:
            block, marker, _ = block.partition(end)
            ended = bool(marker)
            if not ended and not (block.endswith(b"\n") and stream.peek(1)):
                raise cut_short(path, f"its table has no {end.decode()} line")
        if block.strip() and (lines := [line for line in block.splitlines() if line.strip()]):
            size.add_rows(len(lines))
            yield lines
    drain(stream)
