"""What a combination says first, in the terminal, a notebook and the report."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..._store.results.gene_tables import BEYOND_FACTORS
from ..._support.messages import examples
from ..pathways import sets_as_text
from ..text import aligned, wrapped
from ..words import counted, in_a_row
from .findings import REPLICATES, CombinedFindings

_GENES, _SETS, _NEAREST, _LONGEST_NAME = 10, 8, 3, 45


@dataclass(frozen=True)
class Answer:
    checks: list[str]
    compared: str
    cohorts: pd.DataFrame
    headline: str
    holding: str
    apart: str
    leading_title: str
    leading: pd.DataFrame
    pathways_title: str
    pathways: pd.DataFrame
    gaps: list[str]  # what some cohorts could not give


def answer(found: CombinedFindings) -> Answer:
    genes, listed = found.genes, found.listed
    up, species = int((listed["z"] > 0).sum()), found.every_species
    how = "the human ortholog" if len(species) > 1 else "symbol"
    headline = f"No gene replicates at a false discovery rate of {found.fdr:g}."
    if len(listed):
        headline = (
            f"{counted(len(listed), 'gene')} replicate{'s' * (len(listed) == 1)} at a false discovery rate of "
            f"{found.fdr:g}: {up:,} {found.direction(True)} and {len(listed) - up:,} {found.direction(False)}."
        )
    return Answer(
        checks=checks(found),
        compared=f"{len(found.cohorts)} cohorts were combined, on the {counted(len(genes), 'gene')} that at least "
        f"two of them tested, matched by {how}.",
        cohorts=_cohorts(found),
        headline=headline,
        holding=_holding(found),
        apart=_apart(found),
        leading_title="The leading genes" if len(listed) else "The nearest genes, which are not listed",
        leading=genes_in_words(found, (listed if len(listed) else genes).head(_GENES)),
        pathways_title=_pathway_headline(found),
        pathways=sets_in_words(found, leading_sets(found, _SETS)),
        gaps=_gaps(found),
    )


def checks(found: CombinedFindings) -> list[str]:
    return [*_wrong_way_round(found), *_same_people(found), *_disagreement(found)]


def _wrong_way_round(found: CombinedFindings) -> Iterator[str]:
    names, opposed = np.array(found.names, object), found.agreement.opposed()
    for at in opposed:
        mean = np.nanmean(np.delete(found.agreement.correlations[at], opposed))
        others = in_a_row(map(repr, np.delete(names, opposed)), 4)
        measure = f"correlation {mean:.2f}" if mean < 0 else "once hidden factors are allowed for"
        who = "One side" if 2 * len(opposed) == len(names) else "It"
        yield (
            f"{names[at]!r} runs against {others} ({measure}). {who} probably has its {_what_is_reversed(found)} "
            "the wrong way round. Check that, run it again and combine again: until then the pooled effects are too "
            "small, and genes are missed."
        )
    for cohort in found.cohorts:
        if cohort.is_turned:
            yield (
                f"{cohort.name!r} names the same classes as another cohort, but the wrong way round, so it was "
                f"turned to {cohort.outcome.name}."
            )


def _same_people(found: CombinedFindings) -> Iterator[str]:
    for (first, second), samples in found.same_people.items():
        yield (
            f"{first!r} and {second!r} seem to hold the same people, measured twice: {len(samples):,} samples of "
            f"{second!r}, such as {examples(samples[:3])}, each match one of {first!r}. If so they are not "
            "independent, and what replicates between them proves little. Keep one of the two."
        )


def _disagreement(found: CombinedFindings) -> Iterator[str]:
    agreement, doubtful = found.agreement, int((found.listed["evidence"] == REPLICATES).sum())
    if doubtful >= _GENES and not agreement.opposed().size and not np.triu(agreement.verdicts > 0, 1).any():
        yield (
            f"No two cohorts agree overall, so the {doubtful:,} genes that only replicate may be where unrelated "
            "differences coincide. Check that the runs ask the same question."
        )
    for at in agreement.odd():
        yield (
            f"{found.names[at]!r} is the odd cohort: it agrees with the others far less than they do with each other "
            f"(mean correlation {agreement.typical[at]:.2f}). Check its tissue, labels and batches, or whether it is "
            "just small, and see what changes without it."
        )


def _what_is_reversed(found: CombinedFindings) -> str:
    return {"number": "number", "survival": "events"}.get(found.outcome.kind, "classes")


def _cohorts(found: CombinedFindings) -> pd.DataFrame:
    table = found.cohort_table
    shown = {"genes": "{:,}", "weight": "{:.0%}", "agreement": "{:.2f}"}
    table = table.assign(
        **{name: table[name].map(style.format) for name, style in shown.items()}
    ).reset_index()
    return table if len(found.every_species) > 1 else table.drop(columns="species")


def _holding(found: CombinedFindings) -> str:
    if found.listed.empty or found.genes["qvalue_factors"].isna().all():
        return ""
    doubt = (
        "may follow a broad pattern, such as the mix of cells, or batches that push the same way in two cohorts. "
        "The false discovery rate does not allow for that."
    )
    if not (count := int((found.listed["evidence"] == BEYOND_FACTORS).sum())):
        return f"None of them holds beyond the hidden factors. They {doubt}"
    text = f"{count:,} of them also hold{'s' * (count == 1)} beyond each cohort's hidden factors"
    if count == len(found.listed):
        return f"{text}."
    return f"{text}, and come{'s' * (count == 1)} first. The rest {doubt}"


def _apart(found: CombinedFindings) -> str:
    if (apart := found.apart).empty:
        return ""
    return (
        f"Not listed, as one cohort may carry them: {counted(len(apart), 'gene')} that hold{'s' * (len(apart) == 1)} "
        f"beyond the factors without replicating ({in_a_row(apart.index, 3)})."
    )


def _gaps(found: CombinedFindings) -> list[str]:
    remarks: dict[tuple[bool, str], list[str]] = {}
    for cohort in found.cohorts:
        if cohort.remark:
            remarks.setdefault((cohort.sets is None, cohort.remark), []).append(repr(cohort.name))
    texts = [
        f"{'No pathways' if lacking else 'Pathways'} from {in_a_row(names)}. {remark}"
        for (lacking, remark), names in remarks.items()
    ]
    if plain := [repr(cohort.name) for cohort in found.cohorts if not cohort.has_factors]:
        texts.append(
            f"The test beyond hidden factors leaves out {in_a_row(plain)}, where none were looked for."
        )
    return texts


def genes_in_words(found: CombinedFindings, genes: pd.DataFrame) -> pd.DataFrame:
    """Indexed by place in the gene table."""
    intervals = genes[["effect", "ci_low", "ci_high"]].to_numpy()
    table = pd.DataFrame(
        {
            "symbol": genes.index.to_numpy(),
            found.effect_name: [
                "" if np.isnan(row[0]) else "{:+.2f} ({:.2f} to {:.2f})".format(*row) for row in intervals
            ],
            "I2": ["" if np.isnan(share) else f"{share:.0%}" for share in genes["i2"]],
            "cohorts": list(map(str, genes["cohorts"])),
            "q-value": [f"{value:.2g}" for value in genes["qvalue"]],
            "evidence": genes["evidence"].to_numpy(),
        },
        found.genes.index.get_indexer(genes.index),
    )
    return table.loc[:, (table != "").any()]


def _pathway_headline(found: CombinedFindings) -> str:
    if (table := found.pathways).empty:
        return "There are no pathways: a gene set must have been tested in two cohorts."
    listed, holds = table["listed"], table["evidence"] == BEYOND_FACTORS
    text = f"None of {counted(len(table), 'pathway')} replicates."
    if count := int(listed.sum()):
        beyond = int((listed & holds).sum())
        text = (
            f"{count:,} of {counted(len(table), 'pathway')} replicate{'s' * (count == 1)}; {beyond or 'none'} of them "
            f"hold{'s' * (beyond < 2)} beyond hidden factors."
        )
    if apart := int((holds & ~listed).sum()):
        text += f" Not listed: {apart:,} that only hold{'s' * (apart == 1)} beyond the factors."
    return text if count else f"{text} These come nearest."


def leading_sets(found: CombinedFindings, most: int) -> pd.DataFrame:
    """The listed sets that are folded under no other, or else those that come nearest."""
    table = found.pathways[found.pathways["folded_under"] == ""]
    return table[table["listed"]].head(most) if table["listed"].any() else table.head(_NEAREST)


def sets_in_words(found: CombinedFindings, sets: pd.DataFrame) -> pd.DataFrame:
    return sets_as_text(sets, found.direction)


def as_text(said: Answer) -> str:
    sets = said.pathways.drop(columns="led by", errors="ignore").map(
        lambda cell: cell if len(cell) <= _LONGEST_NAME else f"{cell[: _LONGEST_NAME - 3]}..."
    )
    parts = [
        "\n".join(wrapped(text, "To check: ") for text in said.checks),
        f"{wrapped(said.compared)}\n{aligned(said.cohorts)}",
        "\n".join(wrapped(text) for text in (said.headline, said.holding, said.apart) if text),
        f"{said.leading_title}:\n{aligned(said.leading)}",
        wrapped(said.pathways_title) + (f"\n{aligned(sets)}" if len(sets) else ""),
        "\n".join(map(wrapped, said.gaps)),
    ]
    return "\n\n".join(filter(None, parts))
