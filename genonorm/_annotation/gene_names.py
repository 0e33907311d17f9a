"""Recognising the species and the kind of id, and giving each gene its current symbol."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._support.errors import InputError
from .._support.messages import examples
from .._support.symbols import split_symbols
from .species import ABSENT, HUMAN, SPECIES, Species

ENSEMBL, ENTREZ, SYMBOLS = "Ensembl ids", "Entrez ids", "symbols"
_SAMPLE = 2000  # names that are enough to recognise the rest
# The least share of names that must be found. Related species share many symbols if letter case is ignored.
_LEAST_EXACT, _LEAST_IN_ANY_CASE, _LEAST_ENTREZ, _LEAST_IF_TOLD = 0.4, 0.8, 0.6, 0.1
_NUMBER = re.compile(r"[0-9]{1,10}(\.0)?")
_PLAIN = re.compile(r"[A-Za-z0-9-]{3,}")


class UnknownGenesError(InputError):
    """The genes are not those of a species whose table is shipped."""


@dataclass(frozen=True)
class GeneNames:
    """One entry for each gene, which is "" where nothing is known."""

    species: Species
    kind: str  # of the names that were recognised
    rows: np.ndarray  # in the species' table. A probe of several genes has its first that codes for a protein
    symbol: np.ndarray  # current if it is known, and otherwise as given

    @property
    def matched(self) -> int:
        return int(np.count_nonzero(self.rows != ABSENT))

    @cached_property
    def current(self) -> np.ndarray:
        """The one current symbol of each gene, in its own species."""
        return self.species.column("symbol", self.rows)


def name_genes(ids: Sequence[str], symbols: Sequence[str] | None, species: Species | None) -> GeneNames:
    """A symbol that was given counts first, and the id where that is missing or unknown."""
    given = np.array([""] * len(ids) if symbols is None else symbols, object)
    of_ids = _recognize(ids, species, only_ids=bool(given.any()))
    of_symbols = _recognize(given.tolist(), of_ids[0] if of_ids else species)
    if not (of_ids or of_symbols) and given.any():
        of_ids = _recognize(ids, species)
    if (found := of_ids or of_symbols) is None:
        shown = examples([name for name in given if name][:3] or ids[:3])
        whose = "human, mouse, rat or fly" if species is None else species.name
        raise UnknownGenesError(
            f"Genes such as {shown} are not {whose} symbols, Ensembl ids or Entrez ids.",
            "If they are probes, give io.add_symbols their platform or a table of symbols.",
            run_remedy="If they are probes, give their platform or a table of symbols with {annotate}.",
        )
    species, kind = found
    rows, symbol = np.full(len(ids), ABSENT), given
    if of_symbols:
        rows, symbol = look_up(species, of_symbols[1], given.tolist())
    if of_ids:
        id_rows, id_symbol = look_up(species, kind, ids)
        is_symbol = (id_rows != ABSENT) | (kind == SYMBOLS)
        symbol = np.where((symbol == "") & is_symbol, id_symbol, symbol)
        rows = np.where(rows == ABSENT, id_rows, rows)
    return GeneNames(species, kind, rows, symbol)


def find(species: Species, kind: str, names: Sequence[str]) -> np.ndarray:
    return {ENSEMBL: species.by_ensembl, ENTREZ: species.by_entrez, SYMBOLS: species.by_symbol}[kind](names)


def kind_of(names: Sequence[str]) -> str:
    """By the look of most of them."""
    prefixes = ("ENS", "FBGN")
    if 2 * sum(name.upper().startswith(prefixes) and name[-1].isdigit() for name in names) > len(names):
        return ENSEMBL
    return ENTREZ if 2 * sum(bool(_NUMBER.fullmatch(name)) for name in names) > len(names) else SYMBOLS


def _genes_of(cell: str) -> list[str]:
    return [cell] if not cell or _PLAIN.fullmatch(cell) else split_symbols(cell) or [cell]


def look_up(species: Species, kind: str, cells: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's row, and the cell with current symbols."""
    lists = [_genes_of(cell) for cell in cells]
    names = [name for genes in lists for name in genes]
    found = find(species, kind, names)
    current = np.where(found == ABSENT, np.array(names, object), species.column("symbol", found))
    sizes = np.array([len(genes) for genes in lists])
    starts = np.cumsum(sizes) - sizes
    rows, symbol = found[starts], current[starts]
    merit = 1 * (found != ABSENT) + (species.column("biotype", found) == "protein_coding")
    for cell in np.flatnonzero(sizes > 1).tolist():
        part = slice(starts[cell], starts[cell] + sizes[cell])
        rows[cell] = found[part][merit[part].argmax()]
        symbol[cell] = " /// ".join(dict.fromkeys(current[part])) if merit[part].any() else cells[cell]
    return rows, symbol


def _recognize(
    cells: Sequence[str], told: Species | None, *, only_ids: bool = False
) -> tuple[Species, str] | None:
    filled = [cell for cell in cells if cell]
    if not (names := [_genes_of(cell)[0] for cell in filled[:: len(filled) // _SAMPLE + 1]]):
        return None
    kind, candidates = kind_of(names), SPECIES if told is None else (told,)
    if kind == ENSEMBL:
        fitting = (
            s for s in candidates if 2 * sum(n.upper().startswith(s.id_prefix) for n in names) > len(names)
        )
        species = next((s for s in fitting if _share(s.by_ensembl(names)) >= _LEAST_IF_TOLD), None)
    elif kind == ENTREZ:
        species = next(
            (s for s in candidates if _are_entrez_ids(s, names, is_sure=bool(told) and not only_ids)), None
        )
    elif only_ids:
        return None
    elif told is not None:
        species = told if _share(told.by_symbol(names)) >= _LEAST_IF_TOLD else None
    else:
        species = _species_of_symbols(names)
    return None if species is None else (species, kind)


def _are_entrez_ids(species: Species, names: Sequence[str], *, is_sure: bool) -> bool:
    """Many row and probe numbers are also some gene's id, but then so are the numbers next to them."""
    numbers = [name for name in names if _NUMBER.fullmatch(name)]
    share = _share(species.by_entrez(numbers))
    by_chance = _share(species.by_entrez([str(int(float(name)) + 1) for name in numbers]))
    return share >= _LEAST_ENTREZ and (is_sure or share - by_chance > (1 - by_chance) / 2)


def _species_of_symbols(names: Sequence[str]) -> Species | None:
    """Letter case tells human symbols from rodents', and mouse and rat differ in their lesser genes."""
    if _share(HUMAN.by_exact_symbol(names)) >= _LEAST_EXACT:
        return HUMAN
    best = max(SPECIES, key=lambda species: _share(species.by_exact_symbol(names)))
    if _share(best.by_exact_symbol(names)) >= _LEAST_EXACT:
        return best
    best = max(SPECIES, key=lambda species: _share(species.by_current_symbol(names)))
    return best if _share(best.by_symbol(names)) >= _LEAST_IN_ANY_CASE else None


def _share(rows: np.ndarray) -> float:
    return float(np.mean(rows != ABSENT))
