"""One step of a test's gene table, ready to draw, whichever test made it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import special

from .._store.records import find_record
from .._store.results.gene_tables import LADDER, Columns, GeneTable, gene_table_keys, read_gene_table
from .._store.results.selectors import fitted_samples
from .._store.runs import DIFFERENTIAL, SELECTOR
from .._store.samples.phenotypes import users_column
from .._store.values.layers import read_layer
from .._support.errors import InputError
from .._support.levels import level_names
from .._support.messages import examples, require_choice
from ._gene_names import with_symbols
from ._scales import in_log2, scale_name, unsupervised_source
from ._style import short


@dataclass(frozen=True)
class Step:
    key: str
    name: str
    table: GeneTable
    columns: Columns
    genes: pd.DataFrame  # those tested, strongest first, with "symbol" and their "position" in var

    def values(self, column: str) -> np.ndarray:
        return np.asarray(self.genes[column], float)

    def minus_log_p(self) -> np.ndarray:
        """The smallest p-values round to 0. That of a z can still be had from the z."""
        p = self.values(self.columns.pvalue)
        logs = -np.log10(np.maximum(p, np.finfo(float).smallest_subnormal))
        if self.columns.unadjusted is not None:
            logs[p == 0] = minus_log_p_of(self.values(self.columns.statistic)[p == 0])
        return np.asarray(logs)


@dataclass(frozen=True)
class Changes:
    """Of a step's genes, with the words for each axis."""

    effects: np.ndarray
    means: np.ndarray
    effect_name: str
    mean_name: str


def minus_log_p_of(z: np.ndarray) -> np.ndarray:
    return np.asarray(-(np.log(2) + special.log_ndtr(-np.abs(z))) / np.log(10))


def read_step(adata: AnnData, key: str | None, step: str | None, *, with_changes: bool = False) -> Step:
    key = _choose_key(adata, step) if key is None else key
    # Fold changes from today's layer must not be drawn against p-values from another.
    table = read_gene_table(adata, key, refuse_stale=with_changes and not _has_effects(adata, key))
    return step_of(adata, key, table, step)


def step_of(adata: AnnData, key: str, table: GeneTable, step: str | None) -> Step:
    columns = table.columns(step)
    genes = with_symbols(adata, table.frame).assign(position=np.arange(adata.n_vars))
    p, size = genes[columns.pvalue].to_numpy(float), np.abs(genes[columns.statistic].to_numpy(float))
    order = np.lexsort((-size, p))[: np.count_nonzero(~np.isnan(p))]
    if not order.size:
        raise InputError(f"None of these genes was tested in {key!r}: all are constant or missing.")
    return Step(key, step or next(iter(table.steps)), table, columns, genes.iloc[order])


def _choose_key(adata: AnnData, step: str | None) -> str:
    keys = gene_table_keys(adata)
    if step is not None:
        require_choice("step", step, LADDER)
        keys = [name for name in keys if step in (find_record(adata, name) or {})["steps"]] or keys
    usual = [name for name in (DIFFERENTIAL, SELECTOR) if name in keys]
    if len(keys) > 1 and not usual:
        raise InputError(f"There are several gene tables: {examples(keys)}.", "Name one with {key}.")
    return (usual or keys or [DIFFERENTIAL])[0]


def _has_effects(adata: AnnData, key: str) -> bool:
    return any("effect" in columns for columns in (find_record(adata, key) or {}).get("steps", {}).values())


def changes(adata: AnnData, step: Step) -> Changes:
    """The table's own fold changes, or else the difference between its classes in a layer that has not seen them."""
    columns, record = step.columns, step.table.record
    own = columns.effect is not None and columns.mean is not None
    if not own and "is_positive" not in record:
        raise InputError(
            f"The test in {step.key!r} compares several things at once, so a gene has no one fold change.",
            "Test one {contrast}.",
        )
    layer = record.get("layer") if own else unsupervised_source(adata, record.get("layer"))
    scale = scale_name(adata, layer, logged=True)
    lower = scale if scale.startswith("log2") else scale[0].lower() + scale[1:]
    effect = "log2 fold change" if scale.startswith("log2") else f"Difference in {lower}"
    names = effect + _comparison(adata, step), f"Mean {lower}"
    if columns.effect is not None and columns.mean is not None:
        return Changes(step.values(columns.effect), step.values(columns.mean), *names)

    rows, values = fitted_samples(adata, record, step.key), read_layer(adata, layer).values
    sums, counts = _class_totals(
        adata, layer, values, [rows[record["is_positive"] == side] for side in (1, 0)]
    )
    counts[counts == 0] = np.nan
    positions, (cases, controls) = step.genes["position"].to_numpy(), sums / counts
    return Changes((cases - controls)[positions], (sums.sum(axis=0) / counts.sum(axis=0))[positions], *names)


def _class_totals(
    adata: AnnData, layer: str | None, values: np.ndarray, classes: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Each class's sum of each gene in log2, and its count of known values."""
    values = in_log2(adata, layer, values)
    sums = [np.nansum(values[rows], axis=0, dtype=np.float64) for rows in classes]
    counts = [np.sum(~np.isnan(values[rows]), axis=0) for rows in classes]
    return np.array([np.asarray(part) for part in sums]), np.array(
        [np.asarray(part) for part in counts], float
    )


def _comparison(adata: AnnData, step: Step) -> str:
    """A second line for the axis, in the user's own column and class names."""
    record = step.table.record
    label, positive = record.get("label"), record.get("positive")
    if label is None or label not in adata.obs or positive is None:
        contrast = record.get("contrast")
        return f"\n{short(contrast, 44)}" if isinstance(contrast, str) else ""
    others = set(level_names(adata.obs[label])) - {"", positive}
    negative = record.get("negative") or (others.pop() if len(others) == 1 else "the rest")
    return "\n" + short(f"{users_column(adata, label)}: {positive} against {negative}", 44)
