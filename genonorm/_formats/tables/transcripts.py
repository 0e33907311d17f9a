"""Which gene each transcript belongs to, from a table, a GTF file or the transcripts' own names."""

import re
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import pandas as pd

from ..._support.errors import TableError
from ..._support.messages import examples
from ..streams import open_bytes, read_lines
from ..symbols import symbol_columns
from .columns import plain_heading
from .grid import open_grid
from .shapes import names_rows
from .table import Table

_TRANSCRIPT = re.compile(r"ENS[A-Z]*T\d{11}")
_VERSION = re.compile(r"\.\d+$")
_GTF_LINE = re.compile(rb'^(?:[^\t\n]*\t){8}.*\bgene_id "', re.MULTILINE)
_ATTRIBUTES = [re.compile(rb'\b%b "([^"]*)"' % key) for key in (b"transcript_id", b"gene_id", b"gene_name")]
_COLUMNS = ["transcript", "gene", "symbol"]


def look_like_transcripts(names: Sequence[str]) -> bool:
    return 2 * sum(_TRANSCRIPT.match(name) is not None for name in names) > len(names)


def own_map(table: Table) -> pd.DataFrame | None:
    """GENCODE's names hold their gene, between bars, and RSEM's table of isoforms has a column for it."""
    names = table.row_names
    parts = [name.split("|") for name in names]
    if genes := [
        (n, p[1], p[5]) for n, p in zip(names, parts, strict=True) if len(p) > 6 and _TRANSCRIPT.match(n)
    ]:
        others = [
            (name, name, "") for name, part in zip(names, parts, strict=True) if len(part) == 1
        ]  # spike-ins
        return pd.DataFrame(genes + others, columns=_COLUMNS)
    beside = {field.name: field.cells for field in table.columns_aside}
    if table.names_heading == "transcript_id" and "gene_id" in beside and table.lengths_and_tpm is not None:
        return pd.DataFrame({"transcript": names, "gene": beside["gene_id"], "symbol": ""})
    return None


def read_map(source: Path | pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """The gene and the symbol of each of the transcripts `names`. The gene is missing where the map lacks it."""
    rows = _rows(source)
    cells = pd.DataFrame(rows).fillna("")
    ids = pd.Index([name.partition("|")[0] for name in names])
    bare_ids, bare = ids.str.replace(_VERSION, "", regex=True), cells.replace(_VERSION, "", regex=True)
    hits = bare.apply(lambda column: bare_ids.isin(column).sum())
    place = "The map of transcripts" if isinstance(source, pd.DataFrame) else source
    others = list(hits.index[hits <= hits.max() / 2])
    if not hits.max() or not others:
        raise TableError(
            f"{place} does not give the genes of transcripts such as {examples(names, 3)}. "
            f"It starts with {examples(cells.iloc[0])}.",
            "Give {transcripts} a table of transcript and gene, or the GTF file that the reads were counted with.",
        )
    key = hits.idxmax()
    has_header = any(map(names_rows, rows[0]))
    headings = [str(cells.iloc[0, at]) if has_header else "" for at in others]
    gene = min(zip(others, headings, strict=True), key=lambda pair: _rank_as_gene(pair[1]))[0]
    named = next(iter(symbol_columns(headings)), None) if has_header else 1 if len(others) == 2 else None
    # Versions are dropped only if need be: in plants, AT1G01010.1 and AT1G01010.2 are two transcripts.
    is_exact = ids.isin(cells[key]).sum() >= hits.max() or bare_ids.has_duplicates
    found = pd.DataFrame({"gene": cells[gene], "symbol": "" if named is None else cells[others[named]]})
    found["transcript"] = (cells if is_exact else bare)[key]
    found = found[found["transcript"].isin(ids if is_exact else bare_ids) & ~found["gene"].isin(["", "NA"])]
    found = found.drop_duplicates(["transcript", "gene"]).set_index("transcript")
    if found.index.has_duplicates:
        twice = found.index[found.index.duplicated()]
        raise TableError(f"{place} gives several genes for {examples(twice)}.", "Keep one for each.")
    return (
        found.reindex(ids if is_exact else bare_ids).reset_index(drop=True).assign(transcript=ids)[_COLUMNS]
    )


def _rank_as_gene(heading: str) -> int:
    plain = plain_heading(heading)
    return 0 if re.search("gene.*id", plain) else 1 if plain.startswith("gene") else 2 if plain else 3


def _rows(source: Path | pd.DataFrame) -> list[list[str]]:
    if isinstance(source, pd.DataFrame):
        frame = source if isinstance(source.index, pd.RangeIndex) else source.reset_index()
        return [
            list(map(str, frame.columns)),
            *frame.astype(object).where(frame.notna(), "").astype(str).to_numpy().tolist(),
        ]
    with open_bytes(source) as stream:
        if _GTF_LINE.search(stream.peek(2**16)):
            genes = {}
            for line in read_lines(stream, source):
                if (transcript := _ATTRIBUTES[0].search(line)) and transcript[1] not in genes:
                    found = (attribute.search(line) for attribute in _ATTRIBUTES)
                    genes[transcript[1]] = [
                        each[1].decode(errors="replace") if each else "" for each in found
                    ]
            return [["transcript_id", "gene_id", "gene_name"], *genes.values()]
    with open_grid(source, lambda head: True) as grid:
        rows = [row.cells for row in chain(grid.head, grid.rest)]
    return [["", *rows[0]], *rows[1:]] if len(rows[0]) + 1 == len(rows[-1]) else rows  # R's short header
