"""The RNA-seq counts that NCBI computes for a series, and its table of genes. Both are unquoted TSV."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..._support.errors import InputError
from ..._support.messages import examples
from ..lines import read_line, read_lines
from ..streams import open_bytes
from .deposit import cut_short, require_distinct
from .detection import check_not_a_page
from .probe_table import read_probe_table, split_cells
from .soft import table_columns
from .symbols import best_symbols, by_probe


def _header(line: bytes, path: Path, second: str) -> list[str]:
    header = split_cells(line.rstrip())
    if len(header) < 2 or header[0] != "GeneID" or not header[1].startswith(second):
        raise InputError(
            f"{path} does not start with the columns GeneID and {second}, but {examples(header)}."
        )
    return header


def _check(path: Path, second: str) -> None:
    tail = check_not_a_page(path)
    with open_bytes(path) as stream:
        _header(read_line(stream, path), path, second)
        if not tail.endswith(b"\n") or not read_line(stream, path).strip():
            raise cut_short(path, "it does not end with a whole row")


def check_counts(path: Path) -> None:
    _check(path, "GSM")


def check_symbols(path: Path) -> None:
    _check(path, "Symbol")


def read_counts(path: Path) -> tuple[list[str], list[str], NDArray[np.float64]]:
    """The samples, the Entrez ids, and the counts as samples x genes."""
    with open_bytes(path) as stream:
        samples = _header(read_line(stream, path), path, "GSM")[1:]
        require_distinct(samples, path)
        (genes,), counts = read_probe_table(stream, path, samples, None)
    return samples, genes, counts


def read_symbols(path: Path) -> dict[str, str]:
    """By Entrez id, and by Ensembl id where the table has one."""
    with open_bytes(path) as stream:
        table = list(read_lines(stream, path))
    header = _header(table[0] if table else b"", path, "Symbol")
    keys = [position for position, name in enumerate(header) if name in ("GeneID", "EnsemblGeneID")]
    cells, *columns = table_columns(table, [1, *keys])
    symbols = best_symbols(["Symbol"], lambda _: cells)
    found: dict[str, str] = {}
    for ids in columns:
        found |= by_probe(ids, symbols)
    return found
