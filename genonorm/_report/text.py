"""A result as plain text, for a terminal."""

import textwrap

from .findings import Findings
from .ladder import leading, steps
from .readings import compared, flagged_samples, readings

_MOST_GENES, _WIDTH = 20, 100


def as_text(findings: Findings, *, with_warnings: bool) -> str:
    parts = [_wrapped(compared(findings))]
    if flagged := flagged_samples(findings):
        parts.append(_wrapped(f"Check these samples before you rely on the lists: {', '.join(flagged)}."))
    if with_warnings:
        parts += [_wrapped(f"Warning: {warning['text']}") for warning in findings.run.warnings]
    least = (
        f" and a log2 fold change of at least {findings.run.min_log2fc:g}" if findings.run.min_log2fc else ""
    )
    lines = [f"  {step.name:<16}{step.count}" for step in steps(findings)]
    parts.append("\n".join([f"The ladder, each step at FDR {findings.run.fdr:g}{least}:", *lines]))
    title, genes = leading(findings, _MOST_GENES)
    parts.append(f"{title}:\n{genes.to_string(index=False)}")
    for reading in readings(findings):
        parts.append(_wrapped(reading.text) + (f"\n  {reading.command}" if reading.command else ""))
    return "\n\n".join(parts)


def _wrapped(text: str) -> str:
    return textwrap.fill(text, _WIDTH, break_long_words=False, break_on_hyphens=False)
