"""What is particular to the files of STAR, StringTie, salmon, RSEM and kallisto."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .columns import plain_heading
from .numbers import to_number
from .table import Table

Matrix = NDArray[np.float64]

STRANDS = ("unstranded", "forward", "reverse")
_GDC_STRANDS = ("unstranded", "stranded_first", "stranded_second")
_STRANDED = 0.8  # the share of the reads on one strand
_ESTIMATES = ("expectedcount", "estcount", "numreads")  # RSEM, kallisto, salmon


def holds_estimates(table: Table) -> bool:
    return all(column.measure.name.startswith(_ESTIMATES) for column in table.columns)


def _numbers(table: Table, *headings: str) -> Matrix | None:
    """The column of one sample's file that has any of these headings, whether it was chosen or set aside."""
    wanted = set(map(plain_heading, headings))
    if plain_heading(table.columns[0].heading) in wanted:
        return table.values[:, 0]
    for field in table.columns_aside:
        if plain_heading(field.name) in wanted:
            cells = field.cells
            return np.array(list(map(to_number, cells)), float) if isinstance(cells, list) else cells
    return None


def strand_column(table: Table, strand: str) -> str:
    return strand if _numbers(table, strand) is not None else _GDC_STRANDS[STRANDS.index(strand)]


def library_strand(table: Table) -> str | None:
    """Which of STAR's columns suits a sample's library. None for another tool's file."""
    forward, reverse = (_numbers(table, STRANDS[at], _GDC_STRANDS[at]) for at in (1, 2))
    if forward is None or reverse is None:
        return None
    most = _STRANDED * (np.nansum(forward) + np.nansum(reverse))
    return (
        "forward" if np.nansum(forward) > most else "reverse" if np.nansum(reverse) > most else "unstranded"
    )


def lengths_and_tpm(table: Table) -> Matrix | None:
    """One sample's effective lengths and TPM, as 2 x rows, if its file has them beside estimated counts."""
    if not holds_estimates(table):
        return None
    lengths, tpm = _numbers(table, "effective_length", "eff_length"), _numbers(table, "tpm")
    return None if lengths is None or tpm is None else np.stack([lengths, tpm])


def sum_loci(table: Table) -> None:
    """StringTie and Cufflinks give a gene a row for each of its loci."""
    has_coverage = any(field.name.casefold() == "coverage" for field in table.columns_aside)
    if has_coverage and len(set(table.row_names)) < len(table.row_names):
        codes, names = pd.factorize(np.array(table.row_names, object))
        table.values, table.row_names = _sum_by(table.values, codes), list(names)
        first = ~pd.Index(codes).duplicated()
        for field in table.columns_aside:
            field.take(list(first))


def _sum_by(values: Matrix, codes: NDArray[np.intp]) -> Matrix:
    sums = np.zeros((codes.max() + 1, values.shape[1]))
    np.add.at(sums, codes[codes >= 0], values[codes >= 0])
    return sums


def sum_to_genes(table: Table, genes: pd.Series) -> Table:
    """`genes` has each row's gene, and a row without one is left out."""
    codes, names = pd.factorize(genes, sort=True)
    summed = replace(table, values=_sum_by(table.values, codes), row_names=list(names), columns_aside=[])
    if table.lengths_and_tpm is not None:
        lengths, tpm = table.lengths_and_tpm
        gene_tpm = _sum_by(tpm, codes)
        # A gene is as long as its transcripts, weighted by their abundance. Where it is not expressed it takes
        # its geometric mean length in the other samples, or else the plain mean of its transcripts'.
        with np.errstate(invalid="ignore", divide="ignore"):
            weighted = _sum_by(tpm * lengths, codes) / gene_tpm
            known = ~np.isnan(weighted)
            usual = np.exp(np.nansum(np.log(weighted), axis=1) / known.sum(axis=1))
        plain = _sum_by(lengths, codes).mean(axis=1) / np.bincount(codes[codes >= 0])
        filler = np.where(known.any(axis=1), usual, plain)
        summed.lengths_and_tpm = np.stack([np.where(known, weighted, filler[:, None]), gene_tpm])
    return summed


def length_scaled(counts: Matrix, tpm: Matrix, lengths: Matrix) -> Matrix:
    """The counts, genes x samples, that there would be if each gene had one length in every sample."""
    scaled = tpm * lengths[:, None]
    totals = np.nansum(scaled, axis=0)
    return scaled * (np.nansum(counts, axis=0) / np.where(totals > 0, totals, 1))
