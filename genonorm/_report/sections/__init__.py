"""The parts of the report, in the order of the page."""

from . import answer, checks, comparisons, data, evidence, genes, methods, pathways, quality, structure

SECTIONS = tuple(
    module.SECTION
    for module in (answer, comparisons, genes, pathways, evidence, checks, quality, structure, data, methods)
)
