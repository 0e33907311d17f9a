"""One step of a test's gene table, ready to draw, whichever test made it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import special

from .._design.outcomes import TwoClasses
from .._store.records import find_record
from .._store.results.gene_tables import (
    LADDER,
    Columns,
    GeneTable,
    comparison_keys,
    gene_table_keys,
    read_gene_table,
)
from .._store.results.selectors import fitted_samples
from .._store.runs import DIFFERENTIAL, SELECTOR
from .._store.values.layers import read_layer
from .._support.errors import InputError
from .._support.messages import examples, require_choice
from ._scales import in_log2, unsupervised_source, value_name
from ._style import short


@dataclass(frozen=True)
class Step:
    key: str
    name: str
    table: GeneTable
    columns: Columns
    genes: pd.DataFrame  # those tested, strongest first, with their "position" in var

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
    return step_of(adata, key, read_gene_table(adata, key, refuse_stale=is_derived), step)


def step_of(adata: AnnData, key: str, table: GeneTable, step: str | None) -> Step:
    columns = table.columns(step)
    genes = table.frame.assign(position=np.arange(adata.n_vars)).iloc[table.order(step)]
    if (genes := genes.dropna(subset=columns.pvalue)).empty:
        raise InputError(f"None of these genes was tested in {key!r}: all are constant or missing.")
    return Step(key, step or next(iter(table.steps)), table, columns, genes)


def _choose_key(adata: AnnData, step: str | None) -> str:
    keys = gene_table_keys(adata)
    if step is not None:
        require_choice("step", step, LADDER)
        keys = [name for name in keys if step in (find_record(adata, name) or {})["steps"]] or keys
    usual = [name for name in (DIFFERENTIAL, SELECTOR) if name in keys]
    if len(keys) > 1 and not usual:
        raise InputError(f"There are several gene tables: {examples(keys)}.", "Name one with {key}.")
    return (usual or keys or [DIFFERENTIAL])[0]


def changes(adata: AnnData, step: Step) -> tuple[pd.Series, pd.Series]:
    """Each gene's effect and its mean, named for an axis.

    A test without effects of its own gets the difference between its classes, in a layer that has not seen them.
    """
    columns, record, layer = step.columns, step.table.record, step.table.record.get("layer")
    if columns.effect is not None and columns.mean is not None:
        effects, means = step.values(columns.effect), step.values(columns.mean)
    elif "is_positive" in record:
        layer, rows = unsupervised_source(adata, layer), fitted_samples(adata, record, step.key)
        logs = np.asarray(in_log2(adata, layer, read_layer(adata, layer).values[rows]))
        values, is_case = pd.DataFrame(logs[:, step.genes["position"]], dtype=float), record["is_positive"]
        effects, means = values[is_case].mean() - values[~is_case].mean(), values.mean()
    else:
        keys = comparison_keys(adata, step.key)
        parts = ", ".join(f"{key!r} for {name}" for name, key in keys.items() if key != step.key)
        remedy = (
            "Pass {key} of one comparison: {parts}." if parts else "Use tl.differential, with one {contrast}."
        )
        raise InputError(f"The test in {step.key!r} gives a gene no one fold change.", remedy, parts=parts)
    scale, outcome = value_name(adata, layer), step.table.outcome
    is_plain = outcome.effect == "log2fc" and not scale.startswith("log2")
    effect = f"Difference in {scale}" if is_plain else outcome.effect_name
    if isinstance(outcome, TwoClasses):
        effect += "\n" + short(f"{outcome.column}: {outcome.positive} against {outcome.negative}", 44)
    elif outcome.is_fold_change:
        effect += "\n" + short(outcome.name, 44)
    return pd.Series(effects, name=effect), pd.Series(means, name=f"Mean {scale}")
