"""Which figures the report shows."""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Any

from .. import pl
from .._store.results.gene_tables import BEYOND_FACTORS, BEYOND_KINSHIP, DIFFERS
from .._store.runs import DIFFERENTIAL, SELECTOR
from .confounders import kinship_source
from .drawing import Picture, Plan, pictures
from .findings import Findings
from .ladder import TITLES


def settled_figures(findings: Findings, early: Sequence[Picture]) -> list[Picture]:
    """Those that the steps still to come cannot change."""
    if findings.record(SELECTOR):
        return list(chain.from_iterable(report_figures(findings, early).values()))
    return pictures(chain(_fold_changes(findings), _quality(findings), _components(findings)))


def report_figures(findings: Findings, early: Sequence[Picture] = ()) -> dict[str, list[Picture]]:
    sections = {
        "Evidence": chain(_fold_changes(findings), _evidence(findings)),
        "Quality": _quality(findings),
        "Structure": chain(_components(findings), _kinships(findings)),
    }
    return {section: drawn for section, plan in sections.items() if (drawn := pictures(plan, early))}


def _fold_changes(findings: Findings) -> Plan:
    if findings.genes["log2fc"].isna().all():
        return
    run = findings.run
    options: dict[str, Any] = {"step": DIFFERS, "fdr": run.fdr, "min_log2fc": run.min_log2fc or None}
    yield (
        "Volcano plot",
        "Each gene's evidence against its fold change, at the step 'differs'. Look to the upper corners.",
        partial(pl.volcano, findings.adata, DIFFERENTIAL, **options),
    )
    yield (
        "MA plot",
        "Fold change against mean expression. A cloud that tilts or bends points to a poor normalisation.",
        partial(pl.ma, findings.adata, DIFFERENTIAL, **options),
    )


def _evidence(findings: Findings) -> Plan:
    adata, run, step = findings.adata, findings.run, findings.order
    key, named = SELECTOR if step == BEYOND_KINSHIP else DIFFERENTIAL, f"the step '{TITLES[step].lower()}'"
    if key == SELECTOR and findings.genes["log2fc"].isna().all():
        caption = "Each one's evidence against its difference."
        yield "Volcano plot", caption, partial(pl.volcano, adata, key, fdr=run.fdr)
    if findings.passed[step].any() and not findings.is_genotypes:
        first = findings.genes.index[findings.passed[step]][:20].tolist()
        yield (
            "Leading genes",
            f"The first genes of {named}, in every sample. They were picked for differing, so this shows how evenly "
            "they do, and is no further evidence.",
            partial(pl.heatmap, adata, first, layer=findings.value_layer, color=findings.grouping),
        )
    if findings.signals is not None and len(findings.signals):
        caption = "How each signal's probability is shared among the genes that could be carrying it."
        yield "Signals", caption, partial(pl.signals, adata, SELECTOR)
    yield (
        "Q-Q plot",
        f"The p-values of {named} against those of chance. A curve that leaves the diagonal early points to "
        "confounding, or to a phenotype that moves very many genes.",
        partial(pl.qq, adata, key, step=step if step == BEYOND_FACTORS else None),
    )
    if "stability" in findings.record(SELECTOR):
        caption = "How often each gene is among the first chosen on half of the samples."
        yield "Stability", caption, partial(pl.stability, adata)


def _quality(findings: Findings) -> Plan:
    if findings.is_genotypes:
        return
    steps = findings.steps_to(findings.value_layer)
    layer = steps.get("pp.log2", steps.get("pp.log_cpm"))  # or else X, which for CEL files is before RMA
    yield (
        "Distributions before normalisation",
        "One curve for each sample. One that stands apart may have failed.",
        partial(pl.densities, findings.adata, layer=layer, color=findings.grouping),
    )
    yield (
        "Relative log expression",
        "Each sample against the median one, as it was tested. One far from zero, or much wider than the rest, is "
        "suspect.",
        partial(pl.rle, findings.adata, layer=findings.value_layer, color=findings.grouping),
    )


def _components(findings: Findings) -> Plan:
    adata = findings.adata
    yield (
        "Principal components",
        "Samples that lie together are alike. Groups that are not the classes point to a batch or a subtype.",
        partial(pl.pca, adata, layer=findings.value_layer, color=findings.grouping),
    )


def _kinships(findings: Findings) -> Plan:
    adata = findings.adata
    for key in findings.record(SELECTOR).get("params", {}).get("kinship", ()):
        yield (
            f"Kinship from {kinship_source(findings, key) or 'the genes'}",
            "Likeness between samples that the strict test does not count as evidence for a gene.",
            partial(pl.kinship, adata, key, color=findings.grouping),
        )
