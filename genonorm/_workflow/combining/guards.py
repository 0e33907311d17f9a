"""What must be true of cohorts before their evidence is added up."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..._design.outcomes import TwoClasses
from ..._numerics.digests import PATTERN_GENES
from ..._report.combined.findings import Aligned
from ..._report.words import in_a_row
from ..._store.overlap import SeenSamples
from ..._store.results.cohorts import Cohort
from ..._support.errors import InputError
from ..._support.messages import examples
from .reading import Values

_FEWEST_SHARED, _LEAST_SHARE = 20, 0.05
_FOR_EACH_PAIR = 400  # genes by which to recognise a sample


def require_one_kind(cohorts: Sequence[Cohort]) -> None:
    kinds: dict[str, list[str]] = {}
    for cohort in cohorts:
        kinds.setdefault(cohort.outcome.kind, []).append(cohort.name)
    if len(kinds) > 1:
        each = in_a_row(f"{kind} in {examples(names, 20)}" for kind, names in kinds.items())
        raise InputError(
            f"The runs have outcomes of different kinds, whose effects cannot be pooled: {each}.",
            "Combine the runs of one kind.",
        )


def require_comparison(cohorts: Sequence[Cohort], asked: Sequence[str]) -> None:
    if missing := [name for name in asked if all(cohort.outcome.name != name for cohort in cohorts)]:
        made = in_a_row(f"{cohort.name!r} compares {cohort.outcome.name!r}" for cohort in cohorts)
        raise InputError(f"No run gives the comparison {examples(missing)}: {made}.", "Check {comparison}.")


def same_way_round(cohorts: Sequence[Cohort]) -> list[Cohort]:
    """A run that names the same two classes as the others, in the other order, is turned to match them."""
    sides = [
        tuple(name.casefold() for name in each.outcome.class_names)
        if isinstance(each.outcome, TwoClasses)
        else ()
        for each in cohorts
    ]
    ranked = [side for side, _ in Counter(sides).most_common()]
    return [
        cohort.turned() if own[::-1] in ranked[: ranked.index(own)] else cohort
        for cohort, own in zip(cohorts, sides, strict=True)
    ]


def require_shared_genes(cohorts: Sequence[Cohort], genes: Aligned) -> None:
    """`genes` are those that two cohorts have."""
    sizes, shared = np.array([len(cohort.genes) for cohort in cohorts]), (genes.rows >= 0).sum(axis=1)
    possible = np.minimum(sizes, np.sort(sizes)[-2])
    needed = np.maximum(np.clip(possible / 2, 1, _FEWEST_SHARED), _LEAST_SHARE * possible)
    if (apart := np.flatnonzero(shared < needed)).size:
        each = in_a_row(
            f"{cohorts[at].name!r} shares {shared[at]:,} of its {sizes[at]:,}, which have symbols such as "
            f"{examples(cohorts[at].genes.index[:2])}"
            for at in apart.tolist()
        )
        raise InputError(
            f"The runs {examples([cohort.name for cohort in cohorts], 20)} have almost no gene in common: {each}.",
            "Check each run's species and symbols, or leave that run out.",
        )


def require_independent(
    cohorts: Sequence[Cohort], genes: Aligned, readers: Sequence[Values]
) -> dict[tuple[str, str], pd.Index]:
    """Each matrix is read in its turn, and only a sketch is kept. Returns the pairs that seem to share people."""
    rows, seen = genes.rows[:, _telling_genes(genes)], SeenSamples()
    for cohort, own, read in zip(cohorts, rows, readers, strict=True):
        values = np.full((len(cohort.samples), len(own)), np.nan, np.float32)
        if (found := read(cohort.genes["place"].to_numpy()[own[own >= 0]])) is not None:
            values[:, own >= 0] = found
        seen.add(cohort.name, cohort.samples, values)
    return seen.same_people


def _telling_genes(genes: Aligned) -> np.ndarray:
    """Those that the most cohorts have, and more for a pair that would be left with few. Their order is arbitrary."""
    has = genes.rows >= 0
    order = np.lexsort((pd.util.hash_array(genes.names.to_numpy(), categorize=False), -has.sum(axis=0)))
    has, chosen = has[:, order], np.arange(len(order)) < PATTERN_GENES // 2
    counts = (1.0 * has[:, chosen]) @ has[:, chosen].T
    for first, second in np.argwhere(np.triu(counts < _FOR_EACH_PAIR, 1)):
        chosen[np.flatnonzero(has[first] & has[second])[:_FOR_EACH_PAIR]] = True
    return order[chosen]
