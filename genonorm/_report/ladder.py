"""The ladder's counts, and the genes that lead it, in words."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._store.results.gene_tables import BEYOND_FACTORS, BEYOND_KINSHIP, DIFFERS, OWN_SIGNAL
from .findings import QVALUES, Findings, fold_changes

TITLES = {
    DIFFERS: "Differs",
    BEYOND_FACTORS: "Beyond hidden factors",
    BEYOND_KINSHIP: "Beyond kinship",
    OWN_SIGNAL: "Own signal",
}
_QUESTIONS = {
    DIFFERS: "Does it differ, given the design that you named?",
    BEYOND_FACTORS: "Still, once unrecorded sources of variation are allowed for?",
    BEYOND_KINSHIP: "Still, given all the likeness between samples?",
    OWN_SIGNAL: "Which of a correlated group carries the signal?",
}
_NEAREST = 5


@dataclass(frozen=True)
class Step:
    name: str
    title: str
    question: str
    listed: int  # rows of the table: probes, on an array
    genes: int  # their distinct symbols
    higher: int
    lower: int
    count: str  # the same in words


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def row_noun(findings: Findings) -> str:
    """What a row of the table is. They are probes where a good many share a symbol, as on an array."""
    if findings.is_genotypes:
        return "variant"
    return "probe" if findings.genes["symbol"].dropna().duplicated().mean() > 0.05 else "gene"


def steps(findings: Findings) -> list[Step]:
    noun = row_noun(findings)
    return [_step(findings, name, noun) for name in findings.passed]


def _step(findings: Findings, name: str, noun: str) -> Step:
    listed = findings.genes[findings.passed[name]]
    signs, n_genes = _directions(listed, name), listed["symbol"].nunique()
    higher, lower, count = int((signs > 0).sum()), int((signs < 0).sum()), counted(len(listed), noun)
    if noun == "probe" and n_genes:
        count += f" of {counted(n_genes, 'gene')}"
    if higher or lower:
        count += f": {higher:,} higher, {lower:,} lower"
    n_genes = n_genes if noun == "probe" else len(listed)
    return Step(name, TITLES[name], _QUESTIONS[name], len(listed), n_genes, higher, lower, count)


def _directions(genes: pd.DataFrame, step: str) -> pd.Series:
    return np.sign(fold_changes(genes, step).fillna(genes["z"]))


def summary(findings: Findings) -> pd.DataFrame:
    table = pd.DataFrame(steps(findings)).set_index("name").rename_axis("step")
    return table[["listed", "genes", "higher", "lower", "question"]]


def leading(findings: Findings, most: int) -> tuple[str, pd.DataFrame]:
    """A title, and the first genes of the strictest step that has any as text, indexed by their row."""
    genes, passed, step = findings.genes.reset_index(drop=True), findings.passed, findings.order
    own = passed[OWN_SIGNAL].to_numpy() if OWN_SIGNAL in passed else np.zeros(len(genes), bool)
    rows = np.r_[np.flatnonzero(own), np.flatnonzero(passed[step].to_numpy() & ~own)]
    noun, name = row_noun(findings), TITLES[step].lower()
    if not rows.size and (genes[QVALUES[step]] <= findings.run.fdr).any():
        title = f"No {noun} is listed. These pass the test, but their fold changes are too small"
    elif not rows.size:
        title = (
            f"No {noun} is listed at FDR {findings.run.fdr:g}. These come nearest, and are not significant"
        )
    elif len(rows) > most:
        title = f"The first {most} of {counted(len(rows), noun)} listed at the step '{name}'"
    else:
        title = f"The {counted(len(rows), noun)} listed at the step '{name}'"
    shown = genes.iloc[rows[:most]] if rows.size else genes.head(_NEAREST)
    return title, _in_words(findings, shown, noun)


def _in_words(findings: Findings, genes: pd.DataFrame, noun: str) -> pd.DataFrame:
    step = findings.order
    table = pd.DataFrame({noun: genes["gene"], "symbol": _text(genes["symbol"])})
    if (table["symbol"] == table[noun]).all() or not table["symbol"].any():
        table = table.drop(columns="symbol")
    sizes, words = fold_changes(genes, step), _directions(genes, step).map({1: "higher", -1: "lower"})
    where = "direction" if findings.phenotype is None else "in the cases"
    if sizes.notna().any():
        table[where] = _text(np.exp2(sizes.abs().clip(upper=60)).map(_times) + words.astype(object))
        table["log2fc"] = _text(sizes, ".2f")
    elif words.notna().any():
        table[where] = _text(words)
    table["q-value"] = _text(genes[QVALUES[step]], ".2g")
    table["evidence"] = _text(genes["evidence"])
    return table


def _text(values: pd.Series, style: str = "") -> pd.Series:
    return pd.Series(
        ["" if pd.isna(value) else format(value, style) for value in values], values.index, object
    )


def _times(fold: float) -> str:
    return f"{fold:,.0f}-fold " if fold >= 10 else f"{fold:.1f}-fold " if fold >= 1.2 else f"{fold:.2f}-fold "
