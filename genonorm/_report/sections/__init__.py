"""The parts of the report. A module's `read` gives the fields of the template of its name, or None to leave it out."""

from . import answer, checks, comparisons, data, evidence, genes, methods, pathways, quality, structure

SECTIONS = (answer, comparisons, genes, pathways, evidence, checks, quality, structure, data, methods)
OF_EACH_COMPARISON = (answer, pathways, evidence)  # the page shows the one that the reader has chosen
