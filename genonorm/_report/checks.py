"""What to check before relying on a list, and the command to run next."""

import re

from .._support.errors import FlaggedSamplesWarning
from .commands import command
from .findings import Findings
from .readings import Advice
from .samples import flagged_samples
from .words import counted, in_a_row

_LONGEST_CHECK = 260  # characters: beyond that, the first screen has a warning's first sentence alone


def warnings(findings: Findings) -> list[Advice]:
    return [
        Advice(warning["text"], command(findings.run, warning["options"]) if warning["options"] else "")
        for warning in findings.run.warnings
    ]


def exclusion(findings: Findings) -> Advice:
    text = "They are all in the analysis. If your records bear out a fault, leave that sample out. Without them all:"
    return Advice(text, command(findings.run, [("exclude", name) for name in flagged_samples(findings)]))


def things_to_check(findings: Findings) -> list[str]:
    """The flagged samples first, then the warnings, each in brief."""
    checks = []
    if flags := flagged_samples(findings):
        kinds = in_a_row(dict.fromkeys(reason.partition(":")[0] for reason in flags.values()), 3)
        checks.append(f"Flagged, and kept in the analysis: {in_a_row(flags, 5)} ({kinds}).")
    for warning in findings.run.warnings:
        if warning.get("kind") != FlaggedSamplesWarning.__name__:
            text = warning["text"]
            checks.append(text if len(text) <= _LONGEST_CHECK else re.split(r"(?<=\.) (?=[A-Z])", text)[0])
    controls = findings.genes["qvalue"][findings.is_control[findings.list.order]] <= findings.run.fdr
    share_listed = len(findings.listed) / max(1, findings.genes["qvalue"].count())
    if controls.sum() >= 5 and controls.mean() > 2 * share_listed:
        checks.append(
            f"{counted(int(controls.sum()), 'control probe')} of {len(controls):,} differ too, and are not listed. "
            "The classes may have been prepared or measured apart."
        )
    return checks
