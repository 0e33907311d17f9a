"""How sure the list is: each step's count, the genes that stand apart, and the figures of the tests."""

from functools import partial
from typing import Any

from ... import pl
from ..._store.results.gene_tables import BEYOND_KINSHIP
from ..._store.runs import SELECTOR
from ..answer import in_words
from ..drawing import Plan, pictures
from ..findings import Findings
from ..gene_list import tested_at
from ..readings import readings, signature
from ..rendering import Fields

_MOST_APART, _MOST_DRAWN = 10, 20


def read(findings: Findings) -> Fields:
    chosen, advised, figures = findings.list, readings(findings), pictures(_volcano(findings))
    if not findings.whole:
        advised += filter(None, [signature(findings)])
        figures += pictures(_heatmap(findings), tall=True) + pictures(_tests(findings))
    return {
        "steps": findings.summary.itertuples(),
        "list_name": chosen.name,
        "apart": in_words(findings, chosen.apart[:_MOST_APART], by_evidence=True),
        "n_apart": len(chosen.apart),
        "readings": advised,
        "figures": figures,
    }


def _options(findings: Findings) -> dict[str, Any]:
    """Draw the list's own test, or the first where the list has no fold changes and another step does."""
    step, run = tested_at(findings.list.name), findings.run
    step = next(iter(findings.tables)) if step == BEYOND_KINSHIP else step
    return {"key": findings.keys[step], "step": step, "fdr": run.fdr, "min_log2fc": run.min_log2fc or None}


def _volcano(findings: Findings) -> Plan:
    if findings.outcome.is_signed:
        options = _options(findings)
        yield (
            "Volcano plot",
            f"Each {findings.noun}'s evidence against its effect, at the step '{options['step']}'.",
            partial(pl.volcano, findings.adata, **options),
        )


def _heatmap(findings: Findings) -> Plan:
    if len(listed := findings.listed.head(_MOST_DRAWN)) and not findings.is_genotypes:
        first = (listed[findings.outcome.effect] < 0).sort_values(kind="stable").index.tolist()
        yield (
            "Leading genes",
            "The first of the list, in every sample. They were picked for differing, so this shows how evenly they "
            "do, and is no further evidence.",
            partial(pl.heatmap, findings.adata, first, layer=findings.value_layer, color=findings.coloring),
        )


def _tests(findings: Findings) -> Plan:
    adata, step = findings.adata, tested_at(findings.list.name)
    if findings.outcome.is_fold_change and findings.key != SELECTOR:
        yield (
            "MA plot",
            "Fold change against mean expression. A cloud that tilts or bends points to a poor normalisation.",
            partial(pl.ma, adata, **_options(findings)),
        )
    yield (
        "Q-Q plot",
        f"The p-values of the step '{step}' against those of chance. A curve that leaves the diagonal early points "
        "to confounding, or to an outcome that moves very many genes.",
        partial(pl.qq, adata, findings.keys[step], step=step),
    )
    if findings.signals is not None and len(findings.signals):
        caption = "How each signal's probability is shared among the genes that could be carrying it."
        yield "Signals", caption, partial(pl.signals, adata, SELECTOR)
    if "stability" in findings.record(SELECTOR):
        caption = "How often each gene is among the first chosen on half of the samples."
        yield "Stability", caption, partial(pl.stability, adata)
