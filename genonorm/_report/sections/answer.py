"""The first screen."""

from ..answer import Answer
from ..findings import Findings
from ..rendering import Fields


def read(findings: Findings) -> Fields:
    return {"said": Answer(findings)}
