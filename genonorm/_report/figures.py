"""Which figures the report shows, and what it says under each."""

from typing import Any

from .. import pl
from .._store.results.gene_tables import BEYOND_KINSHIP
from .._store.runs import SELECTOR
from .confounders import kinship_source
from .drawing import Gallery
from .findings import Findings
from .gene_list import tested_at

_MOST_DRAWN = 20


def of_the_tests(findings: Findings) -> Gallery:
    """One of several comparisons has only its volcano plot."""
    adata, outcome, figures = findings.adata, findings.outcome, Gallery()
    step, changes = tested_at(findings.list.name), _of_fold_changes(findings)
    if outcome.is_signed:
        caption = f"Each {findings.noun}'s evidence against its effect, at the step '{changes['step']}'."
        figures.add("Volcano plot", caption, pl.volcano, adata, **changes)
    if findings.whole:
        return figures
    if len(listed := findings.listed.head(_MOST_DRAWN)) and not findings.is_genotypes:
        genes = (listed[outcome.effect] < 0).sort_values(kind="stable").index.tolist()
        caption = (
            "The first of the list, in every sample. They were picked for differing, so this shows how evenly they "
            "do, and is no further evidence."
        )
        figures.add("Leading genes", caption, pl.heatmap, adata, genes, tall=True, **_as_tested(findings))
    if outcome.is_fold_change and findings.key != SELECTOR:
        caption = (
            "Fold change against mean expression. A cloud that tilts or bends points to a poor normalisation."
        )
        figures.add("MA plot", caption, pl.ma, adata, **changes)
    caption = (
        f"The p-values of the step '{step}' against those of chance. A curve that leaves the diagonal early points "
        "to confounding, or to an outcome that moves very many genes."
    )
    figures.add("Q-Q plot", caption, pl.qq, adata, findings.keys[step], step=step)
    if findings.signals is not None and len(findings.signals):
        caption = "How each signal's probability is shared among the genes that could be carrying it."
        figures.add("Signals", caption, pl.signals, adata)
    if "stability" in findings.record(SELECTOR):
        caption = "How often each gene is among the first chosen on half of the samples."
        figures.add("Stability", caption, pl.stability, adata)
    return figures


def of_quality(findings: Findings) -> Gallery:
    """Those in which a failed sample shows."""
    adata, steps, figures = findings.adata, findings.steps_to(findings.value_layer), Gallery()
    layer = steps.get("pp.log2", steps.get("pp.log_cpm"))  # or else X, which for CEL files is before RMA
    title = "Distributions before normalisation"
    caption = "One curve for each sample. One that stands apart may have failed."
    figures.add(title, caption, pl.densities, adata, layer=layer, color=findings.coloring)
    caption = (
        "Each sample against the median one, as it was tested. One far from zero, or much wider than the rest, is "
        "suspect."
    )
    figures.add("Relative log expression", caption, pl.rle, adata, **_as_tested(findings))
    return figures


def of_structure(findings: Findings) -> Gallery:
    adata, figures = findings.adata, Gallery()
    caption = (
        "Samples that lie together are alike. Groups that are not the classes point to a batch or a subtype."
    )
    figures.add("Principal components", caption, pl.pca, adata, **_as_tested(findings))
    for key in findings.record(SELECTOR).get("params", {}).get("kinship", ()):
        title = f"Kinship from {kinship_source(findings, key) or 'the genes'}"
        caption = "Likeness between samples that the last two steps do not count as evidence for a gene."
        figures.add(title, caption, pl.kinship, adata, key, color=findings.coloring)
    return figures


def _as_tested(findings: Findings) -> dict[str, Any]:
    return {"layer": findings.value_layer, "color": findings.coloring}


def _of_fold_changes(findings: Findings) -> dict[str, Any]:
    """Draw the list's own test, or the first where the list has no fold changes and another step does."""
    step, run = tested_at(findings.list.name), findings.run
    step = next(iter(findings.tables)) if step == BEYOND_KINSHIP else step
    return {"key": findings.keys[step], "step": step, "fdr": run.fdr, "min_log2fc": run.min_log2fc or None}
