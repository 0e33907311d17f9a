"""What a run found for one comparison, gathered from its steps' tables."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import get
from .._design.outcomes import TwoClasses
from .._numerics.gram import column_blocks
from .._store.records import STEP, Record, find_record
from .._store.results.gene_tables import (
    BEYOND_FACTORS,
    BEYOND_KINSHIP,
    DIFFERS,
    OWN_SIGNAL,
    GeneTable,
    comparison_keys,
    read_classes,
    read_gene_table,
    tested_samples,
)
from .._store.results.pathways import Pathways, is_current, read_pathways
from .._store.results.signals import POSTERIOR
from .._store.runs import DIFFERENTIAL, PATHWAYS, SELECTOR, SIGNATURE, SURVIVAL, Run, read_run
from .._store.samples.labels import users_column
from .._store.values.genes import is_control, is_genotypes, row_noun
from .._store.values.layers import stored_values
from .._store.values.lineage import ancestry, made_by
from .._store.values.log_layers import has_fold_changes
from .._support.errors import InputError, StaleResultError
from .._support.levels import level_names
from .._support.matrix import as_floats
from .._support.remembered import unchanging
from .columns import joined
from .gene_list import GeneList

_OF_A_COMPARISON = ("ci_low", "ci_high", "pvalue", "qvalue", "qvalue_differs", "qvalue_factors")
_QUESTIONS = {
    DIFFERS: "Does it differ, given the design?",
    BEYOND_FACTORS: "Does it, once unrecorded sources of variation are allowed for?",
    BEYOND_KINSHIP: "Does it, given all the likeness between samples?",
    OWN_SIGNAL: "Which of a correlated group carries the signal?",
}


class Findings:
    """`stored` has the tables by key, the first test first. One of several comparisons has a `whole`, which is the
    test of any difference.
    """

    def __init__(
        self, adata: AnnData, run: Run, stored: dict[str, GeneTable], whole: Findings | None = None
    ) -> None:
        self.adata, self.run, self.whole = adata, run, whole
        self.key, first = next(iter(stored.items()))
        self.keys = {step: key for key, table in stored.items() for step in table.steps}
        self.tables = {step: stored[key] for step, key in self.keys.items()}
        self.outcome = first.outcome
        self.column = users_column(adata, self.outcome.column)  # not the one that a run pooled classes into
        self.value_layer: str | None = first.record.get("layer")  # shown, as it is behind the fold changes
        self.rows = tested_samples(adata, first.record, self.key)[0]
        self.is_genotypes = is_genotypes(adata)
        self.is_control: np.ndarray = whole.is_control if whole else is_control(adata)
        self.noun: str = whole.noun if whole else row_noun(adata)
        self.are_parts_of_genes = self.noun in ("probe", "transcript")

    def record(self, key: str | None = None) -> Record:
        return find_record(self.adata, key or self.key) or {}

    def direction(self, up: bool) -> str:
        return self.outcome.direction(up) if self.outcome.is_signed else ""

    @cached_property
    def comparisons(self) -> dict[str, Findings]:
        """Those that this test joins, or none if it is a single comparison."""
        keys = {} if self.whole else comparison_keys(self.adata, self.key)
        return {
            name: Findings(self.adata, self.run, {key: read_gene_table(self.adata, key, checked=True)}, self)
            for name, key in keys.items()
            if key != self.key
        }

    @cached_property
    def signals(self) -> pd.DataFrame | None:
        has_signals = BEYOND_KINSHIP in self.tables and POSTERIOR in self.tables[BEYOND_KINSHIP].record
        return get.signals(self.adata, SELECTOR) if has_signals else None

    @cached_property
    def list(self) -> GeneList:
        return GeneList(self.tables, self.signals, self.is_control, self.run)

    @cached_property
    def genes(self) -> pd.DataFrame:
        """The table of genes.tsv, indexed by name."""
        return joined(self).iloc[self.list.order]

    @property
    def listed(self) -> pd.DataFrame:
        return self.genes.head(self.list.listed.sum())

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each step."""
        passed, signs = self.list.passed, self.list.signs
        symbols = self.described["symbol"] if self.are_parts_of_genes else pd.Series(range(len(passed)))
        own = {step: table.record.get("question", "") for step, table in self.tables.items()}
        columns = {
            "listed": passed.sum(),
            "genes": {step: symbols[passed[step].to_numpy()].nunique() for step in passed},
            "higher": (passed & (signs > 0)).sum(),
            "lower": (passed & (signs < 0)).sum(),
            "of_the_list": passed[self.list.listed].sum(),
            "question": own | _QUESTIONS,
        }
        return pd.DataFrame(columns, passed.columns.rename("step"))

    @cached_property
    def gene_sets(self) -> Pathways | None:
        record = self.record(PATHWAYS)
        if self.key not in record.get("tables", ()) or not is_current(self.adata, record):
            return None
        return read_pathways(self.adata, PATHWAYS, self.outcome.name if self.whole else None, checked=True)

    @cached_property
    def pathways(self) -> pd.DataFrame | None:
        return self.gene_sets.table(self.run.fdr) if self.gene_sets else None

    @cached_property
    def described(self) -> pd.DataFrame:
        """Each gene's name in the input, its symbol and its full name, in the order of var."""
        if self.whole:
            return self.whole.described
        var, names = self.adata.var, self.adata.var_names.rename(None)
        given = {"gene": names, "symbol": var.get("symbol", names), "name": var.get("name", [""] * len(var))}
        texts = {
            column: [np.nan if pd.isna(cell) or not str(cell).strip() else str(cell) for cell in list(cells)]
            for column, cells in given.items()
        }
        return pd.DataFrame(texts, names, dtype=object)

    @cached_property
    def shown_texts(self) -> Sequence[str]:
        """The columns of text in the page's gene table."""
        return _informative(self.described, list(self.described), ["gene"])

    @cached_property
    def shown_numbers(self) -> Sequence[str]:
        effect, names = self.outcome.effect, list(self.genes.head(0).select_dtypes("number"))
        if self.whole:
            names = [name for name in names if name in (effect, *_OF_A_COMPARISON)]
        names = [name for name in names if name.partition("_")[2] not in self.comparisons]
        return _informative(self.genes, names, [effect, "pvalue", "qvalue"])

    @cached_property
    def labels(self) -> pd.Series:
        """Each gene's symbol, or else its name in the input."""
        return self.described["symbol"].where(self.described["symbol"].notna(), self.described["gene"])

    @cached_property
    def has_fold_changes(self) -> bool:
        """z-scores have none."""
        return self.whole.has_fold_changes if self.whole else has_fold_changes(self.adata, self.value_layer)

    @property
    def effect_name(self) -> str:
        return self.outcome.effect_name if self.has_fold_changes else "effect, in the unit of the input"

    @property
    def coloring(self) -> str | None:
        """The obs column by which figures colour the samples."""
        outcome = (self.whole or self).outcome
        names = (self.run.label, self.record().get("label"), outcome.column, getattr(outcome, "event", None))
        return next((name for name in names if name in self.adata.obs), None)

    def steps_to(self, layer: str | None) -> dict[str, str]:
        """Each step that led to a layer, with the layer that it wrote."""
        return {made_by(record): key for key, record in ancestry(self.adata, layer).items()}

    @cached_property
    def factors(self) -> pd.DataFrame:
        return get.factors(self.adata, self.key) if self.record().get("n_factors") else pd.DataFrame()

    @cached_property
    def classes(self) -> dict[str, np.ndarray]:
        """The fitted samples of each class, in their natural order. A number and survival have none."""
        if self.whole:
            return self.whole.classes
        if isinstance(outcome := self.outcome, TwoClasses) and self.key == SELECTOR:
            is_case = level_names(self.adata.obs[self.record()["label"]])[self.rows] == outcome.positive
            return {outcome.negative: self.rows[~is_case], outcome.positive: self.rows[is_case]}
        if (classes := read_classes(self.adata, self.key)) is None:
            return {}
        return {
            str(name): np.flatnonzero(classes == name) for name in classes.dropna().sort_values().unique()
        }

    @property
    def compared_classes(self) -> dict[str, np.ndarray]:
        """Of two, the controls are first."""
        if not isinstance(outcome := self.outcome, TwoClasses):
            return self.classes
        if "design" in (record := self.record()) and record.get("classes") != outcome.column:
            return {}  # the classes are those of another contrast's column
        sides = record.get("cells", (outcome.negative, outcome.positive))
        return {name: self.classes[name] for name in sides} if {*sides} <= {*self.classes} else self.classes

    @cached_property
    def class_means(self) -> pd.DataFrame:
        """A column for each class, in the order of var."""
        if self.whole:
            return self.whole.class_means
        values, (n_samples, n_genes) = stored_values(self.adata, self.value_layer), self.adata.shape
        members, means = np.zeros((len(self.classes), n_samples)), np.empty((len(self.classes), n_genes))
        for number, rows in enumerate(self.classes.values()):
            members[number, rows] = 1
        for genes in column_blocks(n_samples, n_genes) if self.classes else ():
            if (known := np.isfinite(block := np.asarray(as_floats(values[:, genes])))).all():
                sums, counts = members @ block, members.sum(axis=1, keepdims=True)
            else:
                sums, counts = members @ np.where(known, block, 0), members @ known
            means[:, genes] = sums / np.where(counts, counts, np.nan)
        return pd.DataFrame(means.T, self.described.index, list(self.classes))


def _informative(table: pd.DataFrame, names: list[str], main: list[str]) -> list[str]:
    """The columns that hold something, and do not just repeat a `main` one."""
    filled = [name for name in names if table[name].notna().any()]
    return [
        name for name in filled if name in main or not any(table[name].equals(table[own]) for own in main)
    ]


@unchanging()
def read_findings(adata: AnnData) -> Findings:
    run = read_run(adata)
    linear = run.tests or [key for key in (DIFFERENTIAL, SURVIVAL) if find_record(adata, key, "varm")][:1]
    if not (keys := [key for key in dict.fromkeys([*linear, SELECTOR]) if find_record(adata, key, "varm")]):
        raise InputError("These data hold no gene test.", "Analyse them with genonorm.run.")
    stored = {key: read_gene_table(adata, key, refuse_stale=True) for key in keys}
    _require_one_question(adata, keys)
    return Findings(adata, run, stored)


def _require_one_question(adata: AnnData, keys: list[str]) -> None:
    """A step that was run again for another comparison has replaced the run's own table."""
    first, *others = [record for key in (*keys, SIGNATURE) if (record := find_record(adata, key))]
    for record in others:
        if _question(record) != _question(first):
            raise StaleResultError(
                f"{first[STEP]} has compared {_question(first)}, and {record[STEP]} has compared "
                f"{_question(record)}, so they make no one list.",
                "Run the study again, and give a second comparison its own key_added.",
                key=keys[0],
                step=record[STEP],
            )


def _question(record: Record) -> str:
    return f"{record['label']} = {record['positive']}" if "positive" in record else record["outcome"]["name"]
