"""Affymetrix chip layouts from CDF files, text or binary."""

import hashlib
import io
import re
import struct
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO

import numpy as np

from ..._support.messages import examples
from ..streams import read_lines
from .binary_reader import Cursor

BINARY_MAGIC = struct.pack("<i", 67)
TEXT_MAGIC = re.compile(rb"(?:\xef\xbb\xbf)?\s*\[CDF\]", re.IGNORECASE)

# A perfect-match probe has, at the position tested, the complement of its target's base.
_PERFECT_MATCHES = (b"AT", b"TA", b"CG", b"GC")
_BINARY_CELL = np.dtype([("atom", "<i4"), ("x", "<u2"), ("y", "<u2"), ("position", "<i4"), ("bases", "S2")])
_BINARY_NAME = np.dtype("S64")
_TEXT_COLUMNS = ("X", "Y", "ATOM", "PBASE", "TBASE")
_MOST_CELLS = 2**31 - 1


@dataclass(frozen=True)
class Layout:
    """Which cells of a chip are the perfect-match probes of each probe set."""

    name: str  # empty for a binary CDF
    columns: int  # with rows, 0 if the file does not say
    rows: int
    probe_sets: np.ndarray  # names, sorted
    sizes: np.ndarray  # probes in each set
    cells: np.ndarray  # x + columns * y of each probe, set by set

    @property
    def checksum(self) -> str:
        """The same for any two files that put the same probes in the same order."""
        digest = hashlib.sha256("\n".join(self.probe_sets).encode())
        digest.update(self.sizes.astype("<i4").tobytes() + self.cells.astype("<i4").tobytes())
        return digest.hexdigest()[:16]


def build_layout(name: str, columns: int, rows: int, probe_sets: Sequence[tuple[str, np.ndarray]]) -> Layout:
    """Check probe sets, given as name and cells, and put them in the one order that every format shares."""
    kept = sorted(((name, cells) for name, cells in probe_sets if len(cells)), key=lambda item: item[0])
    if not kept:
        raise ValueError("it has no perfect-match probes")
    names = [name for name, _ in kept]
    if bad := [name[:70] for name in names if not (0 < len(name) <= 256 and name.isprintable())]:
        raise ValueError(f"it is corrupt: it has probe sets named {examples(bad)}")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"it has more than one probe set named {examples(repeated)}")
    cells = np.concatenate([cells for _, cells in kept])
    if min(columns, rows) < 0 or max(columns, rows, columns * rows) > _MOST_CELLS:
        raise ValueError(f"it is corrupt: it claims a grid of {columns} x {rows} cells")
    if not 0 <= cells.min() <= cells.max() < (columns * rows or _MOST_CELLS):
        raise ValueError("it is corrupt: it has a probe outside the chip")
    sizes = np.array([len(cells) for _, cells in kept], np.int32)
    return Layout(name, columns, rows, np.array(names), sizes, cells.astype(np.int32))


def parse_binary_cdf(data: bytes) -> Layout:
    cursor = Cursor(data, "<", len(BINARY_MAGIC))
    version, columns, rows, units, control_units = cursor.numbers("iHHii")
    if version != 1:
        raise ValueError(f"it is a binary CDF of version {version}, and expression chips use version 1")
    cursor.counted()  # a resequencing chip's reference
    unit_names = cursor.array(_BINARY_NAME, units)
    cursor.skip(4 * control_units)
    positions = cursor.array(np.dtype("<u4"), units)
    probe_sets = []
    for unit in np.argsort(positions):
        cursor.advance_to(int(positions[unit]))
        _kind, _direction, _atoms, blocks, *_ = cursor.numbers("HBiIiiB")
        for _ in range(blocks):
            _atoms, count, *_, block_name = cursor.numbers("iiBBii64s")
            cells = cursor.array(_BINARY_CELL, count)
            if count == 0 or cells["x"].max() >= columns or cells["y"].max() >= rows:
                raise ValueError("it is corrupt: it has an empty probe set, or a probe outside the chip")
            cells = cells[np.isin(np.strings.upper(cells["bases"]), _PERFECT_MATCHES)]
            cells = cells[np.argsort(cells["atom"], kind="stable")]
            name = (unit_names[unit] if blocks == 1 else block_name).partition(b"\0")[0]
            probe_sets.append((name.decode("latin-1"), cells["x"] + columns * cells["y"].astype(np.int64)))
    return build_layout("", columns, rows, probe_sets)


def parse_text_cdf(stream: IO[bytes]) -> Layout:
    chip: dict[str, str] = {}
    probe_sets = []
    units = blocks = 0
    for title, fields, cells in _sections(stream):
        if title == "CHIP":
            chip = fields
        elif re.fullmatch(r"UNIT\d+", title):
            units += 1
            blocks += _count(fields, "NumberBlocks", title)
        elif re.fullmatch(r"UNIT\d+_BLOCK\d+", title):
            grid = _count(chip, "Cols", "Chip"), _count(chip, "Rows", "Chip")
            probe_sets.append((fields.get("NAME", ""), _perfect_matches(title, fields, cells, *grid)))
    claimed = _count(chip, "NumberOfUnits", "Chip")
    if units != claimed or len(probe_sets) != blocks:
        raise ValueError(
            f"it is cut short or corrupt: it claims {max(claimed, blocks):,} probe sets "
            f"and holds {len(probe_sets):,}"
        )
    grid = _count(chip, "Cols", "Chip"), _count(chip, "Rows", "Chip")
    return build_layout(chip.get("NAME", ""), *grid, probe_sets)


def _sections(stream: IO[bytes]) -> Iterator[tuple[str, dict[str, str], list[str]]]:
    """Each [section]: its title and its keys in upper case, and its Cell lines apart."""
    title, fields, cells = "", dict[str, str](), list[str]()
    with io.TextIOWrapper(stream, "latin-1") as text:
        for line in read_lines(text, "it"):
            key, _, value = line.partition("=")
            key = key.strip().upper()
            if key.startswith("CELL") and key[4:].isdecimal():
                cells.append(value.rstrip("\n"))
            elif key.startswith("["):
                yield title, fields, cells
                title, fields, cells = key.strip("[]"), {}, []
            else:
                fields[key] = value.strip()
    yield title, fields, cells


def _count(fields: dict[str, str], key: str, title: str) -> int:
    value = fields.get(key.upper(), "")
    if not re.fullmatch(r"[0-9]{1,9}", value):
        raise ValueError(f"it is cut short or corrupt: [{title.title()}] does not give {key}")
    return int(value)


def _perfect_matches(
    title: str, fields: dict[str, str], lines: list[str], columns: int, rows: int
) -> np.ndarray:
    header = fields.get("CELLHEADER", "").upper().split("\t")
    if len(lines) != _count(fields, "NumCells", title) or not set(_TEXT_COLUMNS) <= set(header):
        raise ValueError(f"it is cut short or corrupt: [{title.title()}] lacks some of its cells")
    x_at, y_at, atom_at, probe_at, target_at = map(header.index, _TEXT_COLUMNS)
    probes = []
    for line in lines:
        values = line.split("\t")
        try:
            x, y, atom = int(values[x_at]), int(values[y_at]), int(values[atom_at])
            bases = (values[probe_at] + values[target_at]).upper().encode()
        except (ValueError, IndexError):
            raise ValueError(f"it is cut short or corrupt: it has the cell {line[:80].strip()!r}") from None
        if not (0 <= x < columns and 0 <= y < rows):
            raise ValueError(f"it is corrupt: [{title.title()}] has a probe outside the chip")
        if bases in _PERFECT_MATCHES:
            probes.append((atom, x + columns * y))
    probes.sort(key=lambda probe: probe[0])
    return np.array([cell for _, cell in probes], np.int64)
