"""The step that leaves one sample for each specimen."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._design.batches import combined_levels, is_named_like_a_batch
from .._design.classes import as_categories
from .._design.repeats import (
    Link,
    Repeats,
    are_held_by_pairs,
    are_pairs,
    condition_within,
    has_repeats,
    lie_within,
    representatives,
    split,
)
from .._design.sample_names import libraries_of, read_barcodes
from .._formats.tables.columns import storable_name
from .._numerics.replicates import first_rows, joined, merge_rows
from .._numerics.scales import Scale
from .._store.records import new_record
from .._store.runs import drop_results
from .._store.samples.repeats import MERGED, find_repeats
from .._store.values.genes import is_genotypes
from .._store.values.layers import check_samples, stored_values, writable
from .._store.values.probes import has_probes
from .._store.values.scale import SCALE, read_scale, settle_scale, settled_scale
from .._support.columns import column, column_names, find_column, is_none
from .._support.levels import group_codes, level_names
from .._support.matrix import as_floats
from .._support.messages import examples, note, warn
from .._support.parameters import as_names

_OVERRIDE = "To use every sample as it is, pass {groups:none}."

Choices = dict[str, dict[str, Any]]  # for each kind, its "sentence" and the "samples" that it concerns


def merge_replicates(
    adata: AnnData,
    groups: str | None = None,
    *,
    label: str | Sequence[str] | None = None,
    paired: str | None = None,
    by: str | Sequence[str] = (),
) -> AnnData:
    """Make a new AnnData in which repeated measurements of one specimen are one sample.

    Counts are summed, and other values are averaged on the log scale. Of two copies of a sample, the first is
    kept. Samples with different outcomes are never merged. Call it first, on the values as they were read
    or after :func:`genonorm.pp.set_scale`.

    Without `groups`, repeats are found from names with a lane (``_L001``), from TCGA barcodes, from values far
    closer than those of separate specimens, and from a column that names the person, if the values bear it out.
    A person's separate specimens stay as they are, and the tests that follow count them as one group. TCGA's
    normal tissues are left out if they merely carry their patient's outcome.

    Parameters
    ----------
    adata
        Samples by genes.
    groups
        The obs column, such as the patient, whose samples are repeats. ``"none"`` merges nothing, and keeps
        later steps from looking for repeats.
    label
        The obs column, or columns, with the outcome; `None` reads the one named in ``uns["label"]``, if any.
    paired
        The obs column within which samples will be compared. A pair's samples of one class are repeats.
    by
        Further obs columns, such as the time point, in which samples must agree to be merged.

    Returns
    -------
    A new AnnData. If any sample is merged or left out, it has no layers and no results of earlier steps.
    ``obs["merged_from"]`` names the samples behind each; a number that differs among them is averaged, and texts
    are joined. ``uns["merge_replicates"]`` has a sentence for each of the ``"choices"``, and as ``"person"`` the
    column by which the remaining samples belong together. Its ``"condition"`` is a column, such as a treatment,
    that kept would-be repeats apart: a test should allow for it.

    Warns
    -----
    DataWarning
        Naming the copies and normal tissues that are left out.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()
    >>> adata.obs["patient"] = [f"P{row // 2}" for row in range(128)]
    >>> gn.pp.merge_replicates(adata[:6], "patient", label="lineage").obs["merged_from"].iloc[0]
    '01005, 01010'
    """
    return merge(adata, groups, label, paired, by, copy=True)


def merge(
    adata: AnnData, groups: str | None, label: Any, paired: str | None, by: Any, *, copy: bool
) -> AnnData:
    """Without `copy`, data in which nothing is merged get the record themselves."""
    check_samples(adata)
    label = find_column(adata.obs, adata.uns.get("label")) if label is None else label
    outcome = adata.obs[list(dict.fromkeys(column_names(adata.obs, label)))]
    others = column_names(adata.obs, [*as_names(by), *as_names(paired)])
    if is_none(adata.obs, groups) or is_genotypes(adata):
        return _recorded(writable(adata, copy=copy), choices={})
    classes, declared, rows = combined_levels(outcome), None, np.arange(adata.n_obs)
    for name in column_names(adata.obs, groups):
        declared = Link(
            "replicates", f"they share their {name!r}", group_codes(level_names(adata.obs[name])), name
        )
    found = find_repeats(adata, outcome, None, declared=declared, paired=find_column(adata.obs, paired))

    is_copy, is_normal = found.originals != rows, _borrow_their_outcome(adata.obs_names, classes)
    kept = np.flatnonzero(~is_copy & ~is_normal)
    keys = [found.specimens, *(level_names(adata.obs[name]) for name in (*outcome, *others))]
    units, scale = split(*(key[kept] for key in keys)), read_scale(adata)
    if condition := condition_within(adata.obs.iloc[kept], units, found.values[kept]):
        units = split(units, level_names(adata.obs[condition])[kept])
    choices = _left_out(adata.obs_names, found, is_copy, is_normal)
    choices |= _merges(adata.obs_names[kept], found, kept, units, summed=scale.is_counts)
    out = _merged(adata, kept, units, scale) if choices else writable(adata, copy=copy)

    firsts = kept[representatives(units)]
    person, known = None, classes[firsts] != ""
    people = found.people[firsts]
    if has_repeats(people[known]) and not (paired and are_held_by_pairs(people, column(out.obs, paired))):
        person = _person_column(out, found.links, people)
        if declared is None:
            choices |= _people(out.obs_names[known], found.links[-1], people[known], classes[firsts][known])
    for kind, choice in choices.items():
        if kind in ("copies", "normals"):  # these point to a mistake in the input
            warn(choice["sentence"])
        else:
            note(choice["sentence"], "" if declared else _OVERRIDE)
    if condition:
        note(f"Samples that differ in {condition!r} are kept apart, since their values differ with it.")
    return _recorded(out, choices=choices, person=person, condition=condition)


def _recorded(out: AnnData, **entries: Any) -> AnnData:
    out.uns[MERGED] = new_record("pp.merge_replicates", slot="obs", **entries)
    return out


def _borrow_their_outcome(names: pd.Index, classes: np.ndarray) -> np.ndarray:
    """The normal tissues among TCGA's tumours, if the outcome is the patient's and not the tissue's."""
    patients, tissues = read_barcodes(names)
    normal, tumour = ((tissues.astype("U1") == first) & (classes != "") for first in "10")
    own = dict(zip(patients[tumour], classes[tumour], strict=True))
    agree = [own[patients[row]] == classes[row] for row in np.flatnonzero(normal) if patients[row] in own]
    borrowed = np.mean(agree) > 0.5 if agree else set(classes[normal]) <= set(own.values())
    return np.asarray(normal & borrowed)


def _left_out(names: pd.Index, found: Repeats, is_copy: np.ndarray, is_normal: np.ndarray) -> Choices:
    choices = {}
    if is_copy.any():
        sentence = (
            f"{is_copy.sum():,} sample(s) had the same values as another, so one of each was used: left out "
            f"{examples(names[is_copy])}, the same as {examples(names[found.originals[is_copy]])}."
        )
        choices["copies"] = {"sentence": sentence, "samples": names[is_copy]}
    if is_normal.any():
        sentence = (
            f"{is_normal.sum():,} sample(s) of normal tissue, by their TCGA barcodes, were left out, since their "
            f"outcome is only that of their patient's tumour: {examples(names[is_normal], 3)}."
        )
        choices["normals"] = {"sentence": sentence, "samples": names[is_normal]}
    return choices


def _merges(names: pd.Index, found: Repeats, kept: np.ndarray, units: np.ndarray, *, summed: bool) -> Choices:
    """A sentence for each kind of repeat, with the counts before and after it."""
    choices, so_far = {}, np.arange(len(kept))
    for kind in ("lanes", "replicates"):
        links = [link for link in found.links if link.kind == kind]
        linked = joined([found.originals, *(link.codes for link in links)])[kept]
        codes = joined([so_far, split(linked, units)])
        if codes.max() < so_far.max():
            sizes = np.bincount(codes)
            sentence = (
                f"{so_far.max() + 1:,} samples became {len(sizes):,}: repeats such as "
                f"{examples(names[codes == sizes.argmax()], 4)} were {'summed' if summed else 'averaged'}, since "
                f"{' or '.join(dict.fromkeys(link.reason for link in links))}."
            )
            choices[kind], so_far = {"sentence": sentence, "samples": names[sizes[codes] > 1]}, codes
    return choices


def _people(names: pd.Index, link: Link, people: np.ndarray, classes: np.ndarray) -> Choices:
    sizes, paired = np.bincount(people), are_pairs(people, classes)
    how = "An individual's samples did not count as independent"
    how = "They were compared within individuals" if paired else how
    sentence = (
        f"The {len(people):,} samples were taken to come from {len(set(people)):,} individuals, as "
        f"{examples(names[people == sizes.argmax()], 4)} from one, since {link.reason}. {how}."
    )
    return {"pairs" if paired else "person": {"sentence": sentence, "samples": names[sizes[people] > 1]}}


def _person_column(out: AnnData, links: list[Link], people: np.ndarray) -> str:
    for name in (link.column for link in links if link.column):
        levels = level_names(out.obs[name])
        if lie_within(people, levels) and all(levels[np.bincount(people)[people] > 1]):
            return name
    name, patients = storable_name("individual", out.obs.columns), read_barcodes(out.obs_names)[0]
    out.obs[name] = pd.Categorical(np.where(patients != "", patients, out.obs_names)[first_rows(people)])
    return name


def _merged(adata: AnnData, kept: np.ndarray, units: np.ndarray, scale: Scale) -> AnnData:
    values = _merged_values(as_floats(stored_values(adata, None))[kept], units, scale)
    obs = _merged_obs(adata.obs.iloc[kept], units)
    out = AnnData(values, obs=obs, var=adata.var.copy(), uns=deepcopy(dict(adata.uns)))
    if has_probes(adata):
        out.obsm["probes"] = _merged_values(as_floats(adata.obsm["probes"])[kept], units, Scale("linear"))
    drop_results(out)
    if (settled := settled_scale(adata)) is not None:
        settle_scale(out, settled, was_given=adata.uns[SCALE]["was_given"])
    return out


def _merged_values(values: Any, units: np.ndarray, scale: Scale) -> Any:
    """On the scale that they came on. A sample without repeats keeps its values."""
    if scale.is_counts:
        merged = merge_rows(scale.to_counts(values), units, summed=True)
        merged = merged if scale.is_linear else np.log(merged + scale.added) / float(np.log(scale.base))
    elif scale.is_linear:
        merged = 2 ** merge_rows(scale.to_log2(values), units)
    else:
        merged = merge_rows(scale.masked(values), units)
    return np.where(np.bincount(units)[:, None] > 1, merged, values[representatives(units)])


def _merged_obs(obs: pd.DataFrame, units: np.ndarray) -> pd.DataFrame:
    firsts = representatives(units)
    merged = obs.iloc[firsts].copy()
    if len(merged) == len(obs):
        return merged
    for name, values in obs.items():
        if lie_within(units, levels := level_names(values)):
            continue
        if values.dtype.kind in "iuf" and not is_named_like_a_batch(name):
            merged[name] = values.astype(float).groupby(units).mean().to_numpy()
        else:
            texts = pd.Series(levels).groupby(units).agg(lambda own: " + ".join(sorted(set(own) - {""})))
            merged[name] = as_categories(texts)
    members = obs.index.to_series().groupby(units).agg(", ".join)
    merged[storable_name("merged_from", obs.columns)] = members.to_numpy()
    libraries = libraries_of(obs.index)
    is_library = (np.bincount(units) > 1) & (pd.Series(libraries).groupby(units).nunique() == 1)
    names = pd.Index(np.where(is_library, libraries[firsts], merged.index), name=obs.index.name)
    return merged.set_axis(names) if names.is_unique else merged
