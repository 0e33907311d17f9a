"""What the genes do: the leading gene sets, each of which can be opened."""

import numpy as np
from scipy.stats import rankdata

from ..findings import Findings
from ..page_data import packed, plotted_rows
from ..pathways import collections_in_words, leading_sets, pathway_headline, pattern_likeness, sets_in_words
from ..readings import rests_on_a_pattern
from ..rendering import Fields

_MOST, _NEAREST, _AT_FIRST = 50, 5, 10


def read(findings: Findings) -> Fields | None:
    headline = pathway_headline(findings)
    if (found := findings.gene_sets) is None or (table := findings.pathways) is None:
        return {"headline": headline, "rows": None} if headline else None
    shown, outcome = leading_sets(table, _MOST, _NEAREST), findings.outcome
    scores = found.sample_scores(list(shown.index), plotted_rows(findings))
    folded = table[table["listed"]].groupby("folded_under")["name"].agg(list)
    sets = []
    for name, row, own in zip(shown.index, shown.to_dict("records"), scores, strict=True):
        ranks, leading = rankdata(-found.ranking(name), "ordinal"), found.named(row["leading"])
        sets.append(
            {
                "name": row["name"],
                "facts": _facts(findings, name, row),
                "ranks": packed(ranks[found.genes_of(name)], "<u4"),
                "leading": [[found.record["symbols"][at], int(found.genes[at])] for at in leading],
                "scores": packed(own, "<f4"),
                "folded": folded.get(name, []),
            }
        )
    ends = [outcome.direction(up) for up in (True, False)] if outcome.is_signed else ["differs most", "least"]
    return {
        "headline": headline,
        "pattern": pattern_likeness(findings) if rests_on_a_pattern(findings) else "",
        "rows": sets_in_words(shown, findings.direction).reset_index(drop=True),
        "at_first": _AT_FIRST,
        "collections": collections_in_words(found.record),
        "data": {"sets": sets, "genes": len(found.genes), "ends": ends},
    }


def _facts(findings: Findings, name: str, row: dict) -> str:
    change = f", {findings.outcome.direction(row['score'] > 0)}" if findings.outcome.is_signed else ""
    beyond = f" ({q:.2g} beyond hidden factors)" if np.isfinite(q := row["qvalue_factors"]) else ""
    verdict = f"Listed; evidence: {row['evidence']}" if row["listed"] else "Not significant"
    moved = f"{row['size']} genes with a mean z of {row['score']:.2f}{change}"
    return f"{name}: {moved}. {verdict}; q-value {row['qvalue']:.2g}{beyond}."
