"""Reading the hidden factors that `tl.differential` left."""

from dataclasses import dataclass

import numpy as np
from anndata import AnnData

from ..._support.errors import NotFoundError
from ..records import Record, read_record
from .gene_tables import tested_samples


@dataclass(frozen=True)
class StoredFactors:
    rows: np.ndarray  # the samples that they were found on
    values: np.ndarray
    tested: np.ndarray  # the label, or the columns of the contrast, for those samples
    directions: np.ndarray  # the part of that which the covariates and pairs leave
    record: Record


def read_factors(adata: AnnData, key: str) -> StoredFactors:
    record = read_record(adata, key, "tl.differential", "tl.survival")
    if "factors" not in record or f"{key}_factors" not in adata.obsm:
        raise NotFoundError(
            f"The result {key!r} has no hidden factors: they were left out, or have been removed.",
            "Run tl.differential again, without {n_factors:0}.",
        )
    values = np.asarray(adata.obsm[f"{key}_factors"], float)
    rows, places = tested_samples(adata, record, key)
    return StoredFactors(rows, values[rows], record["tested"][places], record["directions"][places], record)
