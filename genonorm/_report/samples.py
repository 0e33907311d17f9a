"""Which samples were compared, left out and flagged: the facts that the page, workbook and methods share."""

from collections import Counter

import numpy as np

from .._design.outcomes import Number, Survival, TwoClasses
from .._store.results.quality import flagged, has_flags
from .._support.levels import level_names
from .confounders import named_confounders
from .findings import Findings
from .words import counted, in_a_row, plain_name

_MOST_NAMED_CLASSES = 12


def comparison_in_words(findings: Findings) -> str:
    outcome, classes, n = findings.outcome, findings.compared_classes, len(findings.rows)
    column, pairs = plain_name(findings.column or findings.run.label), _pairs(findings)
    if isinstance(outcome, Survival):
        events = findings.record()["n_events"]
        return (
            f"expression with survival ({plain_name(outcome.time)}) in {counted(n, 'sample')}, of which {events:,} "
            f"had the event ({plain_name(outcome.event)} = {outcome.event_value})"
        )
    if isinstance(outcome, Number):
        what = "genotypes" if findings.is_genotypes else "expression"
        return f"{what} with {plain_name(outcome.name)}, as a straight line, in {counted(n, 'sample')}"
    if isinstance(outcome, TwoClasses) and len(classes) == 2:
        (n_controls, n_cases), (controls, cases) = map(len, classes.values()), classes
        by = f" by {column}" if column and cases == outcome.positive else ""
        if by and cases.casefold() in ("true", "yes"):
            return f"{counted(n_cases, 'sample')} with {column} against {n_controls:,} without{pairs}"
        if by and cases != outcome.class_names[1]:  # codes, which say nothing by themselves
            controls, cases, by = f"{column} {controls}", f"{column} {cases}", ""
        return f"{cases} ({counted(n_cases, 'sample')}) against {controls} ({n_controls:,}){by}{pairs}"
    if classes and not outcome.is_signed and (outcome.column or not findings.record().get("design")):
        sizes = [f"{name} ({len(rows):,})" for name, rows in classes.items()]
        named = "; ".join(sizes[:_MOST_NAMED_CLASSES]) + "; and more" * (len(sizes) > _MOST_NAMED_CLASSES)
        return f"{counted(n, 'sample')} in {len(classes)} classes of {column}{pairs}: {named}"
    return f"{findings.record().get('contrast', outcome.name)}, in {counted(n, 'sample')}"


def _pairs(findings: Findings) -> str:
    if not (paired := named_confounders(findings).paired):
        return ""
    names = level_names(findings.adata.obs[paired])
    seen = Counter(name for rows in findings.compared_classes.values() for name in set(names[rows]) - {""})
    n_pairs, is_two = sum(count > 1 for count in seen.values()), len(findings.compared_classes) == 2
    return f", within {counted(n_pairs, 'pair' if is_two else 'set')} ({plain_name(paired)})"


def left_out(findings: Findings) -> list[str]:
    """The samples that the study has and the test did not use, counted by cause."""
    obs, column = findings.adata.obs, findings.column
    unused = np.setdiff1d(np.arange(len(obs)), findings.rows)
    if column not in obs or not findings.classes:
        return [f"{len(unused):,} with a missing value"] if unused.size else []
    names = level_names(obs[column])
    others = Counter(names[unused])
    n_unlabelled = others.pop("", 0)
    n_incomplete = sum(others.pop(name, 0) for name in set(names[findings.rows]))
    causes = {
        f"of another class ({in_a_row(others, 5) if others else ''})": others.total(),
        "without a label": n_unlabelled,
        "with a missing value in the design": n_incomplete,
    }
    return [f"{count:,} {cause}" for cause, count in causes.items() if count]


def flagged_samples(findings: Findings, *, every: bool = False) -> dict[str, str]:
    """Each with its reason: of those that were compared, or of `every` sample."""
    obs = findings.adata.obs
    return dict(flagged(obs if every else obs.iloc[findings.rows])) if has_flags(findings.adata) else {}


def flagged_by_kind(reasons: dict[str, str]) -> dict[str, list[str]]:
    kinds: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        kinds.setdefault(reason.partition(":")[0], []).append(name)
    return kinds
