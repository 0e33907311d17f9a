"""Gene symbols out of an annotation table: never a description, and every gene of a probe that has several."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from .tables.columns import plain_heading

_NO_SYMBOL = {"", "NA", "N/A", "n/a", "null", "NULL", "#N/A"}
# In plants, PIP1;2 is one gene.
_LIST = re.compile(r"\s*///?\s*|\s*[,;|]\s*(?=[A-Za-z])")
# RefSeq ends a title with the symbol: "... sub-family A (ABC1), member 1 (ABCA1), mRNA."
_IN_REFSEQ_TITLE = re.compile(r".*\(([^\s()]+)\)(?:,|\.?$)")
_LISTS_TRANSCRIPTS = re.compile(r"mrnaassignment|spotid\d*")  # Clariom's tables have only these
_HEADINGS = (  # best first
    *("genesymbol", "symbol", "hgncsymbol", "hugosymbol", "mgisymbol", "genesym", "ilmngene"),
    *("geneassignment", "genename", "externalgenename", "geneshortname", _LISTS_TRANSCRIPTS.pattern),
)
_VAGUE_HEADING = re.compile(r".*(symbol|name)s?|genes?|description|hgnc|externalgeneid")
_ENSEMBL = re.compile(r"ENS[A-Z]*G\d{11}.*")
_SYMBOL = re.compile(r"(?!ENS[A-Z]*[GTP]\d)[A-Za-z][\w.@-]{1,19}")
_MOST_PROSE = 0.2  # a column of descriptions has many of one word, such as "ESTs"


def symbol_columns(headings: Sequence[str]) -> list[int]:
    """The positions of the columns that may hold symbols, best first."""
    plain = list(map(plain_heading, headings))
    return [at for known in _HEADINGS for at, heading in enumerate(plain) if re.fullmatch(known, heading)]


def symbols_beside_ids(genes: Sequence[str], columns: Mapping[str, list[str]]) -> str | None:
    """Beside Ensembl ids, a heading as vague as GTEx's "Description" will do, if the cells read as symbols."""

    def mostly(pattern: re.Pattern[str], cells: Sequence[str]) -> bool:
        return 2 * sum(pattern.fullmatch(cell) is not None for cell in cells) > len(cells)

    fitting = (
        heading
        for heading, cells in columns.items()
        if _VAGUE_HEADING.fullmatch(plain_heading(heading))
        and mostly(_SYMBOL, cells)
        and 2 * len(set(cells)) > len(cells)
    )
    return next(fitting, None) if mostly(_ENSEMBL, genes) else None


def best_symbols(headings: Sequence[str], column: Callable[[int], list[str]]) -> list[str]:
    """Each row's symbols, or "", from the first column that has any. It is empty if no column has."""
    for position in symbol_columns(headings):
        heading, cells = plain_heading(headings[position]), column(position)
        if heading == "geneassignment":
            cells = [_joined(entry[1] for entry in _entries(cell)) for cell in cells]
        elif _LISTS_TRANSCRIPTS.fullmatch(heading):
            cells = [_joined(_refseq_symbols(cell)) for cell in cells]
        distinct = {cell for cell in cells if cell.strip("-") not in _NO_SYMBOL}
        symbols = {cell: _cleaned(cell) for cell in distinct}
        prose = sum(not found for found in symbols.values())
        if prose < len(distinct) and ("sym" in heading or prose <= _MOST_PROSE * len(distinct)):
            return [symbols.get(cell, "") for cell in cells]
    return []


def by_probe(probes: Sequence[str], symbols: Sequence[str]) -> dict[str, str]:
    """A probe that is on several rows gets the genes of them all."""
    found: dict[str, str] = {}
    for probe, cell in zip(probes, symbols, strict=False):
        if probe and cell and found.setdefault(probe, cell) != cell:
            found[probe] = _joined(f"{found[probe]}///{cell}".split("///"))
    return found


def _joined(symbols: Iterable[str]) -> str:
    distinct = dict.fromkeys(symbol.strip() for symbol in symbols)
    return " /// ".join(symbol for symbol in distinct if symbol.strip("-"))


def _entries(cell: str) -> list[list[str]]:
    """Affymetrix lists transcripts with /// between them, and // between the fields of each."""
    return [fields for entry in cell.split("///") if len(fields := entry.split("//")) > 1]


def _refseq_symbols(cell: str) -> Iterator[str]:
    for _, source, *title in _entries(cell):
        if source.strip() == "RefSeq" and title and (found := _IN_REFSEQ_TITLE.match(title[0].strip())):
            yield found[1]


def _cleaned(cell: str) -> str:
    """The cell as a list with /// between its genes, or "" for a description. GEO's own lists stay as they are."""
    if "///" in cell:
        genes = [gene.strip() for gene in cell.split("///")]
        kept = [gene for gene in genes if " " not in gene]
        return cell if kept == genes else _joined(kept)
    genes = _LIST.split(cell)
    return "" if any(" " in gene for gene in genes) else _joined(genes)
