"""Where GEO keeps its files, and fetching them. The cache has the same folders as the site."""

import logging
import re
import tarfile
from collections.abc import Callable
from pathlib import Path
from typing import IO

from .._formats.geo import soft
from .._formats.geo.deposit import choose_platform
from .._formats.geo.detection import check_whole
from .._formats.streams import open_bytes, unpack_bytes
from .._support.downloads import cache_dir, fetch, mirror
from .._support.limits import FILE_BYTES

_log = logging.getLogger(__name__)

_SITE = "https://ftp.ncbi.nlm.nih.gov/geo/"
_SECTIONS = {"GSE": "series", "GDS": "datasets", "GPL": "platforms"}


def _folder(accession: str) -> str:
    prefix, digits = accession[:3], accession[3:]
    return f"{_SECTIONS[prefix]}/{prefix}{digits[:-3]}nnn/{accession}"


def _cached(location: str) -> Path:
    return cache_dir() / "geo" / location


def _url(location: str) -> str:
    return mirror("GENONORM_GEO_URL", _SITE) + location


def _fetch(location: str, what: str, check: Callable[[Path], None] = check_whole) -> Path:
    return fetch(_url(location), f"geo/{location}", what=what, check=check)


def _unknown(accession: str, location: str) -> FileNotFoundError:
    return FileNotFoundError(
        f"{accession} was not found at {_url(location)}: the accession is mistyped, private or withdrawn. "
        f"If you have its file, pass the path to genonorm.io.read_geo, or save it as {_cached(location)}."
    )


def dataset_file(accession: str) -> Path:
    location = f"{_folder(accession)}/soft/{accession}.soft.gz"
    try:
        return _fetch(location, accession)
    except FileNotFoundError:
        raise _unknown(accession, location) from None


def series_matrix_file(accession: str, platform: str | None) -> Path:
    """A series on one platform has one matrix; on several, each matrix has its platform in its name."""
    folder = f"{_folder(accession)}/matrix/"

    def location(on: str | None) -> str:
        return f"{folder}{accession}{f'-{on}' if on else ''}_series_matrix.txt.gz"

    def listed(page: Path) -> list[str]:
        found = re.findall(rf"{accession}-(GPL\d+)_series_matrix", page.read_text("utf-8", errors="replace"))
        if not found:
            raise ValueError("the page lists no series matrix")
        return found

    def check_listing(page: Path) -> None:
        listed(page)

    index = f"{folder}index.html"
    guesses = [location(platform), location(None)] if platform else [location(None)]
    if cached := [guess for guess in guesses if _cached(guess).is_file()]:
        return _fetch(cached[0], accession)
    if not _cached(index).is_file():
        for guess in guesses:
            try:
                return _fetch(guess, accession)
            except FileNotFoundError:
                continue
    try:
        page = fetch(
            _url(folder),
            f"geo/{index}",
            what=f"the list of platforms of {accession}",
            check=check_listing,
            remedy="Name the platform with platform=, or pass the path of a local copy.",
        )
    except FileNotFoundError:
        raise _unknown(accession, guesses[0]) from None
    return _fetch(location(choose_platform(listed(page), platform, accession)), accession)


def family_record(series: str, part: str, is_wanted: Callable[[soft.Record], bool], what: str) -> soft.Record:
    """One record from the top of a family file, whose download stops there. It is cached as `part`."""
    location = f"{_folder(series)}/soft/{series}_family.soft.gz"

    def excerpt(response: IO[bytes]) -> bytes:
        with unpack_bytes(response, "the family file") as stream:
            return soft.excerpt(stream, "the family file", is_wanted, what)

    def read(path: Path) -> soft.Record:
        with open_bytes(path) as stream:
            return soft.find_record(stream, path, is_wanted, what)

    def check(path: Path) -> None:
        read(path)

    stored = f"geo/{_excerpt_location(series, part)}"
    return read(fetch(_url(location), stored, what=what, check=check, excerpt=excerpt))


def _excerpt_location(series: str, part: str) -> str:
    return f"{_folder(series)}/soft/{series}_{part}.soft"


def platform_record(platform: str, series: str) -> soft.Record | None:
    """GEO's annotation of a platform, else the depositor's table from the series' family file, else None."""
    annotation = f"{_folder(platform)}/annot/{platform}.annot.gz"
    # Remembering that there is neither lets a second call work without the network.
    neither = _cached(f"{_excerpt_location(series, platform)}.absent")
    what = f"the gene symbols of {platform}"

    def describes(record: soft.Record) -> bool:
        return record.platform == platform

    has_none = neither.exists() or _cached(_excerpt_location(series, platform)).exists()
    if _cached(annotation).is_file() or not has_none:
        try:
            remedy = f"Save a local copy as {_cached(annotation)}, or call read_geo with annotate=False."
            path = fetch(_url(annotation), f"geo/{annotation}", what=what, check=check_whole, remedy=remedy)
        except FileNotFoundError:
            pass
        else:
            with open_bytes(path) as stream:
                return soft.find_record(stream, path, lambda record: record.platform is not None, what)
    if neither.exists():
        return None
    if series.startswith("GSE"):
        try:
            return family_record(series, platform, describes, what)
        except FileNotFoundError:
            pass
        except OSError as error:  # this was only a second chance, so the values are still returned
            _log.warning("%s", error)
            return None
    neither.parent.mkdir(parents=True, exist_ok=True)
    neither.touch()
    return None


def raw_archive(series: str) -> Path:
    return _fetch(f"{_folder(series)}/suppl/{series}_RAW.tar", f"the raw files of {series}", _check_tar)


def _check_tar(path: Path) -> None:
    size = path.stat().st_size
    FILE_BYTES.check(size, path)
    try:
        with tarfile.open(path, "r:") as archive:
            members = archive.getmembers()
    except tarfile.TarError as error:
        raise ValueError(f"{path} is cut short or is not a tar archive ({error}).") from None
    # tarfile accepts an archive cut between two members, but a whole one ends in blocks of zeros.
    if not members or members[-1].offset_data + members[-1].size + 2 * tarfile.BLOCKSIZE > size:
        raise ValueError(f"{path} is cut short: the archive has no end mark.")
