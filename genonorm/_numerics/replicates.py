"""One row for each set of repeated measurements."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components


def merge_rows(values: Any, codes: np.ndarray, *, summed: bool = False) -> Any:
    """Row k is the mean, or the sum, of the rows whose code is k. Missing values are left out of either."""
    if not isinstance(values, np.ndarray):  # a Dask array stays lazy
        whole = values.rechunk({0: -1})
        chunks = ((int(codes.max()) + 1,), whole.chunks[1])
        return whole.map_blocks(merge_rows, codes, summed=summed, chunks=chunks, meta=whole._meta)
    members = sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
    known = ~np.isnan(values)
    totals, counts = members @ np.where(known, values, 0), members @ known
    merged = np.where(counts > 0, totals if summed else totals / np.maximum(counts, 1), np.nan)
    return merged.astype(values.dtype if values.dtype.kind == "f" else float)


def joined(codings: Sequence[np.ndarray]) -> np.ndarray:
    """Codes from 0, in order of appearance, that put together whatever any of these does."""
    rows = np.arange(len(codings[0]))
    firsts = np.concatenate([first_rows(codes) for codes in codings])
    graph = sparse.coo_array((np.ones(len(firsts)), (np.tile(rows, len(codings)), firsts)), (len(rows),) * 2)
    return np.asarray(connected_components(graph, directed=False)[1])


def first_rows(codes: np.ndarray) -> np.ndarray:
    _, firsts, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return np.asarray(firsts[inverse])
