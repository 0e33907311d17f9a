"""How the samples are alike apart from the outcome: hidden factors, components and kinships."""

from functools import partial

from ... import pl
from ..._store.runs import SELECTOR
from ..confounders import kinship_source
from ..drawing import Plan, pictures
from ..findings import Findings
from ..rendering import Fields

_MOST_FACTORS = 20


def read(findings: Findings) -> Fields:
    factors = {
        f"Factor {number}": f"{factor.share:.1%} of the variation left by the design; correlation with the comparison "
        f"{factor.label_correlation:+.2f}" + (f"; follows {_field(factor.follows)}" if factor.follows else "")
        for number, factor in findings.factors.head(_MOST_FACTORS).iterrows()
    }
    return {"factors": factors, "figures": pictures(_figures(findings))}


def _field(name: str) -> str:
    return f"a measure of the samples' quality, {name}" if name.startswith("qc_") else name


def _figures(findings: Findings) -> Plan:
    yield (
        "Principal components",
        "Samples that lie together are alike. Groups that are not the classes point to a batch or a subtype.",
        partial(pl.pca, findings.adata, layer=findings.value_layer, color=findings.coloring),
    )
    for key in findings.record(SELECTOR).get("params", {}).get("kinship", ()):
        yield (
            f"Kinship from {kinship_source(findings, key) or 'the genes'}",
            "Likeness between samples that the last two steps do not count as evidence for a gene.",
            partial(pl.kinship, findings.adata, key, color=findings.coloring),
        )
