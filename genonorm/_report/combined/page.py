"""The report of a combination, one file that needs no network."""

from typing import Any

from ..._store.results.gene_tables import BEYOND_FACTORS
from ..page_data import packed
from ..pathways import leading_sets, sets_in_words
from ..rendering import render
from .answer import Answer
from .findings import CombinedFindings
from .methods import meanings, methods

_NUMBERS = ("cohorts", "effect", "ci_low", "ci_high", "i2")
_SETS = 25


def report_page(found: CombinedFindings) -> str:
    (paragraph, references), sets = methods(found), found.pathways
    apart = sets[~sets["listed"] & (sets["evidence"] == BEYOND_FACTORS) & (sets["folded_under"] == "")]
    left_out = found.left_out.map(lambda cell: cell if isinstance(cell, str) else f"{cell:,}").reset_index()
    return render(
        "combined/report.html",
        said=Answer(found),
        agreement=found.correlations,
        left_out=left_out.rename(columns=lambda name: name.replace("_", " ")),
        sets=sets_in_words(leading_sets(sets, _SETS), found.direction),
        sets_apart=sets_in_words(apart.assign(qvalue=apart["qvalue_factors"]).head(_SETS), found.direction),
        meanings=meanings(found),
        paragraph=paragraph,
        references=references,
        data=_data(found),
    )


def _data(found: CombinedFindings) -> dict[str, Any]:
    """Rows are those of the gene table."""
    genes, without = found.genes, found.evidence_without
    return {
        "symbols": genes.index.tolist(),
        "names": genes["name"].tolist(),
        "listed": len(found.listed),
        "holds": packed(genes["evidence"] == BEYOND_FACTORS, "u1"),
        "numbers": {name: packed(genes[name], "<f4") for name in _NUMBERS},
        "qvalues": {name: packed(genes[name], "<f8") for name in ("qvalue", "qvalue_factors")},
        "effectName": found.effect_name,
        "directions": [found.direction(False), found.direction(True)],
        "cohorts": [
            {
                "name": name,
                "effect": packed(genes[f"effect_{name}"], "<f4"),
                "se": packed(genes[f"se_{name}"], "<f4"),
                "listedWithout": packed(without[name]["listed"] if without else [], "u1"),
            }
            for name in found.names
        ],
    }
