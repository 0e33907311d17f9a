"""How sure the list is: each step's count, the genes that stand apart, and the figures of the tests."""

from functools import partial
from typing import Any

import numpy as np

from ... import pl
from ..._store.results.gene_tables import BEYOND_KINSHIP
from ..._store.runs import SELECTOR
from ..answer import in_words
from ..drawing import Plan, pictures
from ..findings import Findings
from ..gene_list import tested_at
from ..readings import readings, signature
from ..steps import steps
from .section import Fields, Section

_MOST_APART, _MOST_DRAWN = 10, 20


def _read(findings: Findings) -> Fields:
    chosen = findings.list
    apart = chosen.order[chosen.apart[chosen.order]]
    of_the_study = findings.whole is None
    return {
        "steps": steps(findings).values(),
        "list_name": chosen.name,
        "apart": in_words(findings, apart[:_MOST_APART], by_evidence=True),
        "n_apart": len(apart),
        "readings": [*readings(findings), *filter(None, [of_the_study and signature(findings)])],
        "figures": pictures(_volcano(findings))
        + (pictures(_heatmap(findings), tall=True) + pictures(_tests(findings)) if of_the_study else []),
    }


def _options(findings: Findings) -> dict[str, Any]:
    """Draw the list's own test, or the first where the list has no fold changes and another step does."""
    step = tested_at(findings.list.name)
    step = next(iter(findings.tables)) if step not in findings.tables or step == BEYOND_KINSHIP else step
    return {"key": findings.keys[step], "step": step}


def _volcano(findings: Findings) -> Plan:
    if findings.outcome.is_signed:
        options, run = _options(findings), findings.run
        yield (
            "Volcano plot",
            f"Each {findings.noun}'s evidence against its effect, at the step '{options['step']}'.",
            partial(pl.volcano, findings.adata, **options, fdr=run.fdr, min_log2fc=run.min_log2fc or None),
        )


def _heatmap(findings: Findings) -> Plan:
    if len(listed := findings.listed.head(_MOST_DRAWN)) and not findings.is_genotypes:
        first = listed.index[
            np.argsort(listed[findings.outcome.effect].to_numpy() < 0, kind="stable")
        ].tolist()
        yield (
            "Leading genes",
            "The first of the list, in every sample. They were picked for differing, so this shows how evenly they "
            "do, and is no further evidence.",
            partial(pl.heatmap, findings.adata, first, layer=findings.value_layer, color=findings.coloring),
        )


def _tests(findings: Findings) -> Plan:
    adata, run, step = findings.adata, findings.run, tested_at(findings.list.name)
    if findings.outcome.is_fold_change and findings.key != SELECTOR:
        yield (
            "MA plot",
            "Fold change against mean expression. A cloud that tilts or bends points to a poor normalisation.",
            partial(pl.ma, adata, **_options(findings), fdr=run.fdr, min_log2fc=run.min_log2fc or None),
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


SECTION = Section("evidence", "Evidence", _read, of_each_comparison=True)
