"""Every warning and flagged sample, with the command to run next."""

from ..checks import exclusion, warnings
from ..findings import Findings
from ..samples import flagged_samples
from .section import Fields, Section


def _read(findings: Findings) -> Fields:
    return {
        "warnings": warnings(findings),
        "flagged": flagged_samples(findings),
        "exclusion": exclusion(findings),
    }


SECTION = Section("checks", "Checks", _read)
