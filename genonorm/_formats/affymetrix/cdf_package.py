"""Affymetrix chip layouts from a Bioconductor or Brainarray cdf package, or the .rda file inside one."""

import io
import re
import tarfile
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..._support.limits import DECOMPRESSED_BYTES
from ..streams import drain, unpack_bytes
from .cdf import Layout, build_layout

RDA_MAGIC = (b"RDX2\n", b"RDX3\n")
_RDA_NAME = re.compile(r"(^|/)data/[^./][^/]*cdf\.rda(ta)?$", re.IGNORECASE)


def parse_cdf_package(stream: io.BufferedReader) -> Layout:
    found = []
    try:
        with tarfile.open(fileobj=stream, mode="r|") as package:
            for member in package:
                if member.isreg() and _RDA_NAME.search(member.name):
                    DECOMPRESSED_BYTES.check(member.size, member.name)
                    found.append(package.extractfile(member).read())  # type: ignore[union-attr]
    except tarfile.TarError as error:
        raise ValueError(f"it is cut short or corrupt ({error})") from None
    drain(stream)
    if len(found) != 1:
        raise ValueError(f"a cdf package holds one file data/<chip>cdf.rda, and it holds {len(found)}")
    with unpack_bytes(io.BytesIO(found[0]), "its .rda file") as rda:
        return parse_cdf_rda(rda.read())


def parse_cdf_rda(data: bytes) -> Layout:
    """The file saves two environments: <chip>cdf, of one matrix per probe set, and <chip>dim."""
    from rdata import parser

    if not data.startswith(RDA_MAGIC):
        raise ValueError("it holds no R data")
    # A compact sequence takes a few bytes to claim any length, and no layout has one.
    expanders = {key: value for key, value in parser.DEFAULT_ALTREP_MAP.items() if b"compact" not in key}
    try:
        # rdata's conversion would triple the time, so read the parsed objects as they are.
        saved = dict(_pairs(parser.parse_data(data, altrep_constructor_dict=expanders).object))
        (name,) = (key for key in saved if not key.endswith("dim"))
        probe_sets = [(key, _perfect_matches(matrix)) for key, matrix in _bindings(saved.pop(name))]
        sides = {key: int(side.value[0]) for grid in saved.values() for key, side in _bindings(grid)}
    except Exception as error:  # rdata does not validate, so damage can surface as any error
        raise ValueError("it is corrupt, or its R data are not those of a cdf package") from error
    return build_layout(name, sides.get("NCOL", 0), sides.get("NROW", 0), probe_sets)


def _pairs(pairlist: Any) -> Iterator[tuple[str, Any]]:
    while pairlist is not None and pairlist.value is not None:
        symbol = pairlist.tag.referenced_object or pairlist.tag
        value, pairlist = pairlist.value
        yield symbol.value.value.decode(), value.referenced_object or value


def _bindings(environment: Any) -> Iterator[tuple[str, Any]]:
    for bucket in (environment.value.frame, *(environment.value.hash_table.value or ())):
        yield from _pairs(bucket)


def _perfect_matches(matrix: Any) -> np.ndarray:
    """The pm column, from 0, without the NA that stands where a probe pair has no perfect match."""
    attributes = dict(_pairs(matrix.attributes))
    headings = [heading.value for heading in attributes["dimnames"].value[1].value]
    length, column = int(attributes["dim"].value[0]), headings.index(b"pm")
    cells = np.ma.compressed(matrix.value[column * length : (column + 1) * length]).astype(np.float64)
    return np.clip(cells[~np.isnan(cells)], 0, 2**32).astype(np.int64) - 1
