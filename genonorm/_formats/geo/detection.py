"""Telling GEO's formats apart by their content, and checking that a file is whole."""

import re
from pathlib import Path
from typing import Literal

from ..streams import open_bytes
from .deposit import Deposit, cut_short
from .series_matrix import read_series_matrix
from .soft_deposit import read_soft

_HEAD_BYTES = 4096
_SOFT = re.compile(r"\^(DATABASE|SERIES|PLATFORM|SAMPLE|DATASET|ANNOTATION)\b", re.IGNORECASE)
_SERIES_MATRIX = re.compile(r"!(Series|Sample)_\w+\t")


def _head(path: Path) -> str:
    with open_bytes(path) as stream:
        return stream.read(_HEAD_BYTES).decode("utf-8-sig", errors="replace").lstrip()


def geo_format(path: Path) -> Literal["series matrix", "soft"] | None:
    head = _head(path)
    if _SERIES_MATRIX.match(head):
        return "series matrix"
    return "soft" if _SOFT.match(head) else None


def _not_geo(path: Path) -> ValueError:
    head = _head(path)
    if not head:
        return ValueError(f"{path} is empty. Download or copy it again.")
    if head.startswith("<"):
        return ValueError(f"{path} is a web page, not GEO data. A proxy or a busy server may have sent it.")
    return ValueError(
        f"{path} is not a GEO series matrix or SOFT file: it starts with {head[:40]!r}. "
        "For a plain table, use genonorm.io.read_table."
    )


def read_study(path: Path, platform: str | None) -> Deposit:
    kind = geo_format(path)
    if kind is None:
        raise _not_geo(path)
    return read_series_matrix(path, platform) if kind == "series matrix" else read_soft(path, platform)


def check_whole(path: Path) -> None:
    """Raise ValueError unless this is a GEO file that ends by closing a table."""
    if geo_format(path) is None:
        raise _not_geo(path)
    tail = b""
    with open_bytes(path) as stream:
        while block := stream.read(2**20):
            tail = tail[-_HEAD_BYTES:] + block[-_HEAD_BYTES:]
    if not tail.rstrip().endswith(b"_table_end"):
        raise cut_short(path, "it does not end with a _table_end line")
