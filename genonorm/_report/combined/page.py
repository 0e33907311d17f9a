"""The report of a combination, one file that needs no network, and its shorter view in a notebook."""

from typing import Any

import numpy as np
import pandas as pd

from ..._store.results.gene_tables import BEYOND_FACTORS
from ..page_data import packed
from ..rendering import render
from .answer import answer, leading_sets, sets_in_words
from .findings import CombinedFindings
from .methods import meanings, methods

_NUMBERS = ("cohorts", "effect", "ci_low", "ci_high", "i2")
_SETS = 25


def report_page(found: CombinedFindings) -> str:
    (paragraph, references), sets = methods(found), found.pathways
    apart = sets[~sets["listed"] & (sets["evidence"] == BEYOND_FACTORS) & (sets["folded_under"] == "")]
    return render(
        "combined/report.html",
        said=answer(found),
        agreement=pd.DataFrame(found.agreement.correlations, found.names, found.names),
        left_out=_left_out(found),
        sets=sets_in_words(found, leading_sets(found, _SETS)),
        sets_apart=sets_in_words(found, apart.head(_SETS).assign(qvalue=apart["qvalue_factors"].head(_SETS))),
        meanings=meanings(found),
        paragraph=paragraph,
        references=references,
        data=_data(found),
    )


def notebook_view(found: CombinedFindings) -> str:
    return render("combined/notebook.html", said=answer(found))


def _left_out(found: CombinedFindings) -> pd.DataFrame:
    table = found.left_out.map(lambda cell: cell if isinstance(cell, str) else f"{cell:,}").reset_index()
    return table.rename(columns=lambda name: name.replace("_", " "))


def _data(found: CombinedFindings) -> dict[str, Any]:
    """Rows are those of the gene table."""
    genes, without = found.genes, found.evidence_without
    return {
        "symbols": genes.index.tolist(),
        "names": genes["name"].tolist(),
        "listed": len(found.listed),
        "holds": packed((genes["evidence"] == BEYOND_FACTORS).to_numpy(), "u1"),
        "numbers": {name: packed(genes[name].to_numpy(), "<f4") for name in _NUMBERS},
        "qvalues": {name: packed(genes[name].to_numpy(), "<f8") for name in ("qvalue", "qvalue_factors")},
        "effectName": found.effect_name,
        "directions": [found.direction(False), found.direction(True)],
        "cohorts": [
            {
                "name": name,
                "effect": packed(genes[f"effect_{name}"].to_numpy(), "<f4"),
                "se": packed(genes[f"se_{name}"].to_numpy(), "<f4"),
                "listedWithout": packed(
                    np.asarray(without[name]["listed"]) if without else np.empty(0), "u1"
                ),
            }
            for name in found.names
        ],
    }
