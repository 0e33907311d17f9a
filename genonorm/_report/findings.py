"""What a run found, gathered from its steps' tables: one table of genes, and which steps each gene passes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import get
from .._numerics.mixed.posterior.signals import pip_qvalues
from .._store.records import STEP, Record, find_record
from .._store.results.gene_tables import (
    BEYOND_FACTORS,
    BEYOND_KINSHIP,
    DIFFERS,
    OWN_SIGNAL,
    GeneTable,
    read_gene_table,
)
from .._store.results.signals import POSTERIOR
from .._store.runs import DIFFERENTIAL, SELECTOR, SIGNATURE, Run, read_run
from .._store.samples.labels import read_label
from .._store.samples.phenotypes import Phenotype, read_phenotype
from .._store.values.alleles import is_genotypes
from .._store.values.lineage import ancestry, made_by
from .._support.errors import InputError, StaleResultError
from .._support.levels import level_names

_STRICT_COLUMNS = ("z", "pvalue", "qvalue", "coef", "z_unadjusted", "confounding", "stability")
# Each column of genes.tsv after the evidence, and its name in the table of the first two steps.
_LINEAR_COLUMNS = {name: name for name in ("log2fc", "ci_low", "ci_high", "mean")} | {
    "qvalue_differs": "qvalue",
    "log2fc_factors": "log2fc_factors",
    "qvalue_factors": "qvalue_factors",
}
QVALUES = {DIFFERS: "qvalue_differs", BEYOND_FACTORS: "qvalue_factors", BEYOND_KINSHIP: "qvalue"}


@dataclass(frozen=True)
class Findings:
    adata: AnnData
    run: Run
    phenotype: Phenotype | None  # None for a design and its contrast
    genes: pd.DataFrame  # best first, indexed by name
    passed: pd.DataFrame  # in the same order: a column of booleans for each step that was run
    order: str  # the step by whose p-value they are sorted
    signals: pd.DataFrame | None

    def record(self, key: str) -> Record:
        return find_record(self.adata, key) or {}

    @property
    def is_genotypes(self) -> bool:
        return is_genotypes(self.adata)

    @property
    def value_layer(self) -> str | None:
        """The layer whose values are shown: the one behind the fold changes."""
        return (self.record(DIFFERENTIAL) or self.record(SELECTOR)).get("layer")

    @property
    def value_name(self) -> str:
        if self.is_genotypes:
            return "copies of the counted allele"
        if not self.record(DIFFERENTIAL):
            return "normalised expression"
        return (
            "log2 counts per million"
            if "pp.log_cpm" in self.steps_to(self.value_layer)
            else "log2 expression"
        )

    def steps_to(self, layer: str | None) -> dict[str, str]:
        """Each step that led to a layer, with the layer that it wrote."""
        return {made_by(record): key for key, record in ancestry(self.adata, layer).items()}

    @cached_property
    def factors(self) -> pd.DataFrame:
        return get.factors(self.adata) if self.record(DIFFERENTIAL).get("n_factors") else pd.DataFrame()

    @cached_property
    def grouping(self) -> str | None:
        """The obs column by which samples are coloured."""
        if self.phenotype is not None:
            return self.phenotype.label
        return self.record(DIFFERENTIAL).get("classes")

    @cached_property
    def classes(self) -> dict[str, np.ndarray]:
        """The rows of each class, the controls first."""
        if (phenotype := self.phenotype) is not None:
            label = read_label(self.adata, phenotype.label, phenotype.positive)
            names = phenotype.class_names
            return {names[side]: label.rows[label.is_positive == side] for side in (False, True)}
        if self.grouping is None:
            return {"All samples": np.arange(self.adata.n_obs)}
        levels = level_names(self.adata.obs[self.grouping])
        return {level: np.flatnonzero(levels == level) for level in sorted(set(levels) - {""})}


def read_findings(adata: AnnData) -> Findings:
    linear, strict = (
        read_gene_table(adata, key, refuse_stale=True) if find_record(adata, key, "varm") else None
        for key in (DIFFERENTIAL, SELECTOR)
    )
    if (first := strict or linear) is None:
        raise InputError("These data hold no gene test.", "Analyse them with genonorm.run.")
    _require_one_question(adata)
    run, genes = read_run(adata), _joined(adata, linear, strict)
    signals = get.signals(adata, SELECTOR) if strict and POSTERIOR in strict.record else None
    pvalues = {
        step: table.frame[columns.pvalue].to_numpy()
        for table in (linear, strict)
        if table is not None
        for step, columns in table.steps.items()
    }
    passed = _passed(genes, [step for step in QVALUES if step in pvalues], signals, run)
    for step in passed:
        genes.loc[passed[step], "evidence"] = step

    listing = [step for step in passed if step in QVALUES and passed[step].any()]
    order = listing[-1] if listing else next(iter(pvalues))
    # A p-value can round to 0, and then the statistic decides.
    table = strict if order == BEYOND_KINSHIP else linear
    size = table.frame[table.columns(order).statistic].abs().to_numpy() if table else 0
    rows = np.lexsort((-size, pvalues[order]))
    label = first.record.get("label")
    phenotype = None if label is None else read_phenotype(adata, label, first.record["positive"])
    return Findings(adata, run, phenotype, genes.iloc[rows], passed.iloc[rows], order, signals)


def _require_one_question(adata: AnnData) -> None:
    """A step that was run again for another comparison has replaced the run's own table."""
    records = [record for key in (SELECTOR, DIFFERENTIAL, SIGNATURE) if (record := find_record(adata, key))]
    asked = [
        f"{record['label']} = {record['positive']}" if "label" in record else record["contrast"]
        for record in records
    ]
    for record, question in zip(records, asked, strict=True):
        if question != asked[0]:
            raise StaleResultError(
                f"{record[STEP]} has compared {question}, and {records[0][STEP]} has compared {asked[0]}, so they "
                "make no one ladder.",
                "Run the study again, and give a second comparison its own key_added.",
                key=DIFFERENTIAL,
                step=record[STEP],
            )


def _joined(adata: AnnData, linear: GeneTable | None, strict: GeneTable | None) -> pd.DataFrame:
    """The same columns for every run: those of a step that was not run are empty."""

    def taken(table: GeneTable | None, name: str) -> np.ndarray | float:
        return table.frame[name].to_numpy() if table is not None and name in table.frame else np.nan

    names = adata.var_names.rename(None)
    symbols = adata.var.get("symbol", names).to_numpy(object, na_value=np.nan)
    symbols = np.where([isinstance(text, str) and not text.strip() for text in symbols], np.nan, symbols)
    texts = {"gene": names.to_numpy(object), "symbol": symbols, "evidence": np.nan}
    gene, symbol, evidence = ({name: pd.Series(values, names, object)} for name, values in texts.items())
    columns = gene | symbol | {name: taken(strict, name) for name in _STRICT_COLUMNS} | evidence
    columns |= {name: taken(linear, source) for name, source in _LINEAR_COLUMNS.items()}
    columns |= {name: taken(strict, name) for name in ("pip", "signal")}
    statistic = "t" if linear is None else linear.columns(DIFFERS).statistic
    columns |= {statistic: taken(linear, statistic), "pvalue_differs": taken(linear, "pvalue")}
    return pd.DataFrame(columns, names)


def _passed(genes: pd.DataFrame, steps: list[str], signals: pd.DataFrame | None, run: Run) -> pd.DataFrame:
    passed = pd.DataFrame({step: genes[QVALUES[step]] <= run.fdr for step in steps})
    if signals is not None:
        # Probes of one gene share its probability, so the rate is controlled over signals.
        listed = signals["genes"][pip_qvalues(signals["probability"].to_numpy()) <= run.fdr]
        # It chooses among what the strict test lists: a signal also holds its lead's unlikely rivals.
        carriers = genes.index.isin([gene for members in listed for gene in members])
        passed[OWN_SIGNAL] = carriers & passed[BEYOND_KINSHIP]
    if run.min_log2fc:
        for step in passed:
            passed[step] &= fold_changes(genes, step).abs() >= run.min_log2fc
    return passed


def fold_changes(genes: pd.DataFrame, step: str) -> pd.Series:
    return genes["log2fc_factors" if step == BEYOND_FACTORS else "log2fc"]
