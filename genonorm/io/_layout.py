"""Finding the layout of a chip, checking that it fits, and keeping it parsed in the cache."""

import hashlib
import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from .._formats.affymetrix.cdf import Layout, parse_layout
from .._formats.affymetrix.cel import Scan
from .._formats.streams import open_bytes
from .._support.atomic import replacing
from .._support.downloads import cache_dir, fetch, mirror
from .._support.errors import DownloadError, InputError, NotOnServerError, TooLargeError
from .._support.limits import FILE_BYTES
from .._support.messages import note, warn
from ._assemble import PathLike, existing_file

_BIOCONDUCTOR = "https://bioconductor.org/packages/3.18/data/annotation/src/contrib/"
_PACKAGE_VERSION = "2.18.0"
# Gene 2.x ST, Exon, transcriptome and Clariom arrays, as `plain_name` spells them.
_WITHOUT_PACKAGE = re.compile(r"\w+gene2\dst|\w+ex10st|[hmr]ta\d|clariom")
_LISTED = re.compile(r"^Package: (\S+)\nVersion: ([\d.-]+)$", re.MULTILINE)
_GIVE_LAYOUT = "Give its CDF file or cdf package as {layout}."
_PARSED_FORMAT = 1  # raise it when a parser's results change


def plain_name(name: str) -> str:
    """A chip's name as Bioconductor spells it, so that HG-U133A, hgu133acdf and HG_U133A.CDF agree."""
    return re.sub(r"[^a-z0-9]", "", name.lower()).removesuffix("cdf")


def layout_for(scan: Scan, source: object, path: PathLike | None) -> Layout:
    """The layout at `path`, or else Bioconductor's for the chip, once it is known to fit the scan."""
    file = _download(scan.chip, source) if path is None else existing_file(path)
    layout = load_layout(file)
    described = f"The layout {file}" + (f", for {layout.name}," if layout.name else "")
    found = f"{source} is a scan of {scan}"
    needed, grid = int(layout.cells.max()) + 1, (layout.columns, layout.rows)
    if (layout.columns and grid != (scan.columns, scan.rows)) or needed > len(scan.intensities):
        size = f"{layout.columns} x {layout.rows}" if layout.columns else f"at least {needed:,}"
        raise InputError(f"{described} has {size} cells, but {found}. Give that chip's layout.")
    if not layout.name:
        if plain_name(scan.chip) not in plain_name(file.name):
            warn(f"{described} names no chip, so only its size was checked: {found}.")
    elif plain_name(layout.name) != plain_name(scan.chip):
        warn(
            f"The layout {file} is named {layout.name}, but {found}. That is expected of a custom layout "
            "made for this chip. With another chip's layout, every value is meaningless."
        )
    return layout


def _download(chip: str, source: object) -> Path:
    if not plain_name(chip):
        raise InputError(f"{source} does not name its chip, so no layout can be downloaded.", _GIVE_LAYOUT)
    package, site = f"{plain_name(chip)}cdf", mirror("GENONORM_LAYOUT_URL", _BIOCONDUCTOR)
    folder, may_exist = cache_dir() / "layouts", not _WITHOUT_PACKAGE.match(package)

    def download(name: str) -> Path:
        what = f"the layout of {chip}"
        fetch(site + name, f"layouts/{name}", what, load_layout, remedy=_GIVE_LAYOUT, patient=may_exist)
        return folder / name

    cached = next(folder.glob(f"{package}_*.tar.gz"), None)
    try:
        return download(cached.name if cached else f"{package}_{_PACKAGE_VERSION}.tar.gz")
    except DownloadError as error:
        if may_exist and not isinstance(error, NotOnServerError):
            raise
        if may_exist and (version := _listed_versions(site).get(package)):
            return download(f"{package}_{version}.tar.gz")
        raise NotOnServerError(
            f"Bioconductor has no cdf package for the chip {chip}. It has none for Gene 2.x ST, Exon, HTA, MTA "
            f"or Clariom arrays. {error.cause}",
            "Give a CDF file or Brainarray's cdf package for the chip as {layout}. For a study on GEO, its "
            "accession gives the values that its authors computed.",
            chip=chip,
        ) from None


def _listed_versions(site: str) -> dict[str, str]:
    """A few packages have a version of their own, which the repository's index gives."""

    def read(index: Path) -> dict[str, str]:
        if not (found := _LISTED.findall(index.read_text("utf-8", errors="replace"))):
            raise InputError("the page lists no packages")
        return dict(found)

    with suppress(DownloadError):
        return fetch(f"{site}PACKAGES", "layouts/PACKAGES", "the list of layouts", read, patient=False)
    return {}


def load_layout(path: Path) -> Layout:
    """Parsing takes seconds, so the result is cached under a hash of the file's bytes."""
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
        with open_bytes(path) as stream:
            return parse_layout(stream)
    except ValueError as error:
        if isinstance(error, TooLargeError) or str(error).startswith(str(path)):
            raise  # the stream's own errors are complete
        raise InputError(
            f"Cannot read the layout {path}: {str(error).rstrip('.')}. "
            "Give a whole CDF file, cdf package (.tar.gz) or its .rda."
        ) from error.__cause__
