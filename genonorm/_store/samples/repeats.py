"""The repeats among an AnnData's samples, for the step that merges them and for the steps that test."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._design.batches import combined_levels
from ..._design.repeats import Link, Repeats, Search, are_held_by_pairs, are_pairs, has_repeats
from ..._numerics.quality.likeness import well_counted
from ..._numerics.scales import ABOVE_ANY_LOG, Scale
from ..._support.columns import column, find_column, is_none
from ..._support.levels import group_codes, level_names
from ..._support.matrix import as_floats
from ..._support.messages import examples, note
from ..records import find_record
from ..values.genes import is_genotypes
from ..values.layers import stored_values
from ..values.lineage import first_source
from ..values.scale import SCALE, read_scale

MERGED = "merge_replicates"  # the key of that step's record

_VALUES, _GENES = 150_000, (400, 3_000)  # enough to measure a distance to a few percent


def find_repeats(
    adata: AnnData,
    outcome: pd.DataFrame,
    layer: str | None,
    *,
    declared: Link | None = None,
    paired: str | None = None,
) -> Repeats:
    """Judged on the values that `layer` was made from, so that every step finds the same."""
    if is_genotypes(adata):  # relatives are alike, and the kinship allows for that
        return Repeats(np.arange(adata.n_obs), [], np.empty((adata.n_obs, 0)))
    source = first_source(adata, layer)
    step = max(1, adata.n_vars // int(np.clip(_VALUES / adata.n_obs, *_GENES)))
    values = np.asarray(as_floats(stored_values(adata, source)[:, ::step]), float)
    are_logs = SCALE not in adata.uns and not (values > ABOVE_ANY_LOG).any()  # which is quicker to see
    scale, counts = Scale("log") if are_logs else read_scale(adata, source), None
    if scale.is_counts:
        counts = np.maximum(scale.to_counts(values), 0)
        counts = counts[:, well_counted(counts)]
        libraries = np.maximum(np.nansum(counts, axis=1, keepdims=True), 1)
        values = np.log2(counts * (np.median(libraries) / libraries) + 1)
    else:
        values = scale.to_log2(values)
    return Search(adata.obs, outcome, values, counts).repeats(declared, paired)


def groups_to_use(
    adata: AnnData, groups: Any, outcome: Sequence[str], layer: str | None, paired: str | None = None
) -> Any:
    """What a step's `groups` stands for: itself, `None` for "none", or for `None` the repeats that are found."""
    if groups is not None:
        return None if is_none(adata.obs, groups) else groups
    if (merged := find_record(adata, MERGED)) is not None:
        return name if (name := merged.get("person")) in adata.obs and name != paired else None
    table = adata.obs[list(outcome)]
    found = find_repeats(adata, table, layer, paired=find_column(adata.obs, paired))
    rows = combined_levels(table) != ""
    if not has_repeats(people := found.people[rows]):
        return None
    if paired is not None and are_held_by_pairs(found.people, column(adata.obs, paired)):
        return None
    reasons = [link.reason for link in found.links] or ["they are copies"]
    largest = adata.obs_names[found.people == np.bincount(people).argmax()]
    note(
        f"Samples such as {examples(largest, 4)} count as repeats, since {reasons[0]}. The {len(people):,} "
        f"samples make {len(set(people)):,} groups.",
        "To take every sample as independent, pass {groups:none}.",
    )
    named = next((link for link in found.links if link.column), None)
    return named.column if named and named.codes.max() == found.people.max() else found.people


def holds_pairs(adata: AnnData, groups: str, outcome: Sequence[str]) -> bool:
    people = group_codes(level_names(column(adata.obs, groups)))
    return are_pairs(people, combined_levels(adata.obs[list(outcome)]))
