"""Collections of gene sets: those that are shipped, and the user's own."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from .._formats.gmt import read_gmt
from .._support.errors import InputError
from .species import DATA

DEFAULT = ("hallmark", "reactome")
_Source = str | os.PathLike[str] | Mapping[str, Iterable[Any]]


class Release(NamedTuple):
    title: str
    version: str
    citation: str


SHIPPED = {
    "hallmark": Release("Hallmark", "MSigDB 2026.1", "Liberzon et al., 2015"),
    "reactome": Release("Reactome", "MSigDB 2026.1", "Milacic et al., 2024"),
    "wikipathways": Release("WikiPathways", "2026-06-10", "Agrawal et al., 2024"),
    "go_bp": Release("GO biological process", "2022-09", "Ashburner et al., 2000"),
}
_SHORT = {"go": "go_bp", "gobp": "go_bp"}
_IDENTIFIER = re.compile(r" \((GO:|WP)\d+\)$")


@dataclass(frozen=True)
class Collection:
    name: str
    sets: np.ndarray  # their names
    genes: list[str]
    members: sparse.csr_array  # sets by genes
    release: Release | None = None  # of one that is shipped

    def readable(self, name: str) -> str:
        """MSigDB's capitals and underscores as words. A user's own names stay as they are."""
        if self.release is None:
            return name
        if not name.startswith(f"{self.name.upper()}_"):
            return _IDENTIFIER.sub("", name)
        first, *rest = (_spellings().get(word, word.lower()) for word in name.split("_")[1:])
        return " ".join([first.capitalize() if first.islower() else first, *rest])


Sets = _Source | Collection | Sequence[_Source | Collection]


def collections_of(sets: Sets) -> list[Collection]:
    """From shipped names, GMT files, and dicts from a set's name to its genes."""
    found: dict[str, Collection] = {}
    for source in sets if isinstance(sets, list | tuple) else [sets]:
        collection = source if isinstance(source, Collection) else _collection(source)
        if found.setdefault(collection.name, collection) is not collection:
            raise InputError(
                f"Two collections of gene sets are named {collection.name!r}.", "Rename or join them."
            )
    if not found:
        raise InputError("No collection of gene sets was given.", "Name one, such as 'hallmark'.")
    return list(found.values())


def _collection(source: Any) -> Collection:
    if isinstance(source, Mapping):
        return _from_lists("custom", {str(name): _listed(name, genes) for name, genes in source.items()})
    if isinstance(source, str) and (name := _SHORT.get(source.lower(), source.lower())) in SHIPPED:
        return _shipped(name)
    if not isinstance(source, str | os.PathLike) or not (path := Path(source).expanduser()).is_file():
        raise InputError(
            f"{str(source)[:200]!r} is neither a GMT file nor a shipped collection of gene sets.",
            "Those are hallmark, reactome, wikipathways and go.",
        )
    stem = re.sub(r"(\.gmt)?(\.txt)?(\.gz)?$", "", path.name, flags=re.IGNORECASE)
    return _from_lists(path.name if stem in SHIPPED or not stem else stem, read_gmt(path))


def _listed(name: object, genes: Any) -> list[Any]:
    if isinstance(genes, str) or not isinstance(genes, Iterable):
        raise InputError(f"The gene set {name!r} is not a list of genes.", "Give a dict of lists.")
    return list(genes)


@cache
def _shipped(name: str) -> Collection:
    return _from_lists(name, read_gmt(DATA / f"{name}.gmt.gz"), SHIPPED[name])


def _from_lists(name: str, sets: Mapping[str, list[str]], release: Release | None = None) -> Collection:
    codes, genes = pd.factorize(
        np.fromiter(chain.from_iterable(sets.values()), object), use_na_sentinel=False
    )
    if not len(genes):
        raise InputError("The gene sets are empty.", "Give a dict from each set's name to its genes.")
    starts = np.cumsum([0, *map(len, sets.values())])
    members = sparse.csr_array((np.ones(len(codes)), codes, starts), (len(sets), len(genes)))
    return Collection(
        name, np.array(list(sets), object), [str(gene).strip() for gene in genes], members, release
    )


@cache
def _spellings() -> dict[str, str]:
    return {word.upper(): word for word in (DATA / "spellings.txt").read_text("utf-8").split()}
