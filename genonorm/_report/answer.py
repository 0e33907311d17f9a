"""The answer with which the terminal, the notebook and the page all open."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from .._design.outcomes import Number
from .._store.results.gene_tables import BEYOND_FACTORS, BEYOND_KINSHIP, DIFFERS, OWN_SIGNAL
from .._support.errors import FlaggedSamplesWarning
from .columns import step_column
from .findings import Findings
from .gene_list import tested_at
from .pathways import leading_sets, pathway_headline, pathway_table, pattern_likeness, sets_in_words
from .readings import rests_on_a_pattern, why_empty
from .rendering import Paragraph, filled
from .samples import comparison_in_words, flagged_by_kind, flagged_samples, left_out
from .words import agreeing, counted, in_a_row

_MOST_LEADING, _MOST_NEAREST, _MOST_LARGEST, _MOST_PATHWAYS = 10, 5, 4, 5
_MOST_CHECKS, _LONGEST_CHECK = 3, 260  # of a warning with more characters, the first sentence is shown
_HOLDS = {BEYOND_FACTORS: "beyond hidden factors", BEYOND_KINSHIP: "beyond the kinship"}


@dataclass(frozen=True)
class Answer:
    """A text that does not apply is empty."""

    findings: Findings

    def paragraphs(self) -> list[Paragraph]:
        sets = leading_sets(pathway_table(self.findings), _MOST_PATHWAYS)
        paragraphs = [
            Paragraph([self.compared]),
            Paragraph([self.headline, self.reason], kind="finding"),
            self.if_empty,
            Paragraph([f"{self.leading_title}:"], self.leading),
            Paragraph([self.largest, self.holding, self.apart, self.pattern]),
            len(self.comparisons) and Paragraph(["Each comparison has its own list:"], self.comparisons),
            Paragraph([pathway_headline(self.findings)], sets_in_words(sets, self.findings.direction)),
            self.checks and Paragraph([f"{self.checks_title}:"], numbered=self.checks, kind="check"),
        ]
        return [paragraph for paragraph in paragraphs if isinstance(paragraph, Paragraph)]

    @property
    def compared(self) -> str:
        findings, excluded = self.findings, self.findings.run.excluded
        gone = [] if findings.whole else left_out(findings)
        gone += [f"{len(excluded):,} that you excluded"] if excluded else []
        rest = f" Left out: {in_a_row(gone)}." if gone else ""
        return f"Compared: {comparison_in_words(findings)}.{rest}"

    @property
    def headline(self) -> str:
        findings, run, outcome = self.findings, self.findings.run, self.findings.outcome
        step, cut = findings.summary.loc[findings.list.name], f"at a false discovery rate of {run.fdr:g}"
        if run.min_log2fc and outcome.is_signed:
            cut += f", for a {outcome.effect_name} beyond {run.min_log2fc:g}"
        if not step["listed"]:
            return f"No {findings.noun} is listed {cut}."
        text = f"{list_size(findings)} {agreeing(step['listed'], 'are')} listed {cut}"
        if not outcome.is_signed:
            unsized = " Only a comparison of two classes tests the size of a change."
            return f"{text}, for any difference.{unsized if run.min_log2fc else ''}"
        up, down = outcome.direction(True), outcome.direction(False)
        if isinstance(outcome, Number):
            up, down = up.replace("rises", "rising", 1), down.replace("falls", "falling", 1)
        if up.partition(" ")[2] == down.partition(" ")[2]:  # "in B" need be said only once
            up = up.partition(" ")[0]
        return f"{text}: {step['higher']:,} {up} and {step['lower']:,} {down}."

    @property
    def reason(self) -> str:
        return f"The list is '{self.findings.list.name}': {list_reason(self.findings)}."

    @cached_property
    def if_empty(self) -> Paragraph | None:
        return None if len(self.findings.listed) else why_empty(self.findings)

    @property
    def leading_title(self) -> str:
        if self.findings.listed.empty:
            return "These come nearest, and are not significant"
        return f"The first {_MOST_LEADING}" if len(self.findings.listed) > _MOST_LEADING else "The list"

    @property
    def leading(self) -> pd.DataFrame:
        count = min(len(self.findings.listed), _MOST_LEADING) or _MOST_NEAREST
        return in_words(self.findings, self.findings.list.order[:count])

    @property
    def largest(self) -> str:
        """The first rows have the most evidence, and may all go one way."""
        if len(listed := self.findings.listed) <= _MOST_LEADING or not self.findings.outcome.is_fold_change:
            return ""
        listed, parts = listed.dropna(subset="symbol").set_index("symbol"), []
        # The end of the interval nearer to no change, so that a faint and noisy gene does not lead.
        for word, sizes in (("higher", listed["ci_low"]), ("lower", -listed["ci_high"])):
            if len(first := sizes[sizes > 0].nlargest(20).index.unique()[:_MOST_LARGEST]):
                parts.append(f"{in_a_row(first)} ({word})")
        return f"The largest changes on the list: {'; '.join(parts)}." if parts else ""

    @property
    def holding(self) -> str:
        """How many of the list pass each later step, and once, why any was skipped."""
        findings = self.findings
        parts: list[str] = []
        for step in findings.list.later_steps:
            number = findings.summary["of_the_list"][step]
            if step != OWN_SIGNAL:
                verb = "" if parts else f" {agreeing(number, 'hold')}"
                where = _HOLDS.get(step, f"at the step {step}")
                parts.append(f"{f'{number:,}' if number else 'none'}{verb} {where}")
            elif number:
                whose = "their" if number > 1 else "its"
                parts.append(f"{number:,} {agreeing(number, 'carry')} a signal of {whose} own")
        held = f"Of the list, {in_a_row(parts)}." if parts and len(findings.listed) else ""
        return f"{held} {'' if findings.whole else findings.run.skipped}".strip()

    @property
    def apart(self) -> str:
        if (names := self.findings.labels.iloc[self.findings.list.apart]).empty:
            return ""
        return (
            f"Apart from the list, {counted(len(names), self.findings.noun)} {agreeing(len(names), 'pass')} "
            f"a later step but not the list's own: {in_a_row(names.unique(), 3)}."
        )

    @property
    def pattern(self) -> str:
        if not rests_on_a_pattern(self.findings):
            return ""
        return (
            "Most of this list rests on one broad pattern, which also varies within the classes, and one study cannot "
            f"say whether that is biology or a batch. {pattern_likeness(self.findings)}"
        ).strip()

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        rows = []
        for name, each in self.findings.comparisons.items():
            listed, *sides = each.summary.loc[each.list.name, ["listed", "higher", "lower"]]
            leading = each.labels.iloc[each.list.order[: min(listed, 20)]].unique()[:3]
            counts = [f"{count:,}" if each.outcome.is_signed else "" for count in sides]
            rows.append((name, f"{listed:,}", *counts, each.list.name, ", ".join(leading)))
        return pd.DataFrame(rows, columns=["comparison", "listed", "higher", "lower", "list", "leading"])

    @property
    def checks(self) -> list[str]:
        return self._every_check[:_MOST_CHECKS]

    @property
    def checks_title(self) -> str:
        rest = len(self._every_check) - _MOST_CHECKS
        return f"To check (the report has {counted(rest, 'more warning')})" if rest > 0 else "To check"

    @cached_property
    def _every_check(self) -> list[str]:
        """The flagged samples first, then the warnings, each in brief."""
        findings, checks = self.findings, []
        if flags := flagged_samples(findings):
            kinds = in_a_row(flagged_by_kind(flags), 3)
            checks.append(f"Flagged, and kept in the analysis: {in_a_row(flags, 5)} ({kinds}).")
        for warning in findings.run.warnings:
            first_sentence = re.split(r"(?<=\.) (?=[A-Z])", text := warning["text"])[0]
            if warning["kind"] != FlaggedSamplesWarning.__name__:
                checks.append(text if len(text) <= _LONGEST_CHECK else first_sentence)
        controls = findings.genes["qvalue"][findings.is_control[findings.list.order]] <= findings.run.fdr
        share_listed = len(findings.listed) / max(1, findings.genes["qvalue"].count())
        if controls.sum() >= 5 and controls.mean() > 2 * share_listed:
            checks.append(
                f"{counted(controls.sum(), 'control probe')} of {len(controls):,} differ too, and are not listed. "
                "The classes may have been prepared or measured apart."
            )
        return checks


def list_size(findings: Findings) -> str:
    rows, genes = findings.summary.loc[findings.list.name, ["listed", "genes"]]
    has_genes = findings.are_parts_of_genes and genes and "symbol" in findings.adata.var
    return counted(rows, findings.noun) + (f" of {counted(genes, 'gene')}" if has_genes else "")


def list_reason(findings: Findings) -> str:
    counts = findings.summary["listed"]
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


def in_words(findings: Findings, places: np.ndarray, *, by_evidence: bool = False) -> pd.DataFrame:
    """The genes at these places in var as text, by the list's test, or else each by the last step that it passes."""
    genes, outcome = findings.genes.iloc[np.argsort(findings.list.order)[places]], findings.outcome
    has_symbols, rows = (genes["symbol"].fillna(genes["gene"]) != genes["gene"]).any(), []
    for place, gene in zip(places, genes.to_dict("records"), strict=True):
        step = gene["evidence"] if by_evidence else findings.list.name
        effect = gene.get(step_column(outcome.effect, step), np.nan) if by_evidence else gene[outcome.effect]
        rows.append(
            {
                "symbol": _text(gene["symbol"]) if has_symbols else "",
                findings.noun: gene["gene"],
                "change": _change(findings, place, effect, findings.list.signs[step].iloc[place]),
                outcome.effect: _text(effect, ".2f" if outcome.is_fold_change else ".2g"),
                "q-value": _text(gene[step_column("qvalue", tested_at(step))], ".2g"),
                "evidence": _text(gene["evidence"]),
            }
        )
    return filled(pd.DataFrame(rows, places))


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
