"""Where GEO keeps its files, and fetching them. The cache has the same folders as the site."""

import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

from .._formats.geo import ncbi_counts
from .._formats.geo.deposit import Block, choose_platform
from .._formats.geo.detection import check_supplementary, check_whole
from .._formats.geo.soft import Record, find_record
from .._formats.streams import open_stored, unpack_bytes
from .._support.downloads import cache_dir, fetch, fetch_if_there, mirror
from .._support.errors import DownloadError, InputError, NotOnServerError

PLATFORM = re.compile(r"GPL[0-9]+")
SERIES = re.compile(r"GSE[0-9]+")

_SITE = "https://ftp.ncbi.nlm.nih.gov/geo/"
_COUNTS_SITE = "https://www.ncbi.nlm.nih.gov/geo/download/"
COUNTS_NAME = "{}_raw_counts_GRCh38.p13_NCBI.tsv.gz"
_HUMAN_GENES = "Human.GRCh38.p13.annot.tsv.gz"
_SECTIONS = {"GSE": "series", "GDS": "datasets", "GPL": "platforms"}


def _folder(accession: str) -> str:
    prefix, digits = accession[:3], accession[3:]
    return f"{_SECTIONS[prefix]}/{prefix}{digits[:-3]}nnn/{accession}"


def _cached(location: str) -> Path:
    return cache_dir() / "geo" / location


def _url(location: str) -> str:
    return mirror("GENONORM_GEO_URL", _SITE) + quote(location)


def _file(location: str, what: str, check: Callable[[Path], None] = check_whole) -> Path:
    fetch(_url(location), f"geo/{location}", what, check)
    return _cached(location)


def study_files(accession: str, platform: str | None) -> list[Path]:
    """A data set's file, or a series' matrix. That is named after its platform if there are several."""
    if accession.startswith("GDS"):
        guesses = [f"{_folder(accession)}/soft/{accession}.soft.gz"]
    else:
        stems = [f"{accession}-{platform}", accession] if platform else [accession]
        guesses = [f"{_folder(accession)}/matrix/{stem}_series_matrix.txt.gz" for stem in stems]
    is_listed = _cached(f"{_folder(accession)}/matrix/index.html").is_file()
    for guess in [guess for guess in guesses if _cached(guess).is_file()] or ([] if is_listed else guesses):
        with suppress(NotOnServerError):
            return [_file(guess, accession)]
    if accession.startswith("GSE"):
        with suppress(NotOnServerError):
            return _listed_files(accession, platform)
    raise NotOnServerError(
        f"{accession} was not found at {_url(guesses[0])}: the accession is mistyped, private or withdrawn.",
        "If it is public, GEO may have a passing fault: try again later. If you have its file, give that "
        "path in place of the accession, or save it as {target}.",
        target=_cached(guesses[0]),
    )


def _listed_files(accession: str, platform: str | None) -> list[Path]:
    """From the listing of a series' folder: it has several platforms, or is old and in parts."""
    folder, what = f"{_folder(accession)}/matrix/", f"the list of platforms of {accession}"
    remedy = "Name the platform, as in {platform:GPL96}, or give the path of a local copy."
    listed = fetch(
        _url(folder), f"geo/{folder}index.html", what, partial(_matrices, accession), remedy=remedy
    )
    names = [name for each in sorted(listed) for name in listed[each]]
    if platform or len(listed) == 1 or not _is_sequencing(accession, folder + names[0]):
        names = listed.get(choose_platform(listed, platform, accession) or "") or listed[""]
    return [_file(folder + name, accession) for name in names]


def _is_sequencing(accession: str, matrix: str) -> bool:
    """Whether a series has no arrays. An array's matrix is large, so only its opening lines are fetched."""

    def kinds(response: IO[bytes]) -> bytes:
        with unpack_bytes(response, accession) as stream:
            if b"!Series_" not in (head := stream.read(2**16)):
                raise InputError("the file is not a series matrix")
        return b"\n".join(re.findall(rb"!Series_type\t.*", head))

    location, what = f"geo/{_folder(accession)}/matrix/kinds.txt", f"the description of {accession}"
    text = fetch_if_there(_url(matrix), location, what, Path.read_bytes, excerpt=kinds) or b""
    return b"sequencing" in text and b"array" not in text


def _matrices(accession: str, page: Path) -> dict[str, list[str]]:
    """The names of each platform's files, in order. The platform is "" where the names give none."""
    pattern = rf"({accession}(?:-(GPL\d+))?_series_matrix(?:-(\d{{1,4}}))?\.txt\.gz)"
    parts: dict[str, dict[int, str]] = defaultdict(dict)
    for name, platform, number in re.findall(pattern, page.read_text("utf-8", errors="replace")):
        parts[platform][int(number or 0)] = name
    if not parts or any(0 not in names and max(names) != len(names) for names in parts.values()):
        raise InputError("the page does not list a whole series matrix")
    return {
        platform: [names[0]] if 0 in names else [names[number] for number in sorted(names)]
        for platform, names in parts.items()
    }


def _record_in(is_wanted: Callable[[Record], object], what: str, path: Path) -> Record:
    with open_stored(path) as file:
        return find_record(file, path, is_wanted, what)


def family_record(
    accession: str, part: str, is_wanted: Callable[[Record], object], what: str, fetcher: Any = fetch
) -> Any:
    """One record from the top of a family file, whose download stops there. It is cached as `part`."""

    def excerpt(response: IO[bytes]) -> bytes:
        return bytes(find_record(response, "the family file", is_wanted, what))

    stem, read = f"{_folder(accession)}/soft/{accession}", partial(_record_in, is_wanted, what)
    return fetcher(_url(f"{stem}_family.soft.gz"), f"geo/{stem}_{part}.soft", what, read, excerpt=excerpt)


def platform_symbols(platform: str, family: str | None) -> dict[str, str]:
    """From GEO's annotation of a platform, or else from the depositor's table in the family file of `family`."""
    annotation, what = f"{_folder(platform)}/annot/{platform}.annot.gz", f"the gene symbols of {platform}"

    def deposited() -> dict[str, str]:
        record = family and family_record(
            family, platform, lambda r: r.platform == platform, what, fetch_if_there
        )
        return record.symbols() if record else {}

    has_excerpt = family and _cached(f"{_folder(family)}/soft/{family}_{platform}.soft").is_file()
    if has_excerpt and not _cached(annotation).is_file() and (symbols := deposited()):
        return symbols
    read = partial(_record_in, lambda record: record.platform is not None and record.tables, what)
    record = fetch_if_there(_url(annotation), f"geo/{annotation}", what, read)
    return (record and record.symbols()) or deposited()


def _counts_url(query: str) -> str:
    return f"{mirror('GENONORM_GEO_COUNTS_URL', _COUNTS_SITE, folder=False)}?type=rnaseq_counts&{query}"


def ncbi_counts_of(series: str) -> Block | None:
    """The counts that NCBI computes for most human RNA-seq series."""
    name = COUNTS_NAME.format(series)
    url, what = _counts_url(f"acc={series}&format=file&file={name}"), f"NCBI's counts for {series}"
    return fetch_if_there(url, f"geo/{_folder(series)}/counts/{name}", what, ncbi_counts.read_counts)


def human_symbols() -> dict[str, str]:
    url = _counts_url(f"format=file&file={_HUMAN_GENES}")
    return fetch(url, f"geo/genes/{_HUMAN_GENES}", "NCBI's human gene symbols", ncbi_counts.read_symbols)


def supplementary_url(series: str, name: str) -> str:
    return _url(f"{_folder(series)}/suppl/{name}")


def supplementary_file(series: str, name: str) -> Path:
    if not re.fullmatch(r"[^./\\\0][^/\\:\0]*", name):  # it comes from a file, and becomes a path
        raise DownloadError(f"{series} lists a supplementary file whose name, {name!r}, cannot be stored.")
    return _file(f"{_folder(series)}/suppl/{name}", name, partial(check_supplementary, name=name))
