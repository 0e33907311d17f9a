"""Every warning and flagged sample, with the command to run next."""

from ..commands import command
from ..findings import Findings
from ..rendering import Fields, advice
from ..samples import flagged_samples


def read(findings: Findings) -> Fields:
    run, flagged = findings.run, flagged_samples(findings)
    text = "They are all in the analysis. If your records bear out a fault, leave that sample out. Without them all:"
    return {
        "warnings": [
            advice(warning["text"], command(run, warning["options"]) if warning["options"] else "")
            for warning in run.warnings
        ],
        "flagged": flagged,
        "exclusion": advice(text, command(run, [("exclude", name) for name in flagged])),
    }
