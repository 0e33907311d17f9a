"""From a quantifier's estimates for transcripts to counts for genes, as tximport's lengthScaledTPM."""

import os
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from .._formats.tables.quantifiers import length_scaled, sum_to_genes
from .._formats.tables.shapes import Kind
from .._formats.tables.table import Field, Table
from .._formats.tables.transcripts import look_like_transcripts, own_map, read_map
from .._support.errors import DataWarning, Explained, TableError
from .._support.messages import examples
from ._assemble import existing_file

TranscriptMap: TypeAlias = str | os.PathLike[str] | pd.DataFrame

MEAN_LENGTH = "mean_effective_length"
_TRANSCRIPT_FILES = ("quant.sf", "abundance.tsv", "isoforms.results")
_MANY_UNMAPPED, _MOST_UNMAPPED = 0.05, 0.5  # shares of the reads


def holds_transcripts(table: Table, file: Path) -> bool:
    name = next((str(row.cells[0]) for row in table.rows_aside if row.name == "file"), file.name)
    return name.removesuffix(".gz").endswith(_TRANSCRIPT_FILES) or look_like_transcripts(table.row_names)


def to_genes(
    table: Table, transcripts: TranscriptMap | None, file: Path
) -> tuple[Table, pd.DataFrame | None]:
    """The table summed to genes if that can be done, and the map if it was given."""
    if isinstance(transcripts, str) and transcripts == "none":
        return table, None
    if transcripts is None:
        genes = own_map(table)
        if genes is not None:
            genes = genes.drop_duplicates("transcript").set_index("transcript").reindex(table.row_names)
    else:
        source = transcripts if isinstance(transcripts, pd.DataFrame) else existing_file(transcripts)
        genes = read_map(source, table.row_names)
    if genes is None:
        if holds_transcripts(table, file):
            cause = f"The rows of {file} are transcripts, so each is tested and counted as if it were a gene."
            remedy = "To sum them to genes, give {transcripts} a table of transcript and gene, or a GTF file."
            table.remarks.append(DataWarning(cause, f"{remedy} To keep them, pass {{transcripts:none}}."))
        return table, None
    if (table.values < 0).any():
        raise TableError(
            f"{file} has negative values, so its transcripts cannot be summed to genes.",
            "Give counts or TPM, or pass {transcripts:none}.",
        )
    lacking = genes["gene"].isna().to_numpy()
    if lacking.any():
        share = np.nansum(table.values[lacking]) / max(np.nansum(table.values), 1e-300)
        names = examples([name for name, lacks in zip(table.row_names, lacking, strict=True) if lacks], 3)
        cause = f"In {file}, no gene is known for {names}, which hold {share:.1%} of the total"
        remedy = "Give {transcripts} the annotation that the reads were counted with."
        if share > _MOST_UNMAPPED:
            raise TableError(f"{cause}.", remedy)
        table.remarks.append(
            (DataWarning if share > _MANY_UNMAPPED else Explained)(f"{cause} and are left out.", remedy)
        )
    summed = sum_to_genes(table, genes["gene"])
    symbols = genes.groupby("gene")["symbol"].first()[summed.row_names]
    if symbols.any():
        summed.columns_aside.append(Field("symbol", Kind.GENE_NAME, list(symbols)))
    cause = f"In {file}, {(~lacking).sum():,} transcripts are summed to {len(summed.row_names):,} genes."
    summed.remarks.append(Explained(cause, "To keep the transcripts, pass {transcripts:none}."))
    return summed, None if transcripts is None else genes[~lacking].reset_index(drop=True)


def correct_for_length(table: Table) -> np.ndarray | None:
    """Change the counts, if their files give effective lengths, and return each row's mean length."""
    if table.lengths_and_tpm is None:
        return None
    lengths, tpm = table.lengths_and_tpm
    table.values = length_scaled(table.values, tpm, mean := lengths.mean(axis=1))
    table.remarks.append(
        Explained(
            "The counts are corrected for each sample's effective lengths, as by tximport's lengthScaledTPM.",
            "For the counts as they are, as of a 3'-tag library, pass {sample_columns:{column}}.",
            column=table.columns[0].heading,
        )
    )
    return mean
