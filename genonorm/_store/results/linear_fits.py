"""A linear fit as it is stored: a gene table and a record for each comparison, from which it can be reopened."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._design.linear_designs import LinearDesign
from ..._design.outcomes import TwoClasses
from ..._design.plans import Comparison, Plan
from ..._design.repeats import representatives
from ..._numerics.blocks import Blocks
from ..._numerics.linear.analysis import Analysis, Test
from ..._numerics.linear.counts import PrecisionWeights
from ..._numerics.linear.least_squares import Weights
from ..._numerics.linear.model import Clusters, Model
from ..._numerics.linear.moderation import margin, t_pvalue
from ..._numerics.pvalues import qvalues
from ..._numerics.replicates import merge_rows
from ..._support.errors import NotFoundError
from ..._support.matrix import as_floats
from ..._support.parallel import thread_map
from ...models._state import plain
from ..records import Record, find_record, read_record
from ..values.layers import check_key, placed, stored_values, writable
from ..values.log_layers import library_sizes
from .gene_tables import (
    BEYOND_FACTORS,
    DIFFERS,
    Columns,
    estimate_columns,
    gene_table_record,
    read_gene_table,
    tested_samples,
)


@dataclass(frozen=True)
class Findings:
    """What is stored for one comparison."""

    table: pd.DataFrame  # indexed by the tested genes' positions in var
    steps: dict[str, Columns]
    record: Record
    factors: np.ndarray | None  # for each sample that was fitted


def observations(
    values: Any, rows: np.ndarray, genes: np.ndarray, units: np.ndarray, libraries: np.ndarray | None
) -> tuple[Blocks, np.ndarray | None]:
    """The values and library sizes of these samples, with the repeats of each unit averaged in logs."""
    libraries = None if libraries is None else libraries[rows]
    if (count := units.max() + 1) == len(rows):
        return Blocks(values, rows, genes), libraries
    libraries = None if libraries is None else np.exp(merge_rows(np.log(libraries), units))
    return Blocks(merge_rows(values[rows], units), np.arange(count), genes), libraries


def findings_of(design: LinearDesign, analysis: Analysis, record: Record) -> list[Findings]:
    """For the plan's main comparison and then its parts. `record` holds what they share."""
    plan, genes, min_log2fc = design.plan, analysis.blocks.genes, record["params"].get("min_log2fc")
    factors = None if analysis.factors is None else analysis.factors.values[design.units]

    def findings(number: int) -> Findings:
        tests, is_single = analysis.tests[number], len(design.contrasts[number]) == 1
        table, steps = {"mean": np.where(np.isnan(tests.plain.pvalue), np.nan, analysis.fit.mean)}, {}
        for step, ending, test in ((DIFFERS, "", tests.plain), (BEYOND_FACTORS, "_factors", tests.adjusted)):
            if test is not None:
                table |= {name + ending: v for name, v in _columns(test, is_single, min_log2fc).items()}
                roles = ("t", "pvalue", "qvalue", "log2fc") if is_single else ("F", "pvalue", "qvalue")
                steps[step] = replace(Columns(*(name + ending for name in roles)), mean="mean")
        entries = _of_plan(plan, (plan.main, *plan.parts)[number]) | _of_fit(design, analysis, number)
        return Findings(pd.DataFrame(table, genes), steps, record | plain(entries), factors)

    return list(thread_map(findings, range(len(analysis.tests))))


def _columns(test: Test, is_single: bool, min_log2fc: float | None) -> dict[str, np.ndarray]:
    pvalue = t_pvalue(test.effect, test.se, test.df, min_log2fc) if is_single and min_log2fc else test.pvalue
    columns = estimate_columns("log2fc", test.effect, test.se, margin(test.se, test.df))
    columns |= {"t": test.statistic} if is_single else {"t": test.effect, "F": test.statistic}
    df = np.where(np.isnan(pvalue), np.nan, test.df)
    return columns | {"df": df, "pvalue": pvalue, "qvalue": qvalues(pvalue)}


def _of_plan(plan: Plan, comparison: Comparison) -> Record:
    outcome, classes = comparison.outcome, plan.classes
    entries: Record = {
        "outcome": outcome.as_record(),
        "contrast": comparison.description,
        "design": plan.formula,
    }
    if classes is None:
        return entries
    entries |= {"class_names": np.array(classes.categories, object), "class_codes": classes.codes}
    if isinstance(outcome, TwoClasses) and plan.formula is None and not plan.parts:
        entries |= {"label": outcome.column, "positive": outcome.positive, "negative": outcome.negative}
        return entries | {"is_positive": classes.codes == 1}
    return entries | {"classes": plan.class_column, "cells": comparison.cells}


def _of_fit(design: LinearDesign, analysis: Analysis, number: int) -> Record:
    whole, units = analysis.model, design.units
    contrast, tests = design.contrasts[number], analysis.tests[number]
    model, directions = whole.testing(contrast), whole.directions(contrast)[0]
    entries = {
        "test": "t" if model.n_tested == 1 else "F",
        "units": units,
        "nuisance": model.nuisance[units],
        "tested": model.tested[units],
        "directions": (whole.columns[:, -whole.n_tested :] @ directions)[units],
        "clusters": None if whole.clusters is None else whole.clusters.codes[units],
        "correlation": whole.correlation,
        "detection_limit": analysis.limit,
        "n_tested_genes": np.count_nonzero(~np.isnan(tests.plain.pvalue)),
        "residual_df": whole.df,
        "prior_df": analysis.prior_df,
        "weighted": analysis.is_weighted,
        "guarded": tests.plain.is_guarded,
    }
    if analysis.factors is None or tests.adjusted is None or analysis.adjusted_model is None:
        return entries
    factors = analysis.factors.along(directions)
    return entries | {
        "n_factors": len(factors.shares),
        "label_share": factors.label_share,
        "inflation": tests.adjusted.inflation,
        "guarded_factors": tests.adjusted.is_guarded,
        "correlation_factors": analysis.adjusted_model.correlation,
        "factors": {"share": factors.shares, "label_correlation": factors.correlations},
    }


def _fit_keys(key: str, n_parts: int) -> list[str]:
    return [key, *(f"{key}_comparison_{number + 1:03}" for number in range(n_parts))]


def check_fit_keys(adata: AnnData, key: str, n_parts: int) -> None:
    for each in _fit_keys(key, n_parts):
        check_key(adata, each, slot="varm")
        if each not in adata.uns and f"{each}_factors" in adata.obsm:
            raise ValueError(f"obsm['{each}_factors'] holds something else. Choose another key_added.")


def store_findings(
    adata: AnnData, key: str, findings: list[Findings], rows: np.ndarray, *, copy: bool
) -> AnnData | None:
    """The first goes under `key`, and the others under keys of their own. Those of an earlier fit are removed."""
    out = writable(adata, copy=copy)
    varm, obsm = out.varm, out.obsm  # AnnData checks every entry each time that it hands these out
    for earlier in {key, *(find_record(out, key) or {}).get("comparisons", {}).values()}:
        for slot, name in ((out.uns, earlier), (varm, earlier), (obsm, f"{earlier}_factors")):
            slot.pop(name, None)
    keys = _fit_keys(key, len(findings) - 1)
    # h5ad would read a slash in a name as a folder.
    names = [each.record["outcome"]["name"].replace("/", "\N{DIVISION SLASH}") for each in findings]
    listed = dict(list(zip(names, keys, strict=True))[len(findings) > 1 :])
    for own, each in zip(keys, findings, strict=True):
        table = each.table.reindex(range(out.n_vars))
        table.index = out.var_names
        varm[own] = table
        links = {"comparisons": listed} if own == key else {"part_of": key}
        out.uns[own] = gene_table_record(each.record | links, each.steps)
        if each.factors is not None:
            obsm[f"{own}_factors"] = placed(each.factors, rows, out.n_obs)
    return out if copy else None


@dataclass(frozen=True)
class LinearFit:
    """With a row for each unit."""

    blocks: Blocks  # of the genes that were tested
    model: Model  # what it tests is this comparison
    weights: Weights | None
    adjusted: Model | None  # given the factors


def stored_model(record: Record) -> Model:
    first, correlation = representatives(record["units"]), record.get("correlation")
    clusters = Clusters(record["clusters"][first], correlation) if "clusters" in record else None
    return Model(record["nuisance"][first], record["tested"][first], clusters)


def reopen_fit(adata: AnnData, key: str) -> LinearFit:
    """Refused if its input has changed since."""
    table = read_gene_table(adata, key, refuse_stale=True)
    if "nuisance" not in (record := table.record):
        raise NotFoundError(
            f"The result {key!r} does not hold a linear model's design.",
            "Run tl.differential, and use its key.",
        )
    rows, places = tested_samples(adata, record, key)
    rows, layer, units = rows[np.argsort(places)], record.get("layer"), record["units"]
    genes = np.flatnonzero(table.frame[table.columns().pvalue].notna())
    values, model = as_floats(stored_values(adata, layer)), stored_model(record)
    blocks, libraries = observations(values, rows, genes, units, library_sizes(adata, layer))
    if "detection_limit" in record:
        blocks = blocks.above(record["detection_limit"])
    unrelated = model if model.paired else replace(model, clusters=None)
    weights = None if libraries is None else PrecisionWeights.learn(blocks, unrelated, libraries)
    if f"{key}_factors" not in adata.obsm:
        return LinearFit(blocks, model, weights, None)
    adjusted = model.given(np.asarray(adata.obsm[f"{key}_factors"], float)[rows[representatives(units)]])
    if model.clusters and not model.paired:
        clusters = Clusters(model.clusters.codes, record.get("correlation_factors", 0.0))
        adjusted = replace(adjusted, clusters=clusters)
    return LinearFit(blocks, model, weights, adjusted)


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
