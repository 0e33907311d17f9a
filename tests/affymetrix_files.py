"""Small Affymetrix files of an invented chip, written from the published formats.

    chip = make_chip()
    scans = simulate_scans(chip, 6)                             # arrays x cells, float32
    paths = write_scans(folder, chip, scans)                    # GSM1.CEL, GSM2.CEL, ...
    layout = write(folder / "Tiny.CDF", text_cdf(chip))
    archive = raw_tar({path.name: path.read_bytes() for path in paths})
    server.expect_request("/" + chip.package_name).respond_with_data(cdf_package(chip))

Every writer returns bytes.
"""

import gzip
import io
import re
import struct
import tarfile
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np

SCAN_DAY = date(2004, 6, 30)


@dataclass(frozen=True)
class Chip:
    name: str
    columns: int
    rows: int
    probe_sets: dict  # name -> the perfect-match cells; each one's mismatch is the cell below it

    @property
    def r_name(self):
        return re.sub(r"[^a-z0-9]", "", self.name.lower())

    @property
    def package_name(self):
        return f"{self.r_name}cdf_2.18.0.tar.gz"

    @property
    def cells(self):
        """The perfect-match cells in the order of obsm["probes"]."""
        return np.concatenate([self.probe_sets[name] for name in sorted(self.probe_sets)])


def make_chip(name="Tiny", *, columns=48, rows=48, sizes=None, seed=0):
    """By default 90 probe sets, called 1000_at and so on, of 1 to 20 probes."""
    sizes = [1, 2, 3, 4, 8, 16, 20, *[11] * 83] if sizes is None else sizes
    pairs = np.arange(columns * (rows // 2))
    if sum(sizes) > len(pairs):
        raise ValueError(f"{sum(sizes)} probes do not fit on {columns} x {rows} cells")
    cells = np.random.default_rng(seed).permutation(pairs % columns + 2 * columns * (pairs // columns))
    parts = np.split(cells[: sum(sizes)], np.cumsum(sizes)[:-1])
    return Chip(name, columns, rows, {f"{1000 + k}_at": part for k, part in enumerate(parts)})


def simulate_scans(chip, n, *, shift=0.0, seed=0):
    """Signal times probe affinity plus background, to one decimal as scanners give it.

    `shift` is added to the true log2 expression: arrays x probe sets, in the chip's order.
    """
    rng = np.random.default_rng(seed)
    sizes = [len(cells) for cells in chip.probe_sets.values()]
    cells = np.concatenate(list(chip.probe_sets.values()))
    of_chip = np.random.default_rng(len(cells))  # the same for every batch of arrays
    level, affinity = 3 + of_chip.gamma(3, 1.2, len(sizes)), of_chip.normal(0, 0.8, len(cells))
    expression = level + shift + rng.normal(0, 0.4, (n, len(sizes)))
    scans = np.empty((n, chip.columns * chip.rows), np.float32)
    for scan, values in zip(scans, expression, strict=True):
        light = rng.normal(rng.uniform(70, 110), 10, len(scan))
        light[cells] += 2 ** (np.repeat(values, sizes) + affinity + rng.normal(0, 0.2, len(cells)))
        scan[:] = np.clip(light * rng.uniform(0.7, 1.4), 1, 46_000).round(1)
    return scans


def write(path, content):
    """Write bytes, gzipped if the name ends in .gz."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(content, mtime=0) if path.suffix.lower() == ".gz" else content)
    return path


def write_scans(folder, chip, scans, *, names=None, writer=None, days=None):
    names = names or [f"GSM{k + 1}.CEL" for k in range(len(scans))]
    return [
        write(Path(folder) / name, (writer or binary_cel)(chip, scan, day=day))
        for name, scan, day in zip(names, scans, days or [SCAN_DAY] * len(scans), strict=True)
    ]


def raw_tar(members):
    """A tar file of {name: bytes}. Unlike `write`, it gzips nothing."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


# CEL files


def _scanner_line(chip, day):
    when = f"{day:%m/%d/%y} 10:20:15" if day else ""
    return (
        f"[0..46000]  sample:CLS=1167 RWS=1167 XIN=3  YIN=3  VE=17        2.0 {when}    "
        f"\x14  \x14 {chip.name}.1sq " + "\x14  " * 8 + "\x14 6"
    )


def _header(chip, day):
    return (
        f"Cols={chip.columns}\nRows={chip.rows}\nTotalX={chip.columns}\nTotalY={chip.rows}\n"
        "OffsetX=0\nOffsetY=0\nGridCornerUL=1 1\nGridCornerUR=999 1\nGridCornerLR=999 999\n"
        "GridCornerLL=1 999\nAxis-invertX=0\nAxisInvertY=0\nswapXY=0\n"
        f"DatHeader={_scanner_line(chip, day)}\nAlgorithm=Percentile\nAlgorithmParameters=Percentile:75\n"
    )


def text_cel(chip, scan, *, day=SCAN_DAY):
    """Version 3, with Windows line ends."""
    cells = "".join(
        f"{cell % chip.columns:3}\t{cell // chip.columns:3}\t{value:.1f}\t12.5\t 25\n"
        for cell, value in enumerate(scan.tolist())
    )
    text = (
        f"[CEL]\nVersion=3\n\n[HEADER]\n{_header(chip, day)}\n"
        f"[INTENSITY]\nNumberCells={len(scan)}\nCellHeader=X\tY\tMEAN\tSTDV\tNPIXELS\n{cells}\n"
        "[MASKS]\nNumberCells=0\nCellHeader=X\tY\n\n"
        "[OUTLIERS]\nNumberCells=2\nCellHeader=X\tY\n1\t0\n2\t2\n\n"
        "[MODIFIED]\nNumberCells=0\nCellHeader=X\tY\tORIGMEAN\n"
    )
    return text.replace("\n", "\r\n").encode()


def binary_cel(chip, scan, *, day=SCAN_DAY):
    """Version 4."""
    cells = np.zeros(len(scan), [("mean", "<f4"), ("deviation", "<f4"), ("pixels", "<i2")])
    cells["mean"], cells["deviation"], cells["pixels"] = scan, 12.5, 25
    texts = (_header(chip, day).encode(), b"Percentile", b"Percentile:75")
    return (
        struct.pack("<5i", 64, 4, chip.rows, chip.columns, len(scan))
        + b"".join(struct.pack("<i", len(text)) + text for text in texts)
        + struct.pack("<4i", 2, 2, 0, 0)
        + cells.tobytes()
        + struct.pack("<4h", 1, 0, 2, 2)
    )


def _narrow(content):
    return struct.pack(">i", len(content)) + content


def _wide(text):
    return struct.pack(">i", len(text)) + text.encode("utf-16-be")


def _console_header(kind, parameters, parents):
    content = (
        _narrow(kind) + _narrow(b"0-0") + _wide("") + _wide("en-US") + struct.pack(">i", len(parameters))
    )
    for key, value in parameters.items():
        if isinstance(value, int):
            stored = _narrow(struct.pack(">i12x", value)) + _wide("text/x-calvin-integer-32")
        elif isinstance(value, float):
            stored = _narrow(struct.pack(">f12x", value)) + _wide("text/x-calvin-float")
        else:
            stored = _narrow(value.ljust(100, "\0").encode("utf-16-be")) + _wide("text/plain")
        content += _wide(f"affymetrix-{key}") + stored
    return content + struct.pack(">i", len(parents)) + b"".join(parents)


def command_console_cel(chip, scan, *, day=SCAN_DAY):
    scanner = {"dat-header": _scanner_line(chip, day), "scan-date": f"{day}T10:20:15Z" if day else ""}
    header = _console_header(
        b"affymetrix-calvin-intensity",
        {"array-type": chip.name, "cel-cols": chip.columns, "cel-rows": chip.rows}
        | {"algorithm-name": "Percentile"}
        | {
            f"algorithm-param-Grid{corner}{axis}": 1.0 for corner in ("UL", "UR", "LR", "LL") for axis in "XY"
        },
        [_console_header(b"affymetrix-calvin-scan-acquisition", scanner, [])],
    )
    tables = [
        ("Intensity", 6, ["Intensity"], np.asarray(scan, ">f4")),
        ("StdDev", 6, ["StdDev"], np.full(len(scan), 12.5, ">f4")),
        ("Pixel", 2, ["Pixel"], np.full(len(scan), 25, ">i2")),
        ("Outlier", 2, ["X", "Y"], np.array([[1, 0], [2, 2]], ">i2")),
        ("Mask", 2, ["X", "Y"], np.zeros((0, 2), ">i2")),
    ]
    content = struct.pack(">BBiI", 59, 1, 1, 10 + len(header)) + header
    group = _wide("Default Group")
    content += struct.pack(">IIi", 0, len(content) + 12 + len(group), len(tables)) + group
    for name, code, fields, values in tables:
        about = _wide(name) + struct.pack(">iI", 0, len(fields))
        about += b"".join(_wide(field) + struct.pack(">Bi", code, values.itemsize) for field in fields)
        about += struct.pack(">I", len(values))
        start = len(content) + 8 + len(about)
        content += struct.pack(">II", start, start + values.nbytes) + about + values.tobytes()
    return content


CEL_WRITERS = {"text": text_cel, "binary": binary_cel, "command-console": command_console_cel}


# Layouts


def _probes(chip, cells):
    """Atom, x, y, probe base and target base of a set's cells. Mismatches come first, as on real chips."""
    for atom, cell in enumerate(cells.tolist()):
        y, x = divmod(cell, chip.columns)
        target, complement = ("AT", "CG", "GC", "TA")[atom % 4]
        yield atom, x, y + 1, target, target
        yield atom, x, y, complement, target


def text_cdf(chip):
    count = len(chip.probe_sets)
    parts = [
        f"[CDF]\nVersion=GC3.0\n\n[Chip]\nName={chip.name}\nRows={chip.rows}\nCols={chip.columns}\n"
        f"NumberOfUnits={count}\nMaxUnit={count}\nNumQCUnits=0\nChipReference=\n\n"
    ]
    for unit, (name, cells) in enumerate(chip.probe_sets.items(), 1):
        counts = f"NumAtoms={len(cells)}\nNumCells={2 * len(cells)}\n"
        parts.append(
            f"[Unit{unit}]\nName=NONE\nDirection=2\n{counts}UnitNumber={unit}\nUnitType=3\nNumberBlocks=1\n\n"
            f"[Unit{unit}_Block1]\nName={name}\nBlockNumber=1\n{counts}"
            f"StartPosition=0\nStopPosition={len(cells) - 1}\n"
            "CellHeader=X\tY\tPROBE\tFEAT\tQUAL\tEXPOS\tPOS\tCBASE\tPBASE\tTBASE\tATOM\tINDEX\t"
            "CODONIND\tCODON\tREGIONTYPE\tREGION\n"
        )
        parts += (
            f"Cell{k}={x}\t{y}\tN\tcontrol\t{name}\t{atom}\t13\t{target}\t{probe}\t{target}\t{atom}\t"
            f"{x + chip.columns * y}\t-1\t-1\t99\t\n"
            for k, (atom, x, y, probe, target) in enumerate(_probes(chip, cells), 1)
        )
        parts.append("\n")
    return "".join(parts).replace("\n", "\r\n").encode()


def binary_cdf(chip):
    units = [
        struct.pack("<HBiiiiB", 1, 2, len(cells), 1, 2 * len(cells), unit, 2)
        + struct.pack("<iiBBii64s", len(cells), 2 * len(cells), 2, 2, 0, 0, name.encode())
        + b"".join(
            struct.pack("<iHHi2s", atom, x, y, atom, (probe + target).lower().encode())
            for atom, x, y, probe, target in _probes(chip, cells)
        )
        for unit, (name, cells) in enumerate(chip.probe_sets.items())
    ]
    head = struct.pack("<iiHHiii", 67, 1, chip.columns, chip.rows, len(units), 0, 0)
    head += b"".join(struct.pack("64s", name.encode()) for name in chip.probe_sets)
    positions = len(head) + 4 * len(units) + np.cumsum([0, *map(len, units[:-1])])
    return head + positions.astype("<i4").tobytes() + b"".join(units)


_R_NULL = struct.pack(">i", 254)


def _r_text(text):
    return struct.pack(">i", 0x40009) + _narrow(text.encode())


def _r_pairs(items):
    return b"".join(struct.pack(">ii", 0x402, 1) + _r_text(key) + value for key, value in items) + _R_NULL


def _r_integers(values, attributes=()):
    content = (
        struct.pack(">ii", 0x20D if attributes else 13, len(values)) + np.asarray(values, ">i4").tobytes()
    )
    return content + _r_pairs(attributes) if attributes else content


def _pjw_hash(text):
    value = 0
    for byte in text.encode():
        value = (value << 4) + byte
        value = (value ^ (value & 0xF0000000) >> 24) & 0x0FFFFFFF
    return value


def _r_environment(items):
    """A hash table. R finds a name only in the bucket that its hash points to."""
    table = [[] for _ in items]
    for item in items:
        table[_pjw_hash(item[0]) % len(table)].append(item)
    buckets = b"".join(map(_r_pairs, table))
    return struct.pack(">iii", 4, 0, 242) + _R_NULL + struct.pack(">ii", 19, len(items)) + buckets + _R_NULL


def cdf_rda(chip, *, with_size=True):
    """The R data of a cdf package, not compressed."""
    headings = struct.pack(">ii", 19, 2) + _R_NULL + struct.pack(">ii", 16, 2) + _r_text("pm") + _r_text("mm")
    matrices = [
        (
            name,
            _r_integers(
                np.concatenate([cells, cells + chip.columns]) + 1,
                [("dim", _r_integers([len(cells), 2])), ("dimnames", headings)],
            ),
        )
        for name, cells in chip.probe_sets.items()
    ]
    saved = [(f"{chip.r_name}cdf", _r_environment(matrices))]
    if with_size:
        sides = [("NROW", _r_integers([chip.rows])), ("NCOL", _r_integers([chip.columns]))]
        saved.append((f"{chip.r_name}dim", _r_environment(sides)))
    return b"RDX2\nX\n" + struct.pack(">iii", 2, 0x40202, 0x20300) + _r_pairs(saved)


def cdf_package(chip):
    """The gzipped tarball that Bioconductor serves as `chip.package_name`."""
    package = f"{chip.r_name}cdf"
    members = {
        f"{package}/DESCRIPTION": f"Package: {package}\nVersion: 2.18.0\n".encode(),
        f"{package}/data/{package}.rda": gzip.compress(cdf_rda(chip), mtime=0),
    }
    return gzip.compress(raw_tar(members), mtime=0)


LAYOUT_WRITERS = {"text": text_cdf, "binary": binary_cdf, "rda": cdf_rda, "package": cdf_package}


def write_reference_study(folder):
    """The seven scans and the layout that affy's stored answers are for. Returns their paths."""
    chip = make_chip()
    writers = [binary_cel, command_console_cel, binary_cel, text_cel, binary_cel, text_cel, binary_cel]
    paths = [
        write(Path(folder) / f"GSM{k}.CEL", writer(chip, scan))
        for k, (writer, scan) in enumerate(zip(writers, simulate_scans(chip, 7), strict=True), 1)
    ]
    return paths, write(Path(folder) / "Tiny.CDF", text_cdf(chip))


def mutations(content, count, seed):
    """Seeded damage of every sort, more often near the start, where the headers are."""
    rng = np.random.default_rng(seed)
    extremes = [
        b"\xff\xff\xff\xff",
        b"\xff\xff\xff\x7f",
        b"\x7f\xff\xff\xff",
        bytes(4),
        b"9" * 30,
        b"-1",
        b"\n[",
    ]
    for _ in range(count):
        damaged = bytearray(content)
        for _ in range(rng.integers(1, 4)):
            at = int(len(damaged) * rng.random() ** rng.choice([1, 3]))
            extreme = extremes[rng.integers(len(extremes))]
            match rng.integers(7):
                case 0:
                    del damaged[at:]
                case 1:
                    del damaged[at : at + rng.integers(1, 40)]
                case 2:
                    damaged[at:at] = extreme
                case 3 | 4:
                    damaged[at : at + len(extreme)] = extreme
                case _:
                    damaged[at : at + 1] = rng.bytes(1)
        yield bytes(damaged)
