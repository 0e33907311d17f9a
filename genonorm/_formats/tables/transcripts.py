"""From a quantifier's estimates for transcripts to counts for genes, as tximport's lengthScaledTPM."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ..._support.errors import TableError
from ..._support.messages import examples, note, warn
from ..streams import open_bytes, read_lines
from ..symbols import symbol_columns
from .columns import plain_heading
from .grid import read_rows
from .shapes import Kind, names_rows
from .sheet import Sheet
from .table import Field, Table

_TRANSCRIPT = re.compile(r"ENS[A-Z]*T\d{11}")
_GENCODE = re.compile(rf"^{_TRANSCRIPT.pattern}[^|]*\|(?P<gene>[^|]*)(?:\|[^|]*){{3}}\|(?P<symbol>[^|]*)\|")
_VERSION = re.compile(r"\.\d+$")
_GTF_LINE = re.compile(rb'^(?:[^\t\n]*\t){8}.*\bgene_id "', re.MULTILINE)
_ATTRIBUTES = [re.compile(rb'\b%b "([^"]*)"' % key) for key in (b"transcript_id", b"gene_id", b"gene_name")]
_TRANSCRIPT_FILES = ("quant.sf", "abundance.tsv", "isoforms.results")
_MANY_UNMAPPED, _MOST_UNMAPPED = 0.05, 0.5  # shares of the reads


def holds_transcripts(table: Table, file: Path) -> bool:
    name, ids = table.files[0] if table.files else file.name, filter(_TRANSCRIPT.match, table.row_names)
    return name.removesuffix(".gz").endswith(_TRANSCRIPT_FILES) or 2 * len(list(ids)) > len(table.values)


def own_map(table: Table) -> pd.DataFrame | None:
    """GENCODE's names hold their gene, between bars, and RSEM's table of isoforms has a column for it."""
    if any(map(_GENCODE.match, table.row_names)):
        names = pd.Series(table.row_names)
        genes, is_spike_in = names.str.extract(_GENCODE), ~names.str.contains("|", regex=False)
        return genes.fillna({"gene": names[is_spike_in], "symbol": ""})
    beside = {field.name: field.cells for field in table.columns_aside}
    if table.names_heading == "transcript_id" and "gene_id" in beside and table.lengths_and_tpm is not None:
        return pd.DataFrame({"gene": beside["gene_id"], "symbol": ""})
    return None


def read_map(source: Path | pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """The gene and the symbol of each of the transcripts `names`. The gene is missing where the map lacks it."""
    sheet = _read(source) if isinstance(source, Path) else Sheet.from_frame("The map of transcripts", source)
    # The first row may be a transcript's, so it is kept with the others.
    cells = pd.DataFrame(dict(enumerate(sheet.whole_columns)))
    ids = pd.Index([name.partition("|")[0] for name in names])
    bare_ids, bare = ids.str.replace(_VERSION, "", regex=True), cells.replace(_VERSION, "", regex=True)
    hits = bare.apply(lambda column: bare_ids.isin(column).sum())
    others = list(hits.index[hits <= hits.max() / 2])
    if not hits.max() or not others:
        raise TableError(
            f"{sheet.name} does not give the genes of transcripts such as {examples(names, 3)}. "
            f"It starts with {examples(sheet.headings)}.",
            "Give {transcripts} a table of transcript and gene, or the GTF file that the reads were counted with.",
        )
    key = hits.idxmax()
    has_header = any(map(names_rows, sheet.headings))
    headings = [sheet.headings[at] if has_header else "" for at in others]
    gene = min(zip(others, headings, strict=True), key=lambda pair: _rank_as_gene(pair[1]))[0]
    named = next(iter(symbol_columns(headings)), None) if has_header else 1 if len(others) == 2 else None
    # Versions are dropped only if need be: in plants, AT1G01010.1 and AT1G01010.2 are two transcripts.
    is_exact = ids.isin(cells[key]).sum() >= hits.max() or bare_ids.has_duplicates
    found = pd.DataFrame({"gene": cells[gene], "symbol": "" if named is None else cells[others[named]]})
    wanted, found["transcript"] = (ids, cells[key]) if is_exact else (bare_ids, bare[key])
    found = found[found["transcript"].isin(wanted) & ~found["gene"].isin(["", "NA"])]
    found = found.drop_duplicates(["transcript", "gene"]).set_index("transcript")
    if found.index.has_duplicates:
        twice = found.index[found.index.duplicated()]
        raise TableError(f"{sheet.name} gives several genes for {examples(twice)}.", "Keep one for each.")
    return found.reindex(wanted).set_axis(ids.rename("transcript")).reset_index()


def _rank_as_gene(heading: str) -> int:
    plain = plain_heading(heading)
    return 0 if re.search("gene.*id", plain) else 1 if plain.startswith("gene") else 2 if plain else 3


def _read(path: Path) -> Sheet:
    with open_bytes(path) as stream:
        if _GTF_LINE.search(stream.peek(2**16)):
            genes = {}
            for line in read_lines(stream, path):
                if (transcript := _ATTRIBUTES[0].search(line)) and transcript[1] not in genes:
                    found = (attribute.search(line) for attribute in _ATTRIBUTES)
                    genes[transcript[1]] = [
                        each[1].decode(errors="replace") if each else "" for each in found
                    ]
            frame = pd.DataFrame(genes.values(), columns=["transcript_id", "gene_id", "gene_name"])
            return Sheet.from_frame(str(path), frame)
    header, *rows = read_rows(path)[0]
    return Sheet.from_rows(str(path), header, rows)


def sum_to_genes(table: Table, genes: pd.DataFrame, file: Path) -> Table:
    """`genes` has each row's gene and symbol. A row without a gene is left out."""
    if (table.values < 0).any():
        raise TableError(
            f"{file} has negative values, so its transcripts cannot be summed to genes.",
            "Give counts or TPM, or pass {transcripts:none}.",
        )
    codes, names = pd.factorize(genes["gene"], sort=True)
    if (lacking := codes < 0).any():
        share = np.nansum(table.values[lacking]) / max(np.nansum(table.values), 1e-300)
        unmapped = examples(pd.Index(table.row_names)[lacking], 3)
        cause = f"In {file}, no gene is known for {unmapped}, which hold {share:.1%} of the total"
        remedy = "Give {transcripts} the annotation that the reads were counted with."
        if share > _MOST_UNMAPPED:
            raise TableError(f"{cause}.", remedy)
        (warn if share > _MANY_UNMAPPED else note)(f"{cause} and are left out.", remedy)
    symbols = list(genes.groupby("gene")["symbol"].first()[names])
    beside = [Field("symbol", Kind.GENE_NAME, symbols)] if any(symbols) else []
    summed = replace(table, values=sum_by(table.values, codes), row_names=list(names), columns_aside=beside)
    if table.lengths_and_tpm is not None:
        lengths, tpm = table.lengths_and_tpm
        gene_tpm = sum_by(tpm, codes)
        # A gene is as long as its transcripts, weighted by their abundance. Where it is not expressed it takes
        # its geometric mean length in the other samples, or else the plain mean of its transcripts'.
        with np.errstate(invalid="ignore", divide="ignore"):
            weighted = sum_by(tpm * lengths, codes) / gene_tpm
            known = ~np.isnan(weighted)
            usual = np.exp(np.nansum(np.log(weighted), axis=1) / known.sum(axis=1))
        plain = sum_by(lengths, codes).mean(axis=1) / np.bincount(codes[~lacking])
        filler = np.where(known.any(axis=1), usual, plain)
        summed.lengths_and_tpm = np.stack([np.where(known, weighted, filler[:, None]), gene_tpm])
    cause = f"In {file}, {(~lacking).sum():,} transcripts are summed to {len(names):,} genes."
    note(cause, "To keep the transcripts, pass {transcripts:none}.")
    return summed


def sum_by(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    sums = np.zeros((codes.max() + 1, values.shape[1]))
    np.add.at(sums, codes[codes >= 0], values[codes >= 0])
    return sums


def length_scaled(counts: np.ndarray, tpm: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The counts, genes x samples, that there would be if each gene had one length in every sample."""
    scaled = tpm * lengths[:, None]
    totals = np.nansum(scaled, axis=0)
    return scaled * (np.nansum(counts, axis=0) / np.where(totals > 0, totals, 1))
