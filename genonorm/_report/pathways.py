"""A comparison's pathways, as a table and in words."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from .._annotation.matching import LARGEST, SMALLEST
from .._store.gene_names import KEY as GENE_NAMES
from .._store.results.gene_tables import BEYOND_FACTORS
from .._store.results.pathways import COLUMNS
from .findings import Findings
from .rendering import filled
from .words import agreeing, counted, in_a_row

_IN_A_SHEET = 50  # sets at the least
_PATTERN_GENES, _PATTERN_SDS, _HALLMARK_SDS = 25, 1.0, 0.5
MEANINGS = {
    "set": "The gene set's name in its collection.",
    "size": "How many of the set's genes were tested.",
    "score": "The mean z of the set's genes, less that of all genes. Its sign is that of their change.",
    "leading": "The genes that move the set most.",
    "folded_under": "An earlier set that has half of this one's genes, or most of its leading ones.",
}


def pathway_table(findings: Findings) -> pd.DataFrame:
    """With several comparisons, each one's score and q-value follow. It is empty where none was tested."""
    if (table := findings.pathways) is None:
        return pd.DataFrame(columns=COLUMNS, index=pd.Index([], object, name="set")).astype({"listed": bool})
    each = {name: one.gene_sets.stored for name, one in findings.comparisons.items() if one.gene_sets}
    return table.assign(
        **{f"{column}_{name}": own[column] for name, own in each.items() for column in ("score", "qvalue")}
    )


def pathway_sheet(findings: Findings) -> pd.DataFrame | None:
    """Each comparison's listed sets, and where those are few, the next ones."""
    names = {"any difference": findings} | findings.comparisons
    tables = {
        name: table.head(max(table["listed"].sum(), _IN_A_SHEET))[COLUMNS].reset_index()
        for name, each in names.items()
        if (table := each.pathways) is not None
    }
    if not tables:
        return None
    sheet = pd.concat(tables, names=["comparison"]).reset_index("comparison")
    return sheet[[*(["comparison"] if findings.comparisons else []), *COLUMNS, "set"]]


def pathway_headline(findings: Findings) -> str:
    if (table := findings.pathways) is None:
        return f"There are no pathways. {findings.run.no_pathways}" if findings.run.no_pathways else ""
    if (listed := table[table["listed"]]).empty:
        return f"None of {counted(len(table), 'pathway')} is listed. These come nearest, and are not significant."
    text = f"{len(listed):,} of {counted(len(table), 'pathway')} {agreeing(len(listed), 'are')} listed"
    if (n_findings := (listed["folded_under"] == "").sum()) < len(listed):
        text += f", which overlap to make {counted(n_findings, 'finding')}"
    if BEYOND_FACTORS in findings.tables:
        beyond = (listed["evidence"] == BEYOND_FACTORS).sum()
        text += f"; {beyond or 'none'} {agreeing(beyond, 'hold')} beyond hidden factors"
    return f"{text}."


def leading_sets(table: pd.DataFrame, most: int, nearest: int = 3) -> pd.DataFrame:
    """The listed sets that are folded under no other, or else those that come nearest."""
    table = table[table["folded_under"] == ""]
    return table[table["listed"]].head(most) if table["listed"].any() else table.head(nearest)


def sets_in_words(sets: pd.DataFrame, direction: Callable[[bool], str]) -> pd.DataFrame:
    columns = {
        "pathway": sets["name"],
        "change": [direction(score > 0) for score in sets["score"]],
        "q-value": [f"{value:.2g}" for value in sets["qvalue"]],
        "evidence": sets["evidence"],
        "led by": [", ".join(genes.split(", ")[:3]) for genes in sets["leading"]],
    }
    return filled(pd.DataFrame(columns))


def pattern_likeness(findings: Findings) -> str:
    """What the broad pattern looks like. Hallmark's sets were made to be such patterns, so they come first."""
    if (table := findings.pathways) is None:
        return ""
    least = np.where(table["collection"] == "hallmark", _HALLMARK_SDS, _PATTERN_SDS)
    like = table[(table["size"] >= _PATTERN_GENES) & (table["broad_pattern"].abs() >= least)]
    if like.empty:
        return ""
    best = like.iloc[np.lexsort((-like["broad_pattern"].abs(), like["collection"] != "hallmark"))[0]]
    direction = findings.outcome.direction(best["broad_pattern"] > 0)
    return (
        f"These genes rise and fall with the set '{best['name']}' ({direction}). "
        "That only describes the pattern: a batch can look like a pathway too."
    )


def collection_titles(about: dict[str, Any]) -> list[str]:
    return [
        f"{title} ({version}; {citation})" if version else f"the user's collection '{title}'"
        for title, version, citation in zip(about["title"], about["version"], about["citation"], strict=True)
    ]


def collections_in_words(record: dict[str, Any]) -> str:
    each = zip(record["collections"]["sets"], collection_titles(record["collections"]), strict=True)
    return in_a_row(f"{count:,} of {title}" for count, title in each)


def pathway_methods(findings: Findings) -> Iterator[str]:
    if named := findings.adata.uns.get(GENE_NAMES):
        matched = counted(named["matched"], findings.noun)
        yield f"Current {named['species']} symbols ({named['source']}) were found for {matched}."
    if (sets := findings.gene_sets) is None:
        return
    record = sets.record
    is_other = record.get("species", "human") != "human" and any(record["collections"]["version"])
    reached = ", reached through human orthologs (HCOP)," if is_other else ""
    yield (
        f"Gene sets with {SMALLEST} to {LARGEST} of {len(record['genes']):,} distinct tested genes{reached} were "
        f"compared with the other genes: {collections_in_words(record)}."
    )
    both = ", without and with the hidden factors, joined by a weighted Bonferroni rule"
    both = both if findings.record().get("n_factors") else ""
    yield (
        "The test, genonorm's own, sets the mean z of a set's genes against the noise that they share in the "
        f"residuals{both}; at a false discovery rate of {findings.run.fdr:g} within each collection it listed "
        f"{counted(pathway_table(findings)['listed'].sum(), 'set')}."
    )
