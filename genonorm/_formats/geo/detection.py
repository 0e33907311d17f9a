"""Telling GEO's formats apart by their content, and checking that a file is whole."""

import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from ..._support.errors import InputError
from ..streams import first_bytes, open_bytes
from .deposit import Deposit, cut_short
from .series_matrix import read_series_matrix
from .soft import read_records
from .soft_deposit import read_soft

_HEAD_BYTES = 4096
_SOFT = re.compile(r"\^(DATABASE|SERIES|PLATFORM|SAMPLE|DATASET|ANNOTATION)\b", re.IGNORECASE)
_SERIES_MATRIX = re.compile(r"!(Series|Sample)_\w+\t")


def _head(path: Path) -> str:
    return first_bytes(path, _HEAD_BYTES).decode("utf-8-sig", errors="replace").lstrip()


def geo_format(path: Path) -> Literal["series matrix", "soft"] | None:
    head = _head(path)
    if _SERIES_MATRIX.match(head):
        return "series matrix"
    return "soft" if _SOFT.match(head) else None


def _refuse_page(path: Path) -> None:
    head = _head(path)
    if not head:
        raise InputError(f"{path} is empty.", "Download or copy it again.")
    if head.startswith("<"):
        raise InputError(f"{path} is a web page, not GEO data. A proxy or a busy server may have sent it.")


def _known_format(path: Path) -> str:
    if (kind := geo_format(path)) is None:
        _refuse_page(path)
        raise InputError(
            f"{path} is not a GEO series matrix or SOFT file: it starts with {_head(path)[:40]!r}.",
            "For a plain table, use genonorm.io.read_table.",
            run_remedy="",
        )
    return kind


def read_deposit(paths: Sequence[Path], platform: str | None) -> Deposit:
    """From one file, or from the parts of a series matrix."""
    soft_files = [path for path in paths if _known_format(path) == "soft"]
    if soft_files and len(paths) > 1:
        raise InputError(f"{soft_files[0]} is a SOFT file, and only a series matrix comes in parts.")
    return read_soft(paths[0], platform) if soft_files else read_series_matrix(paths, platform)


def check_not_a_page(path: Path) -> bytes:
    """Raise ValueError for a web page, an empty file, or a gzip or zip file that is cut. Return the last bytes."""
    _refuse_page(path)
    tail = b""
    with open_bytes(path) as stream:
        while block := stream.read(2**20):
            tail = tail[-_HEAD_BYTES:] + block[-_HEAD_BYTES:]
    with path.open("rb") as file:
        if file.read(4) == b"PK\x03\x04" and not zipfile.is_zipfile(file):
            raise cut_short(path, "its list of contents is absent")
    return tail


def check_whole(path: Path) -> None:
    """Raise ValueError unless this is a GEO file that ends by closing a table, or an old GDS file with a row."""
    kind, tail = _known_format(path), check_not_a_page(path)
    if tail.rstrip().endswith(b"_table_end"):
        return
    if kind == "soft" and tail.endswith(b"\n"):
        with open_bytes(path) as stream:
            if any(not record.is_marked for record in read_records(stream, path)) and stream.peek(1):
                return
    raise cut_short(path, "it does not end with a _table_end line")
