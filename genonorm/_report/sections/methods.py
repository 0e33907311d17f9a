"""The methods paragraph, its references and the fitted settings."""

from ..findings import Findings
from ..methods import methods
from ..settings import settings
from .section import Fields, Section


def _read(findings: Findings) -> Fields:
    paragraph, references = methods(findings)
    return {"paragraph": paragraph, "references": references, "settings": settings(findings)}


SECTION = Section("methods", "Methods", _read)
