"""The genes of the four species whose tables are shipped. Each table is read when it is first needed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._support.errors import InputError

DATA = Path(__file__).parent / "data"
RELEASE = "2026-06"
_LISTS = ("previous", "aliases", "previous_ids")  # columns with several names in a cell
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
        return _read(f"genes_{self.name}.tsv.gz", usecols=lambda name: name != "authority_id")

    def column(self, name: str, rows: np.ndarray) -> np.ndarray:
        return np.where(rows == ABSENT, "", self.table[name].to_numpy()[rows])

    def by_ensembl(self, ids: Sequence[str]) -> np.ndarray:
        ids = [name.partition(".")[0] for name in ids]
        rows = self._filled(np.full(len(ids), ABSENT), ids, "ensembl")
        return self._filled(rows, ids, "previous_ids") if "previous_ids" in self.table else rows

    def by_entrez(self, ids: Sequence[str]) -> np.ndarray:
        return _found(_rows_by(self, "entrez"), [name.removesuffix(".0") for name in ids])

    def by_exact_symbol(self, symbols: Sequence[str]) -> np.ndarray:
        return _found(_rows_by(self, "symbol"), symbols)

    def by_current_symbol(self, symbols: Sequence[str]) -> np.ndarray:
        """In any letter case."""
        return self._filled(self.by_exact_symbol(symbols), symbols, "symbol")

    def by_symbol(self, symbols: Sequence[str]) -> np.ndarray:
        """Also by an earlier symbol that only one gene has had. An alias never repeats a gene that is there."""
        rows = self._filled(self.by_current_symbol(symbols), symbols, "previous")
        aliased = self._filled(rows, symbols, "aliases")
        return np.where(np.isin(aliased, rows), rows, aliased)

    def _filled(self, rows: np.ndarray, names: Sequence[str], column: str) -> np.ndarray:
        """With those that are absent looked up in a column, in capitals."""
        absent, rows = np.flatnonzero(rows == ABSENT).tolist(), rows.copy()
        if absent:
            rows[absent] = _found(_rows_by(self, column, capitals=True), [names[at].upper() for at in absent])
        return rows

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


@cache
def _rows_by(species: Species, column: str, *, capitals: bool = False) -> dict[str, int]:
    """The first row with each name, or of the names in lists, the only one."""
    cells = [cell.upper() if capitals else cell for cell in species.table[column].tolist()]
    if column not in _LISTS:
        return dict(zip(reversed(cells), range(len(cells) - 1, -1, -1), strict=True)) | {"": ABSENT}
    owners: dict[str, int] = {}
    for row, cell in enumerate(cells):
        for name in cell.split("|") if cell else ():
            if owners.setdefault(name, row) != row:
                owners[name] = ABSENT
    # An earlier symbol that several genes have had is no gene's alias.
    return owners | _rows_by(species, "previous", capitals=capitals) if column == "aliases" else owners


def _found(rows: dict[str, int], names: Sequence[str]) -> np.ndarray:
    return np.array([rows.get(name, ABSENT) for name in names], np.intp)
