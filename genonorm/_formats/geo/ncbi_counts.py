"""The RNA-seq counts that NCBI computes for a series, and its table of genes. Both are unquoted TSV."""

from io import BufferedReader
from pathlib import Path

from ..._support.errors import InputError
from ..._support.messages import examples
from ..streams import cut_short, open_bytes, read_lines
from ..symbols import best_symbols, by_probe
from ..tables.sample_names import require_distinct
from .deposit import Block
from .detection import refuse_page
from .probe_table import read_probe_table, split_cells, table_column


def _header(stream: BufferedReader, path: Path, second: str) -> list[str]:
    refuse_page(path)
    header = split_cells(next(read_lines(stream, path)).rstrip())
    if len(header) < 2 or header[0] != "GeneID" or not header[1].startswith(second):
        raise InputError(f"{path} starts with the columns {examples(header)}, not GeneID and {second}.")
    if not stream.peek(1).strip():
        raise cut_short(path, "it has no rows")
    return header


def read_counts(path: Path) -> Block:
    """The genes are named by Entrez id."""
    with open_bytes(path) as stream:
        header = _header(stream, path, "GSM")
        require_distinct(header[1:], path)
        names, counts = read_probe_table(stream, path, header, range(1, len(header)), None)
    return Block(header[1:], [gene for (gene,) in names], counts)


def read_symbols(path: Path) -> dict[str, str]:
    """By Entrez id, and by Ensembl id where the table has one."""
    with open_bytes(path) as stream:
        header = _header(stream, path, "Symbol")
        table = [b"", *read_lines(stream, path)]
    if not table[-1].endswith(b"\n"):
        raise cut_short(path, "it stops inside a row")
    symbols = best_symbols(["Symbol"], lambda _: table_column(table, 1))
    keys = (table_column(table, at) for at, name in enumerate(header) if name in ("GeneID", "EnsemblGeneID"))
    return {gene: symbol for ids in keys for gene, symbol in by_probe(ids, symbols).items()}
