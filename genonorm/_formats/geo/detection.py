"""Telling GEO's formats apart by their content, and checking that a file is whole."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from ..._support.errors import InputError
from ..archive import open_collection
from ..streams import blocks, cut_short, drain, first_bytes, open_bytes
from .deposit import Deposit
from .series_matrix import read_series_matrix
from .soft import read_records, read_soft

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


def refuse_page(path: Path) -> None:
    head = _head(path)
    if not head:
        raise InputError(f"{path} is empty.", "Download or copy it again.")
    if head.startswith("<"):
        raise InputError(f"{path} is a web page, not GEO data. A proxy or a busy server may have sent it.")


def _known_format(path: Path) -> str:
    if (kind := geo_format(path)) is None:
        refuse_page(path)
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


def check_supplementary(path: Path, name: str) -> None:
    """Raise ValueError for a web page, an empty file, or an archive or a gzip file that is cut."""
    refuse_page(path)
    if name.lower().endswith((".tar", ".zip", ".xlsx")):
        with open_collection(path):
            return
    with open_bytes(path) as stream:
        drain(stream)


def check_whole(path: Path) -> None:
    """Raise ValueError unless this is a GEO file that ends by closing a table, or an old GDS file with a row."""
    kind, tail = _known_format(path), b""
    with open_bytes(path) as stream:
        for block in blocks(stream):
            tail = tail[-_HEAD_BYTES:] + block[-_HEAD_BYTES:]
    if tail.rstrip().endswith(b"_table_end"):
        return
    if kind == "soft" and tail.endswith(b"\n"):
        with open_bytes(path) as stream:
            if any(not record.is_marked for record in read_records(stream, path)) and stream.peek(1):
                return
    raise cut_short(path, "it does not end with a _table_end line")
