"""Affymetrix chip layouts from a CDF file, text or binary, or from a Bioconductor or Brainarray cdf package."""

import hashlib
import io
import re
import struct
import tarfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from ..._support.limits import DECOMPRESSED_BYTES
from ..._support.messages import examples
from ..archive import starts_like_tar
from ..streams import drain, read_lines, unpack_bytes
from .binary_reader import Cursor

_BINARY_MAGIC = struct.pack("<i", 67)
_TEXT_MAGIC = re.compile(rb"(?:\xef\xbb\xbf)?\s*\[CDF\]", re.IGNORECASE)
_RDA_MAGIC = (b"RDX2\n", b"RDX3\n")
_RDA_NAME = re.compile(r"(^|/)data/[^./][^/]*cdf\.rda(ta)?$", re.IGNORECASE)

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


def parse_layout(stream: io.BufferedReader) -> Layout:
    """In any format. The ValueError for a bad file does not name it."""
    head = stream.peek(512)[:512]
    if _TEXT_MAGIC.match(head):
        return _parse_text_cdf(stream)
    if starts_like_tar(head):
        return _parse_cdf_package(stream)
    if head.startswith(_BINARY_MAGIC):
        return _parse_binary_cdf(stream.read())
    if head.startswith(_RDA_MAGIC):
        return _parse_cdf_rda(stream.read())
    raise ValueError(f"it starts with {head[:20]!r}" if head else "it is empty")


def _build_layout(name: str, columns: int, rows: int, probe_sets: Sequence[tuple[str, np.ndarray]]) -> Layout:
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


def _parse_binary_cdf(data: bytes) -> Layout:
    cursor = Cursor(data, "<", len(_BINARY_MAGIC))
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
    return _build_layout("", columns, rows, probe_sets)


def _parse_text_cdf(stream: IO[bytes]) -> Layout:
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
    return _build_layout(chip.get("NAME", ""), *grid, probe_sets)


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


def _parse_cdf_package(stream: io.BufferedReader) -> Layout:
    found = []
    try:
        with tarfile.open(fileobj=stream, mode="r|") as package:
            for member in package:
                if member.isreg() and _RDA_NAME.search(member.name):
                    DECOMPRESSED_BYTES.check(member.size, member.name)
                    found.append(package.extractfile(member).read())  # type: ignore[union-attr]
    except tarfile.TarError as error:
        raise ValueError(f"it is cut short or corrupt ({error})") from None
    drain(stream)
    if len(found) != 1:
        raise ValueError(f"a cdf package holds one file data/<chip>cdf.rda, and it holds {len(found)}")
    with unpack_bytes(io.BytesIO(found[0]), "its .rda file") as rda:
        return _parse_cdf_rda(rda.read())


def _parse_cdf_rda(data: bytes) -> Layout:
    """The file saves two environments: <chip>cdf, of one matrix per probe set, and <chip>dim."""
    from rdata import parser

    if not data.startswith(_RDA_MAGIC):  # rdata would undo another compression without any limit
        raise ValueError("it holds no R data")
    # A compact sequence takes a few bytes to claim any length, and no layout has one.
    expanders = {key: value for key, value in parser.DEFAULT_ALTREP_MAP.items() if b"compact" not in key}
    try:
        # rdata's conversion would triple the time, so read the parsed objects as they are.
        saved = dict(_pairs(parser.parse_data(data, altrep_constructor_dict=expanders).object))
        (name,) = (key for key in saved if not key.endswith("dim"))
        probe_sets = [(key, _pm_column(matrix)) for key, matrix in _bindings(saved.pop(name))]
        sides = {key: int(side.value[0]) for grid in saved.values() for key, side in _bindings(grid)}
    except Exception as error:  # rdata does not validate, so damage can surface as any error
        raise ValueError("it is corrupt, or its R data are not those of a cdf package") from error
    return _build_layout(name, sides.get("NCOL", 0), sides.get("NROW", 0), probe_sets)


def _pairs(pairlist: Any) -> Iterator[tuple[str, Any]]:
    while pairlist is not None and pairlist.value is not None:
        symbol = pairlist.tag.referenced_object or pairlist.tag
        value, pairlist = pairlist.value
        yield symbol.value.value.decode(), value.referenced_object or value


def _bindings(environment: Any) -> Iterator[tuple[str, Any]]:
    for bucket in (environment.value.frame, *(environment.value.hash_table.value or ())):
        yield from _pairs(bucket)


def _pm_column(matrix: Any) -> np.ndarray:
    """The pm column, from 0, without the NA that stands where a probe pair has no perfect match."""
    attributes = dict(_pairs(matrix.attributes))
    headings = [heading.value for heading in attributes["dimnames"].value[1].value]
    length, column = int(attributes["dim"].value[0]), headings.index(b"pm")
    cells = np.ma.compressed(matrix.value[column * length : (column + 1) * length]).astype(np.float64)
    return np.clip(cells[~np.isnan(cells)], 0, 2**32).astype(np.int64) - 1
