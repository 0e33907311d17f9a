"""Reading the hidden factors that `tl.differential` left."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._support.errors import NotFoundError, StaleResultError
from ..records import Record, read_record


@dataclass(frozen=True)
class StoredFactors:
    rows: np.ndarray  # the samples that they were found on
    values: np.ndarray
    tested: np.ndarray  # the label, or the columns of the contrast, for those samples
    directions: np.ndarray  # the part of that which the covariates and pairs leave
    record: Record


def read_factors(adata: AnnData, key: str) -> StoredFactors:
    record = read_record(adata, key, "tl.differential")
    if "factors" not in record or f"{key}_factors" not in adata.obsm:
        raise NotFoundError(
            f"The result {key!r} has no hidden factors: they were left out, or have been removed.",
            "Run tl.differential again, without {n_factors:0}.",
        )
    values = np.asarray(adata.obsm[f"{key}_factors"], float)
    places = pd.Index(record["samples"]).get_indexer(adata.obs_names)
    if (places < 0).all() and adata.n_obs == len(record["read"]["samples"]):  # they were renamed
        places[record["read"]["rows"]] = np.arange(len(record["samples"]))
    if not (rows := np.flatnonzero(places >= 0)).size:
        raise StaleResultError(
            f"None of these samples is one that {key!r} tested.", "Run tl.differential again."
        )
    tested, directions = (record[name][places[rows]] for name in ("tested", "directions"))
    return StoredFactors(rows, values[rows], tested, directions, record)
