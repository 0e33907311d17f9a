"""The columns of genes.tsv, and what each means."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._store.results.gene_tables import BEYOND_FACTORS, BEYOND_KINSHIP, DIFFERS, LADDER
from .._store.values.genes import expressed_genes
from ..pl._scales import value_name
from .gene_list import tested_at

if TYPE_CHECKING:
    from .findings import Findings

_ENDINGS = {BEYOND_FACTORS: "factors", BEYOND_KINSHIP: "kinship"}
_OF_THE_MIXED_MODEL = ("z_unadjusted", "confounding", "coef", "stability", "pip", "signal")
_MEANINGS = {
    "gene": "The name in the input.",
    "symbol": "The gene symbol.",
    "name": "The gene's full name.",
    "listed": "Whether it is on the list.",
    "status": "Whether it is on the list, and if not, why.",
    "evidence": "The last of the steps differs, beyond_factors, beyond_kinship and own_signal that it passes.",
    "se": "Its standard error.",
    "ci_low": "The lower end of its 95% confidence interval.",
    "ci_high": "The upper end.",
    "pvalue": "The p-value of the list's test.",
    "qvalue": "The lowest false discovery rate at which the list's test passes it.",
    "t": "The moderated t statistic of the step 'differs'.",
    "F": "The moderated F statistic of the step 'differs'.",
    "z": "The score beyond the kinship or, for survival, that of the Cox model.",
    "z_unadjusted": "The score without any kinship.",
    "confounding": "The largest correlation with a main axis of the kinship.",
    "coef": "The weight in the sparse predictor. A weight is not evidence of association.",
    "stability": "The share of halves of the samples in which the gene was chosen early.",
    "pip": "The probability that the gene has an effect of its own.",
    "signal": "The number of the signal that the gene belongs to, or 0.",
}
STATUSES = (
    "listed",
    "not listed, but passes a later step",
    "not listed: a control probe, not a gene",
    "not listed: too little evidence",
    "not tested: too few reads",
    "not tested: constant, or too many values missing",
)


def step_column(part: str, step: str) -> str:
    """The name of a step's own effect, p-value or q-value."""
    return f"{part}_{_ENDINGS.get(step, step)}"


def joined(findings: Findings) -> pd.DataFrame:
    """In the order of var. The columns of a step that did not run are empty."""
    effect, chosen = findings.outcome.effect, findings.list
    columns: dict[str, Any] = dict(findings.described.items())
    columns["listed"] = chosen.listed
    columns["evidence"] = pd.Series(chosen.evidence, findings.described.index, object)
    columns |= _effects(findings) | _significance(findings, tested_at(chosen.name))
    columns["mean"] = _taken(findings, DIFFERS, "mean")
    columns |= {f"mean_{name}": findings.class_means[name] for name in findings.compared_classes}
    for step in dict.fromkeys([*LADDER[:-1], *findings.tables]):
        own = findings.tables[step].columns(step) if step in findings.tables else None
        if step != BEYOND_KINSHIP:
            columns[step_column(effect, step)] = _taken(findings, step, own.effect if own else None)
        if step in (DIFFERS, BEYOND_KINSHIP):
            statistic = own.statistic if own else "t" if step == DIFFERS else "z"
            columns.setdefault(statistic, _taken(findings, step, statistic))
        columns |= {step_column(part, step): values for part, values in _significance(findings, step).items()}
    columns |= {name: _taken(findings, BEYOND_KINSHIP, name) for name in _OF_THE_MIXED_MODEL}
    for name, each in findings.comparisons.items():
        parts = _effects(each) | _significance(each, each.list.name) | {"listed": each.list.listed}
        columns |= {f"{part}_{name}": parts[part] for part in (effect, "qvalue", "listed")}
    return pd.DataFrame(columns, findings.described.index)


def _taken(findings: Findings, step: str, name: str | None) -> Any:
    table = findings.tables.get(step)
    return table.frame[name].to_numpy() if table is not None and name in table.frame else np.nan


def _effects(findings: Findings) -> dict[str, Any]:
    """The list's. The mixed model estimates none, so its lists have those of the first step."""
    step, effect = findings.list.name, findings.outcome.effect
    if step not in findings.tables or not findings.tables[step].columns(step).effect:
        step = DIFFERS
    ending = "_factors" if step == BEYOND_FACTORS else ""
    return {name: _taken(findings, step, name + ending) for name in (effect, "se", "ci_low", "ci_high")}


def _significance(findings: Findings, step: str) -> dict[str, Any]:
    own = findings.tables[step].columns(step) if step in findings.tables else None
    return {part: _taken(findings, step, getattr(own, part, None)) for part in ("pvalue", "qvalue")}


def status_codes(findings: Findings) -> np.ndarray:
    """Each row of the gene table's place in `STATUSES`."""
    genes, order = findings.genes, findings.list.order
    apart, control = np.isin(order, findings.list.apart), findings.is_control[order]
    unexpressed = ~expressed_genes(findings.adata)[order]
    return np.select([genes["listed"], apart, control, genes["pvalue"].notna(), unexpressed], range(5), 5)


def meanings(findings: Findings) -> dict[str, str]:
    effect, size = findings.outcome.effect, findings.effect_name
    sign = f" A positive one means: {findings.outcome.direction(True)}." if findings.outcome.is_signed else ""
    known = _MEANINGS | {effect: f"The {size}, by the list's test.{sign}"}
    known["mean"] = f"The mean {value_name(findings.adata, findings.value_layer)}."
    known |= {f"mean_{name}": f"The mean in {name}." for name in findings.classes}
    parts = {effect: size, "pvalue": "p-value", "qvalue": "q-value"}
    for part, words in parts.items():
        known |= {step_column(part, step): f"The {words} at the step '{step}'." for step in findings.tables}
        known |= {f"{part}_{name}": f"The {words} of {name}." for name in findings.comparisons}
    return known | {f"listed_{name}": f"Whether it is listed for {name}." for name in findings.comparisons}
