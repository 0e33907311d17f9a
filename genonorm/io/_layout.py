"""Finding the layout of a chip, checking that it fits, and keeping it parsed in the cache."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from .._formats.affymetrix import cdf, cdf_package
from .._formats.affymetrix.cdf import Layout
from .._formats.affymetrix.cel import Scan
from .._formats.streams import first_bytes, open_bytes, starts_like_tar
from .._support.atomic import replacing
from .._support.downloads import cache_dir, fetch, mirror
from .._support.errors import DownloadError, InputError, NotOnServerError, TooLargeError
from .._support.limits import FILE_BYTES
from .._support.messages import note, warn

_BIOCONDUCTOR = "https://bioconductor.org/packages/3.18/data/annotation/src/contrib/"
_PACKAGE_VERSION = "2.18.0"
# Gene 2.x ST, Exon, transcriptome and Clariom arrays, as `plain_name` spells them.
_WITHOUT_PACKAGE = re.compile(r"\w+gene2\dst|\w+ex10st|[hmr]ta\d|clariom")
_GIVE_LAYOUT = "Give its CDF file or cdf package as {layout}."
_PARSED_FORMAT = 1  # raise it when a parser's results change


def plain_name(name: str) -> str:
    """A chip's name as Bioconductor spells it, so that HG-U133A, hgu133acdf and HG_U133A.CDF agree."""
    return re.sub(r"[^a-z0-9]", "", name.lower()).removesuffix("cdf")


def describe_chip(scan: Scan) -> str:
    return f"{scan.chip or 'an unnamed chip'} ({scan.columns} x {scan.rows} cells)"


def layout_for(scan: Scan, scan_name: str, path: str | os.PathLike[str] | None) -> Layout:
    """The layout at `path`, or else Bioconductor's for the chip, once it is known to fit the scan."""
    file = _download(scan.chip, scan_name) if path is None else Path(path).expanduser()
    layout = load_layout(file)
    described = f"The layout {file}" + (f", for {layout.name}," if layout.name else "")
    found = f"{scan_name} is a scan of {describe_chip(scan)}"
    if layout.columns and (layout.columns, layout.rows) != (scan.columns, scan.rows):
        raise InputError(
            f"{described} has {layout.columns} x {layout.rows} cells, but {found}. Give that chip's layout."
        )
    if layout.cells.max() >= len(scan.intensities):
        raise InputError(
            f"{described} has at least {int(layout.cells.max()) + 1:,} cells, but {found}. "
            "Give that chip's layout."
        )
    if not layout.name:
        if plain_name(scan.chip) not in plain_name(file.name):
            warn(f"{described} names no chip, so only its size was checked: {found}.")
    elif plain_name(layout.name) != plain_name(scan.chip):
        warn(
            f"The layout {file} is named {layout.name}, but {found}. That is expected of a custom layout "
            "made for this chip. With another chip's layout, every value is meaningless."
        )
    return layout


def _download(chip: str, scan_name: str) -> Path:
    if not plain_name(chip):
        raise InputError(f"{scan_name} does not name its chip, so no layout can be downloaded.", _GIVE_LAYOUT)
    package = f"{plain_name(chip)}cdf"
    has_none = _WITHOUT_PACKAGE.match(package) is not None

    def of_version(version: str) -> Path:
        name = f"{package}_{version}.tar.gz"
        options: dict[str, Any] = {"check": load_layout, "remedy": _GIVE_LAYOUT, "patient": not has_none}
        return fetch(_url(name), f"layouts/{name}", what=f"the layout of {chip}", **options)

    cached = next((cache_dir() / "layouts").glob(f"{package}_*.tar.gz"), None)
    version = cached.name.removesuffix(".tar.gz").partition("_")[2] if cached else _PACKAGE_VERSION
    try:
        return of_version(version)
    except DownloadError as error:
        if not has_none and not isinstance(error, NotOnServerError):
            raise
        if not has_none and (listed := _listed_version(package)):
            return of_version(listed)
        raise NotOnServerError(
            f"Bioconductor has no cdf package for the chip {chip}. It has none for Gene 2.x ST, Exon, HTA, MTA "
            f"or Clariom arrays. {error.cause}",
            "Give a CDF file or Brainarray's cdf package for the chip as {layout}. For a study on GEO, its "
            "accession gives the values that its authors computed.",
            chip=chip,
        ) from None


def _url(name: str) -> str:
    return mirror("GENONORM_LAYOUT_URL", _BIOCONDUCTOR) + name


def _listed_version(package: str) -> str | None:
    """A few packages have a version of their own, which the repository's index gives."""

    def versions(index: Path) -> dict[str, str]:
        text = index.read_text("utf-8", errors="replace")
        if not (found := re.findall(r"^Package: (\S+)\nVersion: ([\d.-]+)$", text, re.MULTILINE)):
            raise InputError("the page lists no packages")
        return dict(found)

    with suppress(DownloadError):
        index = fetch(
            _url("PACKAGES"), "layouts/PACKAGES", what="the list of layouts", check=versions, patient=False
        )
        return versions(index).get(package)
    return None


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
    # It may be absent, or damaged in any of the ways that a zip file can be.
    with suppress(Exception), parsed.open("rb") as file, np.load(file, allow_pickle=False) as saved:
        name, columns, rows = (saved[key].item() for key in ("name", "columns", "rows"))
        return Layout(name, columns, rows, saved["probe_sets"], saved["sizes"], saved["cells"])
    layout = _parse(path)
    try:
        parsed.parent.mkdir(parents=True, exist_ok=True)
        with replacing(parsed) as draft:
            np.savez(draft, **vars(layout))
    except OSError as error:
        note(f"The layout {path} will be parsed again next time, as it cannot be cached: {error}")
    return layout


def _parse(path: Path) -> Layout:
    try:
        head = first_bytes(path)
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
        if isinstance(error, TooLargeError) or str(error).startswith(str(path)):
            raise  # the stream's own errors are complete
        raise InputError(
            f"Cannot read the layout {path}: {str(error).rstrip('.')}. "
            "Give a whole CDF file, cdf package (.tar.gz) or its .rda."
        ) from error.__cause__
