"""Where GEO keeps its files, and fetching them. The cache has the same folders as the site."""

import re
import tarfile
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

from .._formats.geo import ncbi_counts, soft
from .._formats.geo.deposit import choose_platform
from .._formats.geo.detection import check_not_a_page, check_whole
from .._formats.streams import open_bytes, unpack_bytes
from .._formats.tables.archive import tar_files
from .._support.downloads import Check, cache_dir, fetch, fetch_if_there, mirror
from .._support.errors import DownloadError, InputError, NotOnServerError
from .._support.limits import FILE_BYTES

PLATFORM = re.compile(r"GPL[0-9]+")
SERIES = re.compile(r"GSE[0-9]+")

_SITE = "https://ftp.ncbi.nlm.nih.gov/geo/"
_COUNTS_SITE = "https://www.ncbi.nlm.nih.gov/geo/download/"
_HUMAN_GENES = "Human.GRCh38.p13.annot.tsv.gz"
_SECTIONS = {"GSE": "series", "GDS": "datasets", "GPL": "platforms"}


def _folder(accession: str) -> str:
    prefix, digits = accession[:3], accession[3:]
    return f"{_SECTIONS[prefix]}/{prefix}{digits[:-3]}nnn/{accession}"


def _cached(location: str) -> Path:
    return cache_dir() / "geo" / location


def _url(location: str) -> str:
    return mirror("GENONORM_GEO_URL", _SITE) + quote(location)


def _fetch(location: str, what: str, check: Check = check_whole) -> Path:
    return fetch(_url(location), f"geo/{location}", what=what, check=check)


def _unknown(accession: str, location: str) -> NotOnServerError:
    return NotOnServerError(
        f"{accession} was not found at {_url(location)}: the accession is mistyped, private or withdrawn.",
        "If it is public, GEO may have a passing fault: try again later. If you have its file, give that "
        "path in place of the accession, or save it as {target}.",
        target=_cached(location),
    )


def dataset_file(accession: str) -> Path:
    location = f"{_folder(accession)}/soft/{accession}.soft.gz"
    try:
        return _fetch(location, accession)
    except NotOnServerError:
        raise _unknown(accession, location) from None


def series_matrix_files(accession: str, platform: str | None) -> list[Path]:
    """A series has a matrix for each platform, named after it if there are several. An old one may be in parts."""
    folder = f"{_folder(accession)}/matrix/"
    stems = [f"{accession}-{platform}", accession] if platform else [accession]
    guesses = [f"{folder}{stem}_series_matrix.txt.gz" for stem in stems]
    if cached := [guess for guess in guesses if _cached(guess).is_file()]:
        return [_fetch(cached[0], accession)]
    if not _cached(f"{folder}index.html").is_file():
        for guess in guesses:
            with suppress(NotOnServerError):
                return [_fetch(guess, accession)]
    try:
        page = fetch(
            _url(folder),
            f"geo/{folder}index.html",
            what=f"the list of platforms of {accession}",
            check=partial(_listed_matrices, accession),
            remedy="Name the platform, as in {platform:GPL96}, or give the path of a local copy.",
        )
    except NotOnServerError:
        raise _unknown(accession, guesses[0]) from None
    listed = _listed_matrices(accession, page)
    names = [folder + name for each in sorted(listed) for name in listed[each]]
    if platform is None and len(listed) > 1 and _is_sequencing(accession, names[0]):
        return [_fetch(name, accession) for name in names]
    chosen = choose_platform(listed, platform, accession)
    return [_fetch(folder + name, accession) for name in listed.get(chosen or "") or listed[""]]


def _is_sequencing(accession: str, matrix: str) -> bool:
    """Whether a series has no arrays. An array's matrix is large, so only its opening lines are fetched."""

    def kinds(response: IO[bytes]) -> bytes:
        with unpack_bytes(response, accession) as stream:
            if b"!Series_" not in (head := stream.read(2**16)):
                raise InputError("the file is not a series matrix")
        return b"\n".join(re.findall(rb"!Series_type\t.*", head))

    location, what = f"geo/{_folder(accession)}/matrix/kinds.txt", f"the description of {accession}"
    try:
        text = fetch(_url(matrix), location, what=what, check=Path.stat, excerpt=kinds).read_bytes()
    except NotOnServerError:
        return False
    return b"sequencing" in text and b"array" not in text


def _listed_matrices(accession: str, page: Path) -> dict[str, list[str]]:
    """The names of each platform's files, in order. The platform is "" where the names give none."""
    pattern = rf"({accession}(?:-(GPL\d+))?_series_matrix(?:-(\d{{1,4}}))?\.txt\.gz)"
    parts: dict[str, dict[int, str]] = defaultdict(dict)
    for name, platform, number in re.findall(pattern, page.read_text("utf-8", errors="replace")):
        parts[platform][int(number or 0)] = name
    if not parts:
        raise InputError("the page lists no series matrix")
    if any(0 not in names and max(names) != len(names) for names in parts.values()):
        raise InputError("the page lacks a part of the series matrix")
    return {
        platform: [names[0]] if 0 in names else [names[number] for number in sorted(names)]
        for platform, names in parts.items()
    }


def family_record(
    accession: str,
    part: str,
    is_wanted: Callable[[soft.Record], bool],
    what: str,
    fetcher: Callable[..., Any] = fetch,
) -> Any:
    """One record from the top of a family file, whose download stops there. It is cached as `part`."""

    def excerpt(response: IO[bytes]) -> bytes:
        with unpack_bytes(response, "the family file") as stream:
            return soft.excerpt(stream, "the family file", is_wanted, what)

    read = partial(_record_in, is_wanted=is_wanted, what=what)
    url = _url(f"{_folder(accession)}/soft/{accession}_family.soft.gz")
    path = fetcher(url, f"geo/{_excerpt_location(accession, part)}", what=what, check=read, excerpt=excerpt)
    return path and read(path)


def _record_in(path: Path, is_wanted: Callable[[soft.Record], bool], what: str) -> soft.Record:
    with open_bytes(path) as stream:
        return soft.find_record(stream, path, is_wanted, what)


def _excerpt_location(accession: str, part: str) -> str:
    return f"{_folder(accession)}/soft/{accession}_{part}.soft"


def platform_symbols(platform: str, family: str | None) -> dict[str, str]:
    """From GEO's annotation of a platform, or else from the depositor's table in the family file of `family`."""
    annotation = f"{_folder(platform)}/annot/{platform}.annot.gz"
    what = f"the gene symbols of {platform}"

    def deposited() -> dict[str, str]:
        record = family and family_record(
            family, platform, lambda record: record.platform == platform, what, fetch_if_there
        )
        return soft.platform_symbols(record) if record else {}

    has_excerpt = family and _cached(_excerpt_location(family, platform)).is_file()
    if has_excerpt and not _cached(annotation).is_file() and (symbols := deposited()):
        return symbols
    path = fetch_if_there(_url(annotation), f"geo/{annotation}", what=what, check=check_whole)
    record = _record_in(path, lambda record: record.platform is not None, what) if path else None
    return (soft.platform_symbols(record) if record else {}) or deposited()


def _counts_url(file: str, series: str | None = None) -> str:
    site = mirror("GENONORM_GEO_COUNTS_URL", _COUNTS_SITE, folder=False)
    return f"{site}?type=rnaseq_counts&{f'acc={series}&' if series else ''}format=file&file={file}"


def counts_file(series: str) -> Path | None:
    """The counts that NCBI computes for most human RNA-seq series."""
    name = f"{series}_raw_counts_GRCh38.p13_NCBI.tsv.gz"
    return fetch_if_there(
        _counts_url(name, series),
        f"geo/{_folder(series)}/counts/{name}",
        what=f"NCBI's counts for {series}",
        check=ncbi_counts.check_counts,
    )


def human_symbols() -> dict[str, str]:
    """By Entrez id and by Ensembl id."""
    url, what = _counts_url(_HUMAN_GENES), "NCBI's human gene symbols"
    return ncbi_counts.read_symbols(
        fetch(url, f"geo/genes/{_HUMAN_GENES}", what=what, check=ncbi_counts.check_symbols)
    )


def supplementary_url(series: str, name: str) -> str:
    return _url(f"{_folder(series)}/suppl/{name}")


def supplementary_file(series: str, name: str) -> Path:
    if not re.fullmatch(r"[^./\\\0][^/\\:\0]*", name):  # it comes from a file, and becomes a path
        raise DownloadError(f"{series} lists a supplementary file whose name, {name!r}, cannot be stored.")
    check = _check_tar if name.lower().endswith(".tar") else check_not_a_page
    return _fetch(f"{_folder(series)}/suppl/{name}", name, check)


def raw_archive(series: str) -> Path:
    return supplementary_file(series, f"{series}_RAW.tar")


def _check_tar(path: Path) -> None:
    FILE_BYTES.check(path.stat().st_size, path)
    try:
        with tarfile.open(path, "r:") as archive:
            if not tar_files(archive, path):
                raise tarfile.ReadError("it holds no files")
    except tarfile.TarError as error:
        raise InputError(f"{path} is cut short or is not a tar archive ({error}).") from None
