"""report.html: one file that needs no network."""

from argparse import Namespace
from collections.abc import Mapping
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from ._analysis import Analysis
from ._console import warnings_so_far
from ._figures import report_figures
from ._inputs import is_genotypes
from ._methods import methods, settings

_MOST_ROWS = 100_000  # every array and transcriptome fits; millions of variants would stall a browser
_MEANINGS = {
    "gene": "The name in the input.",
    "symbol": "The gene symbol.",
    "z": "The score, corrected for the kinship and covariates. Positive is higher in the cases.",
    "pvalue": "Its two-sided p-value.",
    "qvalue": "The false discovery rate of the list that ends at this gene.",
    "coef": "The weight in the sparse predictor. A weight is not evidence of association.",
    "z_unadjusted": "The score without any kinship.",
    "confounding": "The largest correlation with a leading eigenvector of the kinship.",
    "stability": "The share of halves of the samples in which the gene was chosen early.",
}


def render_report(analysis: Analysis, genes: pd.DataFrame, options: Namespace) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("genonorm.cli"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    figures = report_figures(analysis, options.fdr)
    paragraph, references = methods(analysis, options.fdr)
    listed = genes[genes["qvalue"] <= options.fdr]
    shown = genes.head(_MOST_ROWS).dropna(axis=1, how="all")
    if "symbol" in shown and shown["symbol"].tolist() == shown["gene"].tolist():
        shown = shown.drop(columns="symbol")
    return templates.get_template("report.html").render(
        phenotype=analysis.phenotype,
        fdr=f"{options.fdr:g}",
        n_listed=len(listed),
        n_genes=len(genes),
        leading=listed["symbol"].where(listed["symbol"].notna(), listed["gene"]).unique()[:8].tolist(),
        summary=_summary(analysis, genes, options),
        meanings={column: _MEANINGS[column] for column in shown},
        table={"columns": [_cells(values) for _, values in shown.items()], "listed": len(listed)},
        n_shown=len(shown),
        figures=figures,
        paragraph=paragraph,
        references=references,
        settings=settings(analysis) | {"Command": options.command_line},
        warnings=warnings_so_far(),  # last, since drawing can add some
    )


def _cells(values: pd.Series) -> list[Any]:
    """Six digits are plenty to show and sort by, and keep the page small."""
    if pd.api.types.is_float_dtype(values):
        return [float(f"{value:.6g}") if np.isfinite(value) else None for value in values.tolist()]
    return [None if pd.isna(value) else str(value) for value in values.tolist()]


def _summary(analysis: Analysis, genes: pd.DataFrame, options: Namespace) -> dict[str, str]:
    adata = analysis.adata
    rows = {"Input": options.input}
    if isinstance(geo := adata.uns.get("geo"), Mapping):
        rows["Study"] = ", ".join(str(geo[key]) for key in ("accession", "platform", "title") if geo.get(key))
    rows["Samples"] = f"{adata.n_obs:,}"
    rows["Label"] = str(analysis.phenotype)
    untested = int(genes["z"].isna().sum())
    constant = f", of which {untested:,} are constant or missing and were not tested" if untested else ""
    rows["Variants" if is_genotypes(adata) else "Genes"] = f"{adata.n_vars:,}{constant}"
    scales = {
        None: "Logged already",
        "log2": "Linear, so log2 was taken",
        "rma": "Raw probes, so RMA was run",
    }
    rows["Values"] = "Genotypes" if is_genotypes(adata) else scales[analysis.logged]
    rows["Normalisation"] = analysis.normalization
    kinships = [f"kinship from {column or 'the genes'}" for column in analysis.kinships.values()]
    rows["Corrected for"] = ", ".join([*kinships, *analysis.covariates]) or "nothing"
    return rows
