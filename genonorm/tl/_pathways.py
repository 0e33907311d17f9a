"""The step that asks what the genes do: which gene sets move more than the rest."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._annotation.collections import DEFAULT, Collection, Sets, collections_of
from .._annotation.gene_names import UnknownGenesError
from .._annotation.matching import MatchedSets, NoPathwaysError, match_sets
from .._numerics.pathways.competitive import SetTest, compare_sets, either
from .._numerics.pathways.noise import directions, set_noise
from .._numerics.pathways.overlap import leading_genes
from .._numerics.pvalues import qvalues
from .._store.gene_names import gene_ids, gene_names, given_symbols
from .._store.records import Record, new_record
from .._store.results.gene_tables import BEYOND_FACTORS, DIFFERS, GeneTable, comparison_keys, read_gene_table
from .._store.results.linear_fits import LinearFit, reopen_fit
from .._store.results.pathways import ENDINGS, STEP, gene_scores, source_stamp
from .._store.values.layers import check_key, check_samples, writable
from .._support.messages import note
from .._support.parallel import serial_blas

_COLUMNS = ("score", "pvalue", "qvalue")


def pathways(
    adata: AnnData,
    key: str = "differential",
    *,
    sets: Sets = DEFAULT,
    species: str | None = None,
    key_added: str = "pathways",
    copy: bool = False,
) -> AnnData | None:
    """Test which gene sets move more than the other genes, allowing for the noise that their genes share.

    A set of ``m`` genes scores their mean z, less that of all genes. Its variance is that of the same mean in
    the residuals, moderated over the collection, plus ``(var z - 1) / m`` for the spread of real effects. Each
    set is tested as it differs and again beyond the hidden factors. ``pvalue`` is that of either test showing a
    difference, ``min(p_differs / 0.8, p_factors / 0.2)``, and is corrected within each collection. Read the
    result with :func:`genonorm.get.pathways`.

    Parameters
    ----------
    adata
        Data with gene symbols, Ensembl ids or Entrez ids, in ``var_names`` or ``var["symbol"]``. A gene with
        several probes has that of the highest mean. A Dask array is read in blocks of genes.
    key
        The key of :func:`genonorm.tl.differential` or :func:`genonorm.tl.survival`. Each of its comparisons is
        tested, with its covariates, pairs and weights.
    sets
        One or several of ``"hallmark"``, ``"reactome"``, ``"wikipathways"``, ``"go"``, the path of a GMT file,
        or a dict from each set's name to its genes. A set needs 10 to 500 tested genes.
    species
        ``"human"``, ``"mouse"``, ``"rat"`` or ``"fly"``; `None` recognises it. The shipped sets are human, and
        are reached through orthologs. Any other species needs `sets` in its own ids.
    key_added, copy
        As in :func:`genonorm.pp.log2`.

    Returns
    -------
    `None`, or the copy. Writes ``uns[key_added]``.

    Raises
    ------
    ValueError
        If the genes are not recognised, or too few are matched: 500 are needed, or 100 for your own sets.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()
    >>> gn.tl.differential(adata, "lineage", positive="T")
    >>> gn.tl.pathways(adata)
    >>> bool(gn.get.pathways(adata)["listed"].any())
    True
    """
    check_samples(adata)
    check_key(adata, key_added, slot="uns")
    collections, fit = collections_of(sets), reopen_fit(adata, key)
    keys = {key, *comparison_keys(adata, key).values()}
    tables = {each: read_gene_table(adata, each, checked=True) for each in sorted(keys)}
    matched, species = _match(adata, collections, species, fit, main := tables[key])
    fit = replace(fit, blocks=replace(fit.blocks, genes=matched.genes))
    with serial_blas():
        steps = {step: _read_step(fit, main, step, matched) for step in ENDINGS if step in main.steps}
    results = {each: _test(table, matched, steps) for each, table in tables.items()}
    record = new_record(
        STEP,
        slot="uns",
        source=key,
        source_stamp=source_stamp(adata, key),
        species=species,
        collections=_described(collections, matched),
        genes=adata.var_names[matched.genes],
        positions=matched.genes,
        symbols=matched.symbols,
        members=matched.members.indices.astype(np.int32),
    )
    by_orthologs = species not in (None, "human") and any(each.release for each in collections)
    through = ", through their orthologs" if by_orthologs else ""
    note(f"{len(matched.table):,} gene sets were tested on {len(matched.genes):,} genes{through}.")
    out = writable(adata, copy=copy)
    out.uns[key_added] = record | {"tables": results}
    return out if copy else None


def _match(
    adata: AnnData, collections: list[Collection], species: str | None, fit: LinearFit, table: GeneTable
) -> tuple[MatchedSets, str | None]:
    try:
        names = gene_names(adata, species)
    except UnknownGenesError:
        if species is not None or any(collection.release for collection in collections):
            raise
        names = None
    if fit.model.df < 1:
        raise NoPathwaysError("The design leaves no residuals, from which the noise of a gene set is read.")
    means = table.frame["mean"].where(table.frame["pvalue"].notna()).to_numpy()
    symbols = given_symbols(adata) or [""] * adata.n_vars
    matched = match_sets(collections, gene_ids(adata), symbols, names, means)
    return matched, None if names is None else names.species.name


@dataclass(frozen=True)
class _Step:
    """What all comparisons of a fit share."""

    noise: np.ndarray
    df: int
    directions: np.ndarray | None  # of the main test, if that is an F test


def _read_step(fit: LinearFit, table: GeneTable, step: str, sets: MatchedSets) -> _Step:
    model = fit.adjusted if step == BEYOND_FACTORS and fit.adjusted else fit.model
    column, moderated = table.columns(step).statistic, None
    if power := {"t": 2, "F": 1}.get(column[0]):  # a Cox model's z is not moderated
        moderated = table.frame[column].to_numpy()[sets.genes] ** power * _inflation(table, step)
    noise = set_noise(fit.blocks, model, fit.weights, sets.members, moderated)
    return _Step(noise, model.df, directions(fit.blocks, model) if model.n_tested > 1 else None)


def _inflation(table: GeneTable, step: str) -> float:
    return table.record.get("inflation", 1.0) ** 2 if step == BEYOND_FACTORS else 1.0


def _test(table: GeneTable, sets: MatchedSets, steps: dict[str, _Step]) -> pd.DataFrame:
    collections = pd.factorize(sets.table["collection"])[0]
    z, tests = {}, {}
    for name, step in steps.items():
        z[name] = gene_scores(table, name, sets.genes, None if table.outcome.is_signed else step.directions)
        noise = step.noise * _inflation(table, name)
        tests[name] = compare_sets(sets.members, z[name], noise, step.df, collections)
    columns: dict[str, Any] = {}
    for name, ending in ENDINGS.items():
        own = _columns(tests[name], collections) if name in tests else dict.fromkeys(_COLUMNS, np.nan)
        columns |= {column + ending: values for column, values in own.items()}
    listing, is_beyond = tests[DIFFERS], np.full(len(collections), False)
    if table.record.get("n_factors"):
        listing, is_beyond = either(listing, tests[BEYOND_FACTORS])
    leading = np.empty(len(collections), object)
    for name, rows in zip(z, (~is_beyond, is_beyond), strict=False):
        genes = leading_genes(sets.members[rows], z[name], listing.means[rows])
        leading[rows] = [", ".join(sets.symbols[own]) for own in genes]
    return sets.table.assign(
        size=np.diff(sets.members.indptr),
        **_columns(listing, collections),
        leading=leading,
        **columns,
        broad_pattern=_broad_pattern(table, sets),
    )


def _columns(test: SetTest, collections: np.ndarray) -> dict[str, Any]:
    corrected = np.empty(len(collections))
    for collection in np.unique(collections):
        corrected[collections == collection] = qvalues(test.pvalue[collections == collection])
    return dict(zip(_COLUMNS, (test.score, test.pvalue, corrected), strict=True))


def _broad_pattern(table: GeneTable, sets: MatchedSets) -> np.ndarray | float:
    """Each set's mean of the part of the difference that the factors explain, in that part's sd over genes."""
    if not table.record.get("n_factors") or not table.outcome.is_signed:
        return np.nan
    frame, plain, beyond = table.frame.iloc[sets.genes], table.columns(DIFFERS), table.columns(BEYOND_FACTORS)
    explained = np.nan_to_num(((frame[plain.effect] - frame[beyond.effect]) / frame["se_factors"]).to_numpy())
    return sets.members @ (explained - explained.mean()) / sets.members.sum(axis=1) / (explained.std() or 1.0)


def _described(collections: list[Collection], sets: MatchedSets) -> Record:
    """Lists, in order. A collection of the user's has its name for a title, and no version."""
    counts = sets.table["collection"].value_counts()
    tested = [each for each in collections if each.name in counts]
    rows = [(each.name, *(each.release or (each.name, "", "")), counts[each.name]) for each in tested]
    return dict(pd.DataFrame(rows, columns=["name", "title", "version", "citation", "sets"]))
