"""Finding the layout of a chip, checking that it fits, and keeping it parsed in the cache."""

import hashlib
import logging
import os
import re
from pathlib import Path

import numpy as np

from .._formats.affymetrix import cdf, cdf_package
from .._formats.affymetrix.cdf import Layout
from .._formats.affymetrix.cel import Scan
from .._formats.streams import open_bytes
from .._support.atomic import replacing
from .._support.downloads import cache_dir, fetch, mirror
from .._support.limits import FILE_BYTES
from .._support.messages import warn

_log = logging.getLogger(__name__)

_BIOCONDUCTOR = "https://bioconductor.org/packages/3.18/data/annotation/src/contrib/"
_PACKAGE_VERSION = "2.18.0"
_PARSED_FORMAT = 1  # raise it when a parser's results change


def plain_name(name: str) -> str:
    """A chip's name as Bioconductor spells it, so that HG-U133A, hgu133acdf and HG_U133A.CDF agree."""
    return re.sub(r"[^a-z0-9]", "", name.lower()).removesuffix("cdf")


def describe_chip(scan: Scan) -> str:
    return f"{scan.chip or 'an unnamed chip'} ({scan.columns} x {scan.rows} cells)"


def starts_like_tar(head: bytes) -> bool:
    return head[257:262] == b"ustar"


def layout_for(scan: Scan, scan_name: str, path: str | os.PathLike[str] | None) -> Layout:
    """The layout at `path`, or else Bioconductor's for the chip, once it is known to fit the scan."""
    file = _download(scan.chip, scan_name) if path is None else Path(path).expanduser()
    layout = load_layout(file)
    described = f"The layout {file}" + (f", for {layout.name}," if layout.name else "")
    found = f"{scan_name} is a scan of {describe_chip(scan)}"
    if layout.columns and (layout.columns, layout.rows) != (scan.columns, scan.rows):
        raise ValueError(
            f"{described} has {layout.columns} x {layout.rows} cells, but {found}. Give that chip's layout."
        )
    if layout.cells.max() >= len(scan.intensities):
        raise ValueError(
            f"{described} has at least {int(layout.cells.max()) + 1:,} cells, but {found}. "
            "Give that chip's layout."
        )
    if not layout.name:
        if plain_name(scan.chip) not in plain_name(file.name):
            _log.warning("%s names no chip, so only its size was checked: %s.", described, found)
    elif plain_name(layout.name) != plain_name(scan.chip):
        warn(
            f"The layout {file} is named {layout.name}, but {found}. That is expected of a custom layout "
            "made for this chip. With another chip's layout, every value is meaningless."
        )
    return layout


def _download(chip: str, scan_name: str) -> Path:
    remedy = "Give its CDF file or cdf package as the layout."
    if not plain_name(chip):
        raise ValueError(f"{scan_name} does not name its chip, so no layout can be downloaded. {remedy}")
    package = f"{plain_name(chip)}cdf_{_PACKAGE_VERSION}.tar.gz"

    def check(path: Path) -> None:
        load_layout(path)

    url = mirror("GENONORM_LAYOUT_URL", _BIOCONDUCTOR) + package
    return fetch(url, f"layouts/{package}", what=f"the layout of {chip}", check=check, remedy=remedy)


def load_layout(path: Path) -> Layout:
    """Parsing takes seconds, so the result is cached under a hash of the file's bytes."""
    if not path.is_file():
        raise FileNotFoundError(
            f"The layout {path} is not a file. Give a CDF file, a cdf package or its .rda."
        )
    FILE_BYTES.check(path.stat().st_size, path)
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    parsed = cache_dir() / "layouts" / f"{digest[:32]}.v{_PARSED_FORMAT}.npz"
    try:
        with parsed.open("rb") as file, np.load(file, allow_pickle=False) as saved:
            name, columns, rows = (saved[key].item() for key in ("name", "columns", "rows"))
            return Layout(name, columns, rows, saved["probe_sets"], saved["sizes"], saved["cells"])
    except Exception as error:  # absent, or damaged in any of the ways that a zip file can be
        _log.debug("No usable parsed copy of %s: %r", path, error)
    layout = _parse(path)
    try:
        parsed.parent.mkdir(parents=True, exist_ok=True)
        with replacing(parsed) as draft:
            np.savez(draft, **vars(layout))
    except OSError as error:
        _log.info("The layout %s will be parsed again next time, as it cannot be cached: %s", path, error)
    return layout


def _parse(path: Path) -> Layout:
    try:
        with open_bytes(path) as stream:
            head = stream.read(512)
        with open_bytes(path) as stream:
            if cdf.TEXT_MAGIC.match(head):
                return cdf.parse_text_cdf(stream)
            if starts_like_tar(head):
                return cdf_package.parse_cdf_package(stream)
            if head.startswith(cdf.BINARY_MAGIC):
                return cdf.parse_binary_cdf(stream.read())
            if head.startswith(cdf_package.RDA_MAGIC):
                return cdf_package.parse_cdf_rda(stream.read())
        raise ValueError(f"it starts with {head[:20]!r}" if head else "it is empty")
    except ValueError as error:
        if str(error).startswith(str(path)):  # the stream's own errors are complete
            raise
        raise ValueError(
            f"Cannot read the layout {path}: {str(error).rstrip('.')}. "
            "Give a whole CDF file, cdf package (.tar.gz) or its .rda."
        ) from error.__cause__
