"""The one check that cohorts share no sample: by accession, or by values under any name and in any unit."""

from collections.abc import Iterable, Mapping
from itertools import combinations

import numpy as np
import pandas as pd
from anndata import AnnData

from .._numerics.digests import PATTERN_GENES, Sketch, digest, recognised, same_patterns
from .._support.errors import InputError
from .._support.matrix import as_floats
from .._support.messages import examples
from .._support.symbols import match_names, match_symbols
from .studies import Layers, gene_symbols, layer_of
from .values.layers import places_of, stored_values

_ACCESSION = r"GSM\d+|[SED]R[RSX]\d+|TCGA-.+"  # names that no other sample in the world has
_FEWEST_PEOPLE = 3  # one or two can be alike in some rare way


def accessions(names: Iterable[str]) -> np.ndarray:
    index = pd.Index(list(names), dtype=object)
    return np.asarray(index[index.str.fullmatch(_ACCESSION).astype(bool)], object)


def shared_samples(
    first: AnnData, second: AnnData, first_layer: str | None = None, second_layer: str | None = None
) -> pd.Index:
    """The samples of `second` that are also in `first`. A name such as "S1" counts only if the values agree."""
    shared = second.obs_names.isin(accessions(first.obs_names))
    if first.n_obs and second.n_obs and (columns := _same_genes(first, second)).size:
        old = np.asarray(as_floats(stored_values(first, first_layer)[:, columns[:, 0]]))
        new = np.asarray(as_floats(stored_values(second, second_layer)[:, columns[:, 1]]))
        shared |= recognised(new, digest(old, np.nan_to_num(old).mean(axis=0)))
        shared |= same_patterns(old, new) >= 0
        # Namesakes are compared by themselves too, as the rest of each cohort shifts its patterns.
        places = places_of(first.obs_names, second.obs_names)
        if (rows := np.flatnonzero(places >= 0)).size:
            shared[rows] |= same_patterns(old[places[rows]], new[rows]) == np.arange(len(rows))
    return second.obs_names[shared]


def refuse_shared_samples(studies: Mapping[str, AnnData], layer: Layers = None) -> None:
    for first, second in combinations(studies, 2):
        layers = (layer_of(layer, name, studies) for name in (first, second))
        if (shared := shared_samples(studies[first], studies[second], *layers)).size:
            raise _not_independent(first, second, shared)


class SeenSamples:
    """The same check for cohorts that are too many to hold at once. All come with the same genes."""

    def __init__(self) -> None:
        self._seen: dict[str, tuple[pd.Index, Sketch]] = {}
        self.same_people: dict[tuple[str, str], pd.Index] = {}  # of the second study. Likely, and not certain

    def add(self, study: str, names: pd.Index, values: np.ndarray) -> None:
        """`values` has NaN for a gene that this study lacks."""
        sketch = Sketch.of(values)
        for first, (known, earlier) in self._seen.items():
            same_samples, same_people = earlier.finds(values, sketch, places_of(known, names))
            if (shared := names[names.isin(accessions(known)) | same_samples]).size:
                raise _not_independent(first, study, shared)
            if same_people.sum() >= _FEWEST_PEOPLE:
                self.same_people[first, study] = names[same_people]
        self._seen[study] = names, sketch


def _not_independent(first: str, second: str, shared: pd.Index) -> InputError:
    return InputError(
        f"The samples {examples(shared)} of {second!r} are also in {first!r}, under "
        f"these names or others ({len(shared):,} in all), so the studies are not independent.",
        "Keep each sample in one study.",
        samples=list(shared),
        study=second,
    )


def refuse_training_samples(known: pd.Index, count: int) -> None:
    """If any of a cohort's `count` samples are `known` to the model that is to be tested on them."""
    if known.size:
        raise InputError(
            f"The model was trained on {len(known):,} of these {count:,} samples, {examples(known)}, under "
            "these names or others, so they say nothing about its accuracy.",
            "Leave them out, or use another cohort.",
            samples=list(known),
        )


def _same_genes(first: AnnData, second: AnnData) -> np.ndarray:
    """A row for each of some genes that both have, by name or else by symbol: its column in each."""
    sides = list(first.var_names), gene_symbols(first), list(second.var_names), gene_symbols(second)
    found = match_names(*sides)
    if sum(map(bool, found)) < PATTERN_GENES:
        found = [own or other for own, other in zip(found, match_symbols(*sides), strict=True)]
    pairs = np.array([(gene, others[0]) for gene, others in enumerate(found) if others], int).reshape(-1, 2)
    return pairs[:: max(1, len(pairs) // PATTERN_GENES)]
