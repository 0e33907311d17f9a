"""The genes of the four species whose tables are shipped. Each table is read when it is first needed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._support.errors import InputError

DATA = Path(__file__).parent / "data"
RELEASE = "2026-06"
_COLUMNS = {
    "symbol",
    "entrez",
    "ensembl",
    "previous",
    "aliases",
    "name",
    "chromosome",
    "biotype",
    "previous_ids",
}
ABSENT = -1


@dataclass(frozen=True)
class Species:
    """A gene is a row of the table. Each way to find one gives `ABSENT` for a name that is not there."""

    name: str
    latin: str
    authority: str
    id_prefix: str

    @cached_property
    def table(self) -> pd.DataFrame:
        return _read(f"genes_{self.name}.tsv.gz", usecols=_COLUMNS.__contains__)

    def column(self, name: str, rows: np.ndarray) -> np.ndarray:
        return np.where(rows == ABSENT, "", self.table[name].to_numpy()[rows])

    def by_ensembl(self, ids: Sequence[str]) -> np.ndarray:
        keys = [name.partition(".")[0].upper() for name in ids]
        return _found(self._ensembl, keys)

    def by_entrez(self, ids: Sequence[str]) -> np.ndarray:
        return _found(self._entrez, [name.removesuffix(".0") for name in ids])

    def by_exact_symbol(self, symbols: Sequence[str]) -> np.ndarray:
        return _found(self._symbols, symbols)

    def by_current_symbol(self, symbols: Sequence[str]) -> np.ndarray:
        """In any letter case."""
        return _filled(self.by_exact_symbol(symbols), self._upper_symbols, symbols)

    def by_symbol(self, symbols: Sequence[str]) -> np.ndarray:
        """Also by an earlier symbol that only one gene has had. An alias never repeats a gene that is there."""
        rows = _filled(self.by_current_symbol(symbols), self._previous, symbols)
        if (rows != ABSENT).all():
            return rows
        aliased = _filled(rows, self._aliases, symbols)
        return np.where(np.isin(aliased, rows), rows, aliased)

    @cached_property
    def orthologs(self) -> pd.DataFrame:
        """Each `symbol` with its `human` genes: those on which the most databases agree."""
        pairs = _read(f"orthologs_human_{self.name}.tsv.gz").rename(columns={self.name: "symbol"})
        support = pairs.pop("support").astype(int)
        return pairs[support == support.groupby(pairs["symbol"]).transform("max")]

    def to_human(self, symbols: Iterable[str]) -> list[str]:
        """One human symbol for each current symbol, or "". Of equal orthologs, the namesake is taken."""
        if self is HUMAN:
            return list(symbols)
        pairs = self.orthologs
        namesakes_last = np.argsort(pairs["symbol"].str.upper() == pairs["human"].str.upper(), kind="stable")
        human = dict(pairs[["symbol", "human"]].to_numpy()[namesakes_last].tolist())
        return [human.get(symbol, "") for symbol in symbols]

    @cached_property
    def _symbols(self) -> dict[str, int]:
        return _first_rows(self.table["symbol"].tolist())

    @cached_property
    def _upper_symbols(self) -> dict[str, int]:
        return _first_rows([symbol.upper() for symbol in self.table["symbol"].tolist()])

    @cached_property
    def _entrez(self) -> dict[str, int]:
        return _first_rows(self.table["entrez"].tolist())

    @cached_property
    def _ensembl(self) -> dict[str, int]:
        retired = self._sole_owners("previous_ids") if "previous_ids" in self.table else {}
        return retired | _first_rows([name.upper() for name in self.table["ensembl"].tolist()])

    @cached_property
    def _previous(self) -> dict[str, int]:
        return self._sole_owners("previous")

    @cached_property
    def _aliases(self) -> dict[str, int]:
        return self._sole_owners("aliases") | self._previous

    def _sole_owners(self, column: str) -> dict[str, int]:
        owners: dict[str, int] = {}
        for row, cell in enumerate(self.table[column].tolist()):
            for name in cell.upper().split("|") if cell else ():
                if owners.setdefault(name, row) != row:
                    owners[name] = ABSENT
        return owners


HUMAN = Species("human", "Homo sapiens", "HGNC", "ENSG")
SPECIES = (
    HUMAN,
    Species("mouse", "Mus musculus", "MGI", "ENSMUSG"),
    Species("rat", "Rattus norvegicus", "RGD", "ENSRNOG"),
    Species("fly", "Drosophila melanogaster", "FlyBase", "FBGN"),
)


def species_named(name: str) -> Species:
    for species in SPECIES:
        if str(name).replace("_", " ").strip().casefold() in (species.name, species.latin.casefold()):
            return species
    raise InputError(
        f"{name!r} is not known.",
        "Gene names are shipped for human, mouse, rat and fly. For another species, leave it out and give "
        "gene sets in its own ids as a GMT file.",
        about="species",
    )


def _read(file: str, **options: Any) -> pd.DataFrame:
    """With no missing values: a fly gene is named "nan"."""
    return pd.read_csv(DATA / file, sep="\t", dtype=object, na_filter=False, **options)


def _first_rows(names: list[str]) -> dict[str, int]:
    rows = dict(zip(reversed(names), range(len(names) - 1, -1, -1), strict=True))
    rows.pop("", None)
    return rows


def _found(rows: dict[str, int], names: Sequence[str]) -> np.ndarray:
    return np.array([rows.get(name, ABSENT) for name in names], np.intp)


def _filled(found: np.ndarray, rows: dict[str, int], names: Sequence[str]) -> np.ndarray:
    """With those that are absent looked up in capitals."""
    absent, found = np.flatnonzero(found == ABSENT), found.copy()
    found[absent] = _found(rows, [names[at].upper() for at in absent.tolist()])
    return found
