"""The account of a combination: a paragraph for a paper, its references, and what each column means."""

from collections.abc import Iterator

from ..._annotation.species import RELEASE
from ..._design.outcomes import Number, Survival
from ..._numerics.meta.replication import TAIL_DF
from ..._store.results.gene_tables import BEYOND_FACTORS
from ..._version import __version__
from ..pathways import collection_titles
from ..references import cited_in
from ..words import counted, in_a_row
from .findings import CombinedFindings

_EFFECTS = {
    Number.kind: "Fisher's z of the partial correlation, from the moderated t",
    Survival.kind: "the log2 hazard ratio per standard deviation of expression, from a Cox model (Cox, 1972)",
}


def methods(found: CombinedFindings) -> tuple[str, list[str]]:
    """The paragraph, and the references that it cites."""
    paragraph = " ".join([*_genes(found), *_pathways(found)])
    return paragraph, cited_in(paragraph)


def _genes(found: CombinedFindings) -> Iterator[str]:
    cohorts = in_a_row(
        f"{each.name} ({each.outcome.name}; samples: {each.described})" for each in found.cohorts
    )
    yield (
        f"{len(found.cohorts)} cohorts, each analysed with its own normalisation and design, were combined with "
        f"genonorm {__version__}: {cohorts}. No sample was found in two cohorts, by its accession or its values."
    )
    for first, second in found.same_people:
        yield f"The values of {first} and {second} suggest that they hold some of the same people."
    species, how = found.every_species, "the symbols given"
    if species:
        how = f"current symbol ({in_a_row(each.authority for each in species)}, {RELEASE})"
        how += " and human ortholog (HCOP)" * (len(species) > 1)
    yield (
        f"Genes were matched by {how}, each represented by its row of highest mean expression; "
        f"{len(found.genes):,} were tested in at least two cohorts."
    )
    effect = _EFFECTS.get(found.outcome.kind, "Hedges' g (Hedges, 1981), from the moderated t")
    yield (
        f"Each cohort's effect was {effect}. Effects were pooled with random effects (DerSimonian and Laird, 1986), "
        "and heterogeneity is given as I\N{SUPERSCRIPT TWO} (Higgins and Thompson, 2002)."
    )
    yield (
        "A gene was listed if it changed in one direction in at least two cohorts, by the partial conjunction test "
        f"with Fisher's rule (Benjamini and Heller, 2008), at a false discovery rate of {found.fdr:g} (Benjamini and "
        f"Hochberg, 1995); this listed {counted(len(found.listed), 'gene')}."
    )
    if found.genes["qvalue_factors"].notna().any():
        yield (
            "Each cohort's z given its hidden factors (Wang et al., 2017) was also summed, weighted by the root of "
            "its effective size (Stouffer et al., 1949), and the sum was scaled to the spread of unchanged genes "
            f"and referred to a t distribution on {TAIL_DF} degrees of freedom; "
            f"{(found.listed['evidence'] == BEYOND_FACTORS).sum():,} of the listed genes held in this test, in the "
            "same direction and at the same rate."
        )


def _pathways(found: CombinedFindings) -> Iterator[str]:
    if (table := found.pathways).empty:
        return
    collections = dict.fromkeys(
        title
        for sets in found.sets.values()
        for name, title in zip(sets.collections["name"], collection_titles(sets.collections), strict=True)
        if (table["collection"] == name).any()
    )
    yield (
        f"The competitive tests of {counted(len(table), 'gene set')} from {in_a_row(collections)} in "
        f"{len(found.sets)} cohorts were combined by the same two rules, and corrected within each collection; "
        f"{table['listed'].sum():,} replicated."
    )


def meanings(found: CombinedFindings) -> dict[str, str]:
    unit = "" if found.outcome.kind in _EFFECTS else " (the difference in standard deviations)"
    return {
        "cohorts": "How many cohorts tested it.",
        "effect": f"The pooled {found.effect_name}{unit}, with random effects. Above 0 is {found.direction(True)}.",
        "ci_low": "The lower end of its 95% interval, which takes the differences between cohorts to be known.",
        "ci_high": "The upper end.",
        "i2": "The share of the spread of the cohorts' effects that is more than chance, from 0 to 1.",
        "pvalue": "Of the test that it changes in one direction in at least two cohorts.",
        "qvalue": "That p-value, corrected for the number of tests. It decides the list.",
        "qvalue_factors": "Of the cohorts' summed evidence, once each has allowed for its hidden factors.",
        "evidence": "replicates, or beyond_factors where that test passes. Only what replicates is listed.",
        "effect_<cohort>": f"That cohort's own {found.effect_name}.",
    }
