"""The first screen."""

from ..answer import answer
from ..findings import Findings
from .section import Fields, Section


def _read(findings: Findings) -> Fields:
    return {"said": answer(findings)}


SECTION = Section("answer", "Answer", _read, of_each_comparison=True)
