"""The steps that grade a list, and how many genes pass each."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._store.results.gene_tables import BEYOND_FACTORS, BEYOND_KINSHIP, DIFFERS, OWN_SIGNAL
from .findings import Findings
from .gene_list import tested_at
from .words import counted

_QUESTIONS = {
    DIFFERS: "Does it differ, given the design?",
    BEYOND_FACTORS: "Does it, once unrecorded sources of variation are allowed for?",
    BEYOND_KINSHIP: "Does it, given all the likeness between samples?",
    OWN_SIGNAL: "Which of a correlated group carries the signal?",
}


@dataclass(frozen=True)
class Step:
    name: str
    question: str
    listed: int  # rows of the table: probes, on an array
    genes: int  # their distinct symbols
    higher: int
    lower: int
    of_the_list: int
    count: str  # the rows and genes, in words


def signs(findings: Findings, step: str) -> np.ndarray:
    """The direction that a step's own test found, in the order of var. 0 is none."""
    table = findings.tables[tested_at(step)]
    columns = table.columns(tested_at(step))
    found = np.sign(table.frame[columns.effect or columns.statistic].fillna(0).to_numpy())
    return found * findings.outcome.is_signed


def steps(findings: Findings) -> dict[str, Step]:
    return {name: _step(findings, name) for name in findings.list.passed}


def _step(findings: Findings, name: str) -> Step:
    passed = findings.list.passed[name].to_numpy()
    n_rows, directions = int(passed.sum()), signs(findings, name)[passed]
    are_parts = findings.noun in ("probe", "transcript")
    n_genes = findings.described["symbol"][passed].nunique() if are_parts else n_rows
    has_genes = are_parts and n_genes and "symbol" in findings.adata.var
    return Step(
        name,
        _QUESTIONS.get(name) or findings.tables[name].record.get("question", ""),
        n_rows,
        n_genes,
        int((directions > 0).sum()),
        int((directions < 0).sum()),
        int((passed & findings.list.listed).sum()),
        counted(n_rows, findings.noun) + (f" of {counted(n_genes, 'gene')}" if has_genes else ""),
    )


def summary(findings: Findings) -> pd.DataFrame:
    table = pd.DataFrame(steps(findings).values()).set_index("name").rename_axis("step")
    return table.drop(columns=["count", "question"]).assign(question=table["question"])
