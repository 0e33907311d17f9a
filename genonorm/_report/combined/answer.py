"""What a combination says first, in the terminal, a notebook and the report."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..._store.results.gene_tables import BEYOND_FACTORS
from ..._support.messages import examples
from ..pathways import leading_sets, sets_in_words
from ..rendering import Paragraph, filled
from ..words import agreeing, counted, in_a_row
from .findings import REPLICATES, CombinedFindings

_GENES, _SETS = 10, 8


@dataclass(frozen=True)
class Answer:
    """A text that does not apply is empty."""

    found: CombinedFindings

    def paragraphs(self) -> list[Paragraph]:
        sets = sets_in_words(leading_sets(self.found.pathways, _SETS), self.found.direction)
        return [
            *(Paragraph([f"To check: {text}"], kind="check") for text in self.checks),
            Paragraph([self.compared], self.cohorts),
            Paragraph([self.headline, self.holding, self.apart], kind="finding"),
            Paragraph([f"{self.leading_title}:"], self.leading),
            Paragraph([self.pathways_title], sets),
            Paragraph(self.gaps),
        ]

    @cached_property
    def checks(self) -> list[str]:
        return [*_wrong_way_round(self.found), *_same_people(self.found), *_disagreement(self.found)]

    @property
    def compared(self) -> str:
        how = "the human ortholog" if len(self.found.every_species) > 1 else "symbol"
        return (
            f"{len(self.found.cohorts)} cohorts were combined, on the {counted(len(self.found.genes), 'gene')} that "
            f"at least two of them tested, matched by {how}."
        )

    @property
    def cohorts(self) -> pd.DataFrame:
        table = self.found.cohort_table.reset_index()
        for name, style in (("genes", "{:,}"), ("weight", "{:.0%}"), ("agreement", "{:.2f}")):
            table[name] = table[name].map(style.format)
        return table if len(self.found.every_species) > 1 else table.drop(columns="species")

    @property
    def headline(self) -> str:
        found, cut = self.found, f"at a false discovery rate of {self.found.fdr:g}"
        if not (count := len(found.listed)):
            return f"No gene replicates {cut}."
        up = (found.listed["z"] > 0).sum()
        return (
            f"{counted(count, 'gene')} {agreeing(count, 'replicate')} {cut}: {up:,} {found.direction(True)} and "
            f"{count - up:,} {found.direction(False)}."
        )

    @property
    def holding(self) -> str:
        if (listed := self.found.listed).empty or self.found.genes["qvalue_factors"].isna().all():
            return ""
        doubt = (
            "may follow a broad pattern, such as the mix of cells, or batches that push the same way in two cohorts. "
            "The false discovery rate does not allow for that."
        )
        if not (count := (listed["evidence"] == BEYOND_FACTORS).sum()):
            return f"None of them holds beyond the hidden factors. They {doubt}"
        rest = f", and {agreeing(count, 'come')} first. The rest {doubt}" if count < len(listed) else "."
        return f"{count:,} of them also {agreeing(count, 'hold')} beyond each cohort's hidden factors{rest}"

    @property
    def apart(self) -> str:
        if (genes := self.found.apart.index).empty:
            return ""
        return (
            f"Not listed, as one cohort may carry them: {counted(len(genes), 'gene')} that "
            f"{agreeing(len(genes), 'hold')} beyond the factors without replicating ({in_a_row(genes, 3)})."
        )

    @property
    def leading_title(self) -> str:
        return "The leading genes" if len(self.found.listed) else "The nearest genes, which are not listed"

    @property
    def leading(self) -> pd.DataFrame:
        """Indexed by place in the gene table."""
        genes = self.found.genes.head(min(len(self.found.listed), _GENES) or _GENES).reset_index()
        rows = [
            {
                "symbol": gene.symbol,
                self.found.effect_name: _effect(gene.effect, gene.ci_low, gene.ci_high),
                "I2": "" if np.isnan(gene.i2) else f"{gene.i2:.0%}",
                "cohorts": str(gene.cohorts),
                "q-value": f"{gene.qvalue:.2g}",
                "evidence": gene.evidence,
            }
            for gene in genes.itertuples()
        ]
        return filled(pd.DataFrame(rows))

    @property
    def pathways_title(self) -> str:
        if (table := self.found.pathways).empty:
            return "There are no pathways: a gene set must have been tested in two cohorts."
        listed, holds = table["listed"], table["evidence"] == BEYOND_FACTORS
        text = f"None of {counted(len(table), 'pathway')} replicates."
        if count := listed.sum():
            beyond = (listed & holds).sum()
            text = (
                f"{count:,} of {counted(len(table), 'pathway')} {agreeing(count, 'replicate')}; "
                f"{beyond or 'none'} of them {agreeing(beyond, 'hold')} beyond hidden factors."
            )
        if apart := (holds & ~listed).sum():
            text += f" Not listed: {apart:,} that only {agreeing(apart, 'hold')} beyond the factors."
        return text if count else f"{text} These come nearest."

    @property
    def gaps(self) -> list[str]:
        """What some cohorts could not give."""
        remarks: dict[tuple[str, str], list[str]] = {}
        for cohort in self.found.cohorts:
            subject = "Pathways" if cohort.sets else "No pathways"
            remarks.setdefault((subject, cohort.remark), []).append(repr(cohort.name))
        texts = [f"{what} from {in_a_row(names)}. {why}" for (what, why), names in remarks.items() if why]
        if plain := [repr(cohort.name) for cohort in self.found.cohorts if not cohort.has_factors]:
            names = in_a_row(plain)
            texts.append(f"The test beyond hidden factors leaves out {names}, where none were looked for.")
        return texts


def _effect(effect: float, low: float, high: float) -> str:
    return "" if np.isnan(effect) else f"{effect:+.2f} ({low:.2f} to {high:.2f})"


def _wrong_way_round(found: CombinedFindings) -> Iterator[str]:
    names, opposed = np.array(found.names, object), found.agreement.opposed()
    what = {"number": "number", "survival": "events"}.get(found.outcome.kind, "classes")
    for at in opposed:
        mean = np.nanmean(np.delete(found.agreement.correlations[at], opposed))
        others = in_a_row(map(repr, np.delete(names, opposed)), 4)
        measure = f"correlation {mean:.2f}" if mean < 0 else "once hidden factors are allowed for"
        who = "One side" if 2 * len(opposed) == len(names) else "It"
        yield (
            f"{names[at]!r} runs against {others} ({measure}). {who} probably has its {what} "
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
