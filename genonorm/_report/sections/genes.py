"""The table in which any gene can be looked up."""

from ..columns import meanings
from ..findings import Findings
from ..page_data import MOST_ROWS, shown_numbers, shown_texts
from ..rendering import Fields


def read(findings: Findings) -> Fields:
    known = meanings(findings)
    numbers = (name for each in (findings, *findings.comparisons.values()) for name in shown_numbers(each))
    return {
        "noun": findings.noun,
        "effect": findings.outcome.effect,
        "n_cut": MOST_ROWS if findings.adata.n_vars > MOST_ROWS else 0,
        "meanings": {
            name: known.get(name, "") for name in (*shown_texts(findings), "status", "evidence", *numbers)
        },
    }
