"""The figures in which a failed sample shows."""

from functools import partial

from ... import pl
from ..drawing import Plan, pictures
from ..findings import Findings
from ..rendering import Fields


def read(findings: Findings) -> Fields | None:
    return None if findings.is_genotypes else {"figures": pictures(_figures(findings))}


def _figures(findings: Findings) -> Plan:
    steps = findings.steps_to(findings.value_layer)
    layer = steps.get("pp.log2", steps.get("pp.log_cpm"))  # or else X, which for CEL files is before RMA
    yield (
        "Distributions before normalisation",
        "One curve for each sample. One that stands apart may have failed.",
        partial(pl.densities, findings.adata, layer=layer, color=findings.coloring),
    )
    yield (
        "Relative log expression",
        "Each sample against the median one, as it was tested. One far from zero, or much wider than the rest, is "
        "suspect.",
        partial(pl.rle, findings.adata, layer=findings.value_layer, color=findings.coloring),
    )
