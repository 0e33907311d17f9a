"""A samples x genes matrix with its names: what estimators and AnnData steps pass to each other."""

import sys
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .errors import InputError, MissingGenesError
from .limits import MATRIX_VALUES
from .messages import examples
from .parallel import row_spans, thread_map
from .remembered import remembered


def is_lazy(values: object) -> bool:
    # In a Dask worker, another thread may be half way through importing the module.
    return isinstance(values, getattr(sys.modules.get("dask.array"), "Array", ()))


def as_floats(values: Any) -> Any:
    """Dense float32 for float32 input, and dense float64 for any other. A Dask array stays lazy."""
    if values.dtype.kind not in "biuf":
        raise ValueError(f"The matrix holds {values.dtype} values. Convert it to real numbers first.")
    dtype = np.dtype(np.float32 if values.dtype.kind == "f" and values.dtype.itemsize == 4 else np.float64)
    if is_lazy(values):
        return values.map_blocks(as_floats, meta=np.empty((0, 0), dtype))
    if isinstance(values, np.ma.MaskedArray):
        return np.asarray(np.ma.filled(values.astype(dtype), np.nan))
    if not isinstance(values, np.ndarray):
        MATRIX_VALUES.check(values.shape[0] * values.shape[1], "This matrix, once dense in memory,")
        values = values[:] if not sparse.issparse(values) else values  # reads a backed file
    if sparse.issparse(values):
        return values.astype(dtype).toarray(order="C")
    return np.asarray(values, dtype)


@dataclass(frozen=True)
class Matrix:
    values: Any  # from `as_floats`; never written to
    samples: pd.Index | None = None
    genes: pd.Index | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.values.shape[0]), int(self.values.shape[1])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.values, dtype, copy=copy)

    @property
    def lazy(self) -> bool:
        return is_lazy(self.values)

    def sample_names(self, rows: Any) -> list[str]:
        return [f"row {row}" if self.samples is None else self.samples[row] for row in rows]

    def take(self, rows: np.ndarray) -> "Matrix":
        return replace(
            self, values=self.values[rows], samples=None if self.samples is None else self.samples[rows]
        )

    def in_memory(self, remedy: str) -> "Matrix":
        if not self.lazy:
            return self
        try:
            MATRIX_VALUES.check(self.values.size, "The part of this Dask array that must be held in memory")
        except ValueError as error:
            raise ValueError(f"{error} {remedy}") from None
        return replace(self, values=self.values.compute()).finite()

    def finite(self) -> "Matrix":
        """This matrix, once it is known to hold no infinite value. A lazy one is checked as it is read."""
        if self.lazy or not _has_infinities(self.values):
            return self
        infinite = np.isinf(self.values)
        rows, columns = np.flatnonzero(infinite.any(axis=1)), np.flatnonzero(infinite.any(axis=0))
        genes = [f"column {column}" for column in columns] if self.genes is None else self.genes[columns]
        raise InputError(
            f"Found {infinite.sum():,} infinite value(s), in samples {examples(self.sample_names(rows))} and "
            f"genes {examples(genes)}.",
            "Replace them with NaN; if they are logs of zero, use pp.log2, which has a floor.",
            run_remedy="Make them missing, or give the unlogged values.",
        )

    def with_genes(self, genes: Any) -> "Matrix":
        """The named genes, in that order."""
        wanted = pd.Index(genes)
        if self.genes is None or self.genes.equals(wanted):
            return self
        return replace(self, values=self.values[:, gene_positions(self.genes, wanted)], genes=wanted)


@remembered
def _has_infinities(values: np.ndarray) -> bool:
    blocks = row_spans(values.shape, 1_000_000)
    return any(thread_map(lambda rows: np.isinf(values[rows]).any(), blocks))


def gene_positions(present: pd.Index, wanted: pd.Index) -> np.ndarray:
    if present.equals(wanted):
        return np.arange(len(wanted))
    for names in (present, wanted):
        if not names.is_unique:
            raise ValueError(
                f"Genes cannot be matched by name, since {examples(names[names.duplicated()].unique())} "
                "occur more than once. Call var_names_make_unique() before fitting and before applying."
            )
    positions = present.get_indexer(wanted)
    if (absent := wanted[positions < 0]).size:
        raise MissingGenesError(
            f"{len(absent):,} of the {len(wanted):,} genes that were fitted on are missing, such as "
            f"{examples(absent)}.",
            "Use data from the same platform, or fit again on the genes that both share.",
            missing=list(absent),
        )
    return positions
