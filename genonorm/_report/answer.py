"""The answer with which the terminal, the notebook and the page all open."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._design.outcomes import Number
from .._store.results.gene_tables import BEYOND_FACTORS, BEYOND_KINSHIP, DIFFERS, OWN_SIGNAL
from .checks import things_to_check
from .columns import step_column
from .findings import Findings
from .gene_list import tested_at
from .pathways import leading_sets, pathway_headline, sets_in_words
from .readings import Advice, broad_pattern, why_empty
from .samples import compared
from .steps import signs, steps
from .words import counted, in_a_row

_MOST_LEADING, _MOST_NEAREST, _MOST_CHECKS = 10, 5, 3
_MOST_PATHWAYS, _NEAREST_PATHWAYS = 5, 3
_MOST_LARGEST = 4
_HOLDS = {BEYOND_FACTORS: "beyond hidden factors", BEYOND_KINSHIP: "beyond the kinship"}


@dataclass(frozen=True)
class Answer:
    """A text that does not apply is empty."""

    compared: str
    headline: str
    reason: str
    if_empty: Advice | None
    leading_title: str
    leading: pd.DataFrame  # text, indexed by each gene's place in var
    largest: str
    holding: str
    apart: str
    pattern: str
    pathways_title: str
    pathways: pd.DataFrame
    comparisons: pd.DataFrame
    checks: list[str]
    more_checks: str


def answer(findings: Findings) -> Answer:
    n_listed, checks = len(findings.listed), things_to_check(findings)
    if n_listed:
        title = f"The first {_MOST_LEADING}" if n_listed > _MOST_LEADING else "The list"
    else:
        title = "These come nearest, and are not significant"
    rest = len(checks) - _MOST_CHECKS
    return Answer(
        compared(findings),
        _headline(findings),
        f"The list is '{findings.list.name}': {list_reason(findings)}.",
        None if n_listed else why_empty(findings),
        title,
        in_words(findings, findings.list.order[: min(n_listed, _MOST_LEADING) or _MOST_NEAREST]),
        _largest(findings),
        holding(findings),
        _apart(findings),
        broad_pattern(findings),
        pathway_headline(findings),
        sets_in_words(findings, leading_sets(findings, _MOST_PATHWAYS, _NEAREST_PATHWAYS)),
        _comparisons(findings),
        checks[:_MOST_CHECKS],
        f"The report has {counted(rest, 'more warning')}." if rest > 0 else "",
    )


def _headline(findings: Findings) -> str:
    step, run, outcome = steps(findings)[findings.list.name], findings.run, findings.outcome
    cut = f"at a false discovery rate of {run.fdr:g}"
    if run.min_log2fc and outcome.is_signed:
        cut += f", for a {outcome.effect_name} beyond {run.min_log2fc:g}"
    if not step.listed:
        return f"No {findings.noun} is listed {cut}."
    text = f"{step.count} {'is' if step.listed == 1 else 'are'} listed {cut}"
    if not outcome.is_signed:
        unsized = " Only a comparison of two classes tests the size of a change." if run.min_log2fc else ""
        return f"{text}, for any difference.{unsized}"
    up, down = outcome.direction(True), outcome.direction(False)
    if isinstance(outcome, Number):
        up, down = up.replace("rises", "rising", 1), down.replace("falls", "falling", 1)
    if up.partition(" ")[2] == down.partition(" ")[2]:  # "in B" need be said only once
        up = up.partition(" ")[0]
    return f"{text}: {step.higher:,} {up} and {step.lower:,} {down}."


def list_reason(findings: Findings) -> str:
    counts = findings.list.passed.sum()
    if findings.run.list_step != "auto":
        return "it was chosen by the user"
    if findings.list.name == BEYOND_FACTORS:
        return (
            "hidden factors were noise that hid differences, since allowing for them lists "
            f"{counts[BEYOND_FACTORS]:,} where the standard test lists {counts[DIFFERS]:,}"
        )
    if findings.is_genotypes:
        return "ancestry would otherwise make many variants look associated"
    if DIFFERS not in counts:
        return "it is the only test of these data"
    if BEYOND_FACTORS not in counts:
        return "the standard test"
    return "the standard test, since allowing for hidden factors does not uncover many more"


def holding(findings: Findings) -> str:
    """How many of the list pass each later step, and once, why any was skipped."""
    counts, parts = steps(findings), []
    for step in findings.list.later_steps:
        number = counts[step].of_the_list
        if step == OWN_SIGNAL and number:
            parts.append(
                f"{number:,} {'carries a signal of its' if number == 1 else 'carry a signal of their'} own"
            )
        elif step != OWN_SIGNAL:
            verb = "" if parts else "hold " if number > 1 else "holds "
            parts.append(
                f"{f'{number:,}' if number else 'none'} {verb}{_HOLDS.get(step, f'at the step {step}')}"
            )
    held = f"Of the list, {in_a_row(parts)}." if parts and len(findings.listed) else ""
    return f"{held} {'' if findings.whole else findings.run.skipped}".strip()


def _largest(findings: Findings) -> str:
    """The first rows have the most evidence, and may all go one way."""
    listed, outcome = findings.listed, findings.outcome
    if len(listed) <= _MOST_LEADING or not outcome.is_fold_change:
        return ""
    listed = listed.dropna(subset="symbol").set_index("symbol")
    # The end of the interval nearer to no change, so that a faint and noisy gene does not lead.
    sides = {"higher": listed["ci_low"], "lower": -listed["ci_high"]}
    names = {
        word: sizes[sizes > 0].nlargest(20).index.unique()[:_MOST_LARGEST] for word, sizes in sides.items()
    }
    parts = [f"{in_a_row(first)} ({word})" for word, first in names.items() if len(first)]
    return f"The largest changes on the list: {'; '.join(parts)}." if parts else ""


def _apart(findings: Findings) -> str:
    if (apart := findings.apart).empty:
        return ""
    names = in_a_row(dict.fromkeys(apart["symbol"].fillna(apart["gene"])), 3)
    return (
        f"Apart from the list, {counted(len(apart), findings.noun)} "
        f"{'passes' if len(apart) == 1 else 'pass'} a later step but not the list's own: {names}."
    )


def _comparisons(findings: Findings) -> pd.DataFrame:
    rows = []
    for name, each in findings.comparisons.items():
        step, leaders = steps(each)[each.list.name], each.described.iloc[each.list.order[:20]]
        symbols = leaders["symbol"].fillna(leaders["gene"]).head(step.listed).unique()[:3]
        sides = (f"{count:,}" if each.outcome.is_signed else "" for count in (step.higher, step.lower))
        rows.append((name, f"{step.listed:,}", *sides, step.name, ", ".join(symbols)))
    return pd.DataFrame(rows, columns=["comparison", "listed", "higher", "lower", "list", "leading"])


def in_words(findings: Findings, places: np.ndarray, *, by_evidence: bool = False) -> pd.DataFrame:
    """Some genes as text, by the list's test, or else each by the last step that it passes."""
    genes, outcome = findings.genes.iloc[np.argsort(findings.list.order)[places]], findings.outcome
    directions = {step: signs(findings, step) for step in findings.list.passed}
    has_symbols, rows = (genes["symbol"].fillna(genes["gene"]) != genes["gene"]).any(), []
    for place, gene in zip(places, genes.to_dict("records"), strict=True):
        step = gene["evidence"] if by_evidence else findings.list.name
        effect = gene.get(step_column(outcome.effect, step), np.nan) if by_evidence else gene[outcome.effect]
        rows.append(
            {
                "symbol": _text(gene["symbol"]) if has_symbols else "",
                findings.noun: gene["gene"],
                "change": _change(findings, place, effect, directions[step][place]),
                outcome.effect: _text(effect, ".2f" if outcome.is_fold_change else ".2g"),
                "q-value": _text(gene[step_column("qvalue", tested_at(step))], ".2g"),
                "evidence": _text(gene["evidence"]),
            }
        )
    table = pd.DataFrame(rows, places)
    return table.loc[:, (table != "").any()]


def _change(findings: Findings, place: int, effect: float, sign: float) -> str:
    outcome = findings.outcome
    if not outcome.is_signed:
        means = findings.class_means.iloc[place].dropna()
        return f"highest in {means.idxmax()}; lowest in {means.idxmin()}" if len(means) > 1 else ""
    if np.isfinite(effect) and findings.has_fold_changes:
        return outcome.in_words(effect)
    return outcome.direction(sign > 0) if sign else ""


def _text(value: object, style: str = "") -> str:
    return "" if pd.isna(value) else format(value, style)
