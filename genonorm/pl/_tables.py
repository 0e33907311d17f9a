"""One step of a test's gene table, ready to draw, whichever test made it."""

import numpy as np
from anndata import AnnData
from scipy import special

from .._store.records import find_record
from .._store.results.gene_tables import LADDER, GeneTable, gene_table_keys, read_gene_table
from .._store.runs import DIFFERENTIAL, SELECTOR
from .._support.errors import InputError
from .._support.messages import examples, require_choice


class Step:
    """`genes` are those that were tested, strongest first, with their "position" in var."""

    def __init__(self, key: str, table: GeneTable, name: str | None) -> None:
        self.key, self.table, self.name = key, table, name or next(iter(table.steps))
        self.columns = table.columns(name)
        genes = table.frame.assign(position=np.arange(len(table.frame))).iloc[table.order(name)]
        self.genes = genes.dropna(subset=self.columns.pvalue)
        if self.genes.empty:
            raise InputError(f"None of these genes was tested in {key!r}: all are constant or missing.")

    def values(self, column: str) -> np.ndarray:
        return np.asarray(self.genes[column], float)

    def minus_log_p(self) -> np.ndarray:
        """The smallest p-values round to 0. That of a z can still be had from the z."""
        p = self.values(self.columns.pvalue)
        logs = -np.log10(np.maximum(p, np.finfo(float).smallest_subnormal))
        if self.columns.unadjusted is not None:
            logs[p == 0] = minus_log_p_of(self.values(self.columns.statistic)[p == 0])
        return np.asarray(logs)


def minus_log_p_of(z: np.ndarray) -> np.ndarray:
    return np.asarray(-(np.log(2) + special.log_ndtr(-np.abs(z))) / np.log(10))


def read_step(adata: AnnData, key: str | None, step: str | None, *, with_changes: bool = False) -> Step:
    key = _choose_key(adata, step) if key is None else key
    # Fold changes from today's layer must not be drawn against p-values from another.
    is_derived = with_changes and (find_record(adata, key) or {}).get("step") == "tl.correlated_probit"
    return Step(key, read_gene_table(adata, key, refuse_stale=is_derived), step)


def _choose_key(adata: AnnData, step: str | None) -> str:
    keys = gene_table_keys(adata)
    if step is not None:
        require_choice("step", step, LADDER)
        keys = [name for name in keys if step in (find_record(adata, name) or {})["steps"]] or keys
    usual = [name for name in (DIFFERENTIAL, SELECTOR) if name in keys]
    if len(keys) > 1 and not usual:
        raise InputError(f"There are several gene tables: {examples(keys)}.", "Name one with {key}.")
    return (usual or keys or [DIFFERENTIAL])[0]
