"""Finding the genes of each set among those that were measured."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._support.errors import InputError
from .._support.messages import examples, warn
from .._support.symbols import gene_key
from .collections import Collection
from .gene_names import SYMBOLS, GeneNames, find, kind_of
from .species import ABSENT, HUMAN, SPECIES, Species

SMALLEST, LARGEST = 10, 500
# A set is compared with the other genes, which in a small panel were picked for the same reason as its own.
LEAST_GENES, LEAST_GENES_FOR_OWN_SETS = 500, 100
_SAMPLE, _NEARLY_ALL = 1000, 0.97


class NoPathwaysError(InputError):
    """Too few genes were matched for a test of gene sets."""


@dataclass(frozen=True)
class MatchedSets:
    genes: np.ndarray  # sorted positions in the study: the row of highest mean for each gene
    symbols: np.ndarray  # of those
    table: pd.DataFrame  # for each set that can be tested, its collection and readable name
    members: sparse.csr_array  # those sets by `genes`


def match_sets(
    collections: Sequence[Collection],
    ids: Sequence[str],
    given: Sequence[str],
    names: GeneNames | None,
    means: np.ndarray,
) -> MatchedSets:
    """`given` are the user's symbols, or "". `means` is NaN for a gene that was not tested.

    Without `names`, sets can only be matched by the ids and symbols as they are written.
    """
    as_written = np.array([symbol or name for symbol, name in zip(given, ids, strict=True)], object)
    is_known = np.full(len(ids), True) if names is None else names.rows != ABSENT
    symbols = as_written if names is None else np.where(is_known, names.current, as_written)
    codes, distinct = pd.factorize(symbols)
    written = cache(lambda: (list(map(gene_key, [*ids, *as_written])), np.tile(codes, 2)))
    links = [_links(collection, names, distinct, written) for collection in collections]
    is_used = np.bincount(codes[is_known], minlength=len(distinct)) > 0
    for link in links:
        is_used[link.indices] = True
    order = np.argsort(-means, kind="stable")
    order = order[~np.isnan(means[order]) & is_used[codes[order]]]
    genes = np.sort(order[np.unique(codes[order], return_index=True)[1]])
    least = LEAST_GENES if any(each.release for each in collections) else LEAST_GENES_FOR_OWN_SETS
    if len(genes) < least:
        raise NoPathwaysError(
            f"Only {len(genes):,} tested genes were matched, and comparing a gene set with the rest needs {least}."
        )
    members = [
        (each.members @ link[:, codes[genes]] > 0) * 1.0
        for each, link in zip(collections, links, strict=True)
    ]
    return MatchedSets(genes, symbols[genes], *_testable(collections, members, symbols[genes]))


def _testable(
    collections: Sequence[Collection], members: list[sparse.csr_array], symbols: np.ndarray
) -> tuple[pd.DataFrame, sparse.csr_array]:
    largest, tables, kept, faults = min(LARGEST, len(symbols) // 2), [], [], []
    for collection, own in zip(collections, members, strict=True):
        sizes = own.sum(axis=1)
        if not (fit := np.flatnonzero((sizes >= SMALLEST) & (sizes <= largest))).size:
            faults.append(
                f"No set of {collection.name!r} has {SMALLEST} to {largest} tested genes. It has genes such as "
                f"{examples(collection.genes[:3])}, and the study {examples(symbols[:3])}."
            )
            continue
        sets = collection.sets[fit]
        tables.append(
            pd.DataFrame({"name": list(map(collection.readable, sets)), "collection": collection.name}, sets)
        )
        kept.append(own[fit])
    if not tables:
        raise NoPathwaysError(faults[0])
    for fault in faults:
        warn(fault)
    table = pd.concat(tables)
    table.index = table.index.where(~table.index.duplicated(), table.index + " (" + table["collection"] + ")")
    return table, sparse.vstack(kept, format="csr").sorted_indices()


def _links(
    collection: Collection,
    names: GeneNames | None,
    distinct: np.ndarray,
    written: Callable[[], tuple[list[str], np.ndarray]],
) -> sparse.csr_array:
    """The collection's genes by the study's `distinct` symbols.

    They are matched by current symbol, and through the human ortholog if the two species differ. A user's gene
    that no table knows, such as a probe or a transgene, is matched as it is `written`.
    """
    genes, pairs = collection.genes, []
    is_unknown = np.full(len(genes), True)
    if names is not None:
        source, kind = (HUMAN, SYMBOLS) if collection.release else _recognize_sets(genes, names.species)
        symbols = source.column("symbol", find(source, kind, genes))
        is_unknown = symbols == ""
        pairs.append(_translated(symbols, source, names.species, distinct))
    if collection.release is None and is_unknown.any():
        pairs.append(_joined(list(map(gene_key, np.where(is_unknown, genes, ""))), *written()))
    members, found = pd.concat(pairs)[["member", "gene"]].to_numpy().T
    return sparse.csr_array((np.ones(len(members)), (members, found)), (len(genes), len(distinct)))


def _translated(symbols: np.ndarray, source: Species, species: Species, distinct: np.ndarray) -> pd.DataFrame:
    if species in (source, HUMAN):
        return _joined(
            symbols if species is source else source.to_human(symbols), distinct, np.arange(len(distinct))
        )
    places = pd.Index(distinct).get_indexer(pd.Index(species.orthologs["symbol"]))
    human = species.orthologs["human"].to_numpy()
    return _joined(source.to_human(symbols), human[places >= 0], places[places >= 0])


def _recognize_sets(genes: list[str], own: Species) -> tuple[Species, str]:
    """Whatever the letter case. The study's own species, unless another has more of the genes."""
    some = genes[:: len(genes) // _SAMPLE + 1]
    kind, shares = kind_of(some), {}
    for species in dict.fromkeys((own, *SPECIES)):
        rows = species.by_current_symbol(some) if kind == SYMBOLS else find(species, kind, some)
        shares[species] = np.mean(rows != ABSENT)
        if shares[species] > _NEARLY_ALL:
            break
    return max(shares, key=shares.__getitem__), kind


def _joined(members: Any, keys: Any, genes: np.ndarray) -> pd.DataFrame:
    left = pd.DataFrame({"key": pd.Series(members, dtype=object), "member": np.arange(len(members))})
    right = pd.DataFrame({"key": pd.Series(keys, dtype=object), "gene": genes})
    return left[left["key"] != ""].merge(right, on="key")
