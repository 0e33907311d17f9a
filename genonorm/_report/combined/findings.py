"""What holds across cohorts, gathered from each cohort's genes and sets."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from ..._annotation.species import HUMAN, Species
from ..._design.outcomes import Number, Outcome, Survival, TwoClasses
from ..._numerics.meta.agreement import Agreement, agreement
from ..._numerics.meta.effects import random_effects
from ..._numerics.meta.replication import beyond_factors, replicates
from ..._numerics.pathways.overlap import folded_under, leading_genes
from ..._numerics.pvalues import qvalues, two_sided
from ..._store.results.cohorts import Cohort, CohortSets
from ..._store.results.gene_tables import BEYOND_FACTORS
from ..._store.results.pathways import COLUMNS

REPLICATES = "replicates"
SET_COLUMNS = ["cohorts" if name == "size" else name for name in COLUMNS]
_EFFECT_NAMES = {Number.kind: "Fisher's z", Survival.kind: "log2 hazard ratio per sd"}


@dataclass(frozen=True)
class Aligned:
    """The rows that at least two of some tables have, in the order of their names."""

    tables: Sequence[pd.DataFrame]
    names: pd.Index
    rows: np.ndarray  # tables by names, with -1 where a table lacks one

    @classmethod
    def of(cls, tables: Sequence[pd.DataFrame]) -> "Aligned":
        codes, names = pd.factorize(
            np.concatenate([table.index.to_numpy(object) for table in tables]), sort=True
        )
        rows = np.full((len(tables), len(names)), -1, np.int32)
        for own, places in zip(rows, np.split(codes, np.cumsum(list(map(len, tables)))), strict=False):
            own[places] = np.arange(len(places))
        shared = (rows >= 0).sum(axis=0) > 1
        return cls(tables, pd.Index(names[shared], object), rows[:, shared])

    def __getitem__(self, column: str) -> np.ndarray:
        """Tables by names, with NaN where a table lacks one."""
        each = zip(self.tables, self.rows, strict=True)
        return np.array([np.append(table[column].to_numpy(), np.nan)[rows] for table, rows in each])


def graded(
    z: np.ndarray, z_factors: np.ndarray, sizes: np.ndarray, fdr: float, families: np.ndarray | None = None
) -> pd.DataFrame:
    """Both tests, each corrected within `families`. The list comes first, then the rows apart, then the rest."""
    plain, beyond = replicates(z), beyond_factors(z_factors, sizes)
    pvalues = two_sided(np.array([plain, beyond]))
    corrected = np.empty_like(pvalues)
    for own in [slice(None)] if families is None else [families == family for family in set(families)]:
        corrected[:, own] = [qvalues(each[own]) for each in pvalues]
    listed = corrected[0] <= fdr
    holds = (corrected[1] <= fdr) & (~listed | (plain * beyond > 0))
    table = pd.DataFrame(
        {
            "cohorts": (~np.isnan(z)).sum(axis=0),
            "z": plain,
            "pvalue": pvalues[0],
            "qvalue": corrected[0],
            "z_factors": beyond,
            "pvalue_factors": pvalues[1],
            "qvalue_factors": corrected[1],
            "listed": listed,
            "evidence": np.array(["", REPLICATES, BEYOND_FACTORS], object)[np.where(holds, 2, 1 * listed)],
        }
    )
    return table.iloc[np.lexsort((-np.abs(np.where(holds & ~listed, beyond, plain)), ~holds, ~listed))]


@dataclass(frozen=True)
class CombinedFindings:
    cohorts: list[Cohort]
    aligned: Aligned  # their genes
    fdr: float
    same_people: dict[tuple[str, str], pd.Index]  # the second cohort's samples that match one of the first

    @property
    def names(self) -> list[str]:
        return [cohort.name for cohort in self.cohorts]

    @property
    def sizes(self) -> np.ndarray:
        return np.array([cohort.size for cohort in self.cohorts])

    @property
    def outcome(self) -> Outcome:
        return self.cohorts[0].outcome

    @property
    def effect_name(self) -> str:
        return _EFFECT_NAMES.get(self.outcome.kind, "Hedges' g")

    def direction(self, up: bool) -> str:
        """In the runs' own words, if they share them."""
        if len({cohort.outcome.direction(up).casefold() for cohort in self.cohorts}) == 1:
            return self.outcome.direction(up)
        if isinstance(self.outcome, TwoClasses):
            return f"{'higher' if up else 'lower'} in the cases"
        return Number(name="the number").direction(up)

    @cached_property
    def every_species(self) -> list[Species]:
        return list(dict.fromkeys(cohort.species for cohort in self.cohorts if cohort.species))

    @cached_property
    def agreement(self) -> Agreement:
        return agreement(self.aligned["z"], self.aligned["z_factors"])

    @property
    def correlations(self) -> pd.DataFrame:
        return pd.DataFrame(self.agreement.correlations, self.names, self.names, copy=True)

    @cached_property
    def _graded(self) -> pd.DataFrame:
        """Indexed by place in `aligned`."""
        return graded(self.aligned["z"], self.aligned["z_factors"], self.sizes, self.fdr)

    @cached_property
    def genes(self) -> pd.DataFrame:
        symbols, effects, variances = self.aligned.names, self.aligned["effect"], self.aligned["variance"]
        pooled, tests = random_effects(effects, variances), self._graded.sort_index()
        columns = {"name": self._full_names(symbols), "cohorts": tests.pop("cohorts")}
        columns |= {name: getattr(pooled, name) for name in ("effect", "se", "ci_low", "ci_high", "i2")}
        columns |= dict(tests.items())
        for prefix, values in (("effect", effects), ("se", np.sqrt(variances))):
            columns |= {f"{prefix}_{name}": own for name, own in zip(self.names, values, strict=True)}
        for cohort, rows in zip(self.cohorts, self.aligned.rows, strict=True):
            columns[f"id_{cohort.name}"] = np.append(cohort.genes["id"].to_numpy(), "")[rows]
        return pd.DataFrame(columns).set_axis(symbols.rename("symbol")).iloc[self._graded.index]

    def _full_names(self, symbols: pd.Index) -> np.ndarray:
        if not self.every_species:
            return np.full(len(symbols), "", object)
        species = self.every_species[0] if len(self.every_species) == 1 else HUMAN
        return species.column("name", species.by_exact_symbol(symbols.tolist()))

    @cached_property
    def listed(self) -> pd.DataFrame:
        return self.genes[self.genes["listed"]]

    @property
    def apart(self) -> pd.DataFrame:
        return self.genes[~self.genes["listed"] & (self.genes["evidence"] == BEYOND_FACTORS)]

    @cached_property
    def cohort_table(self) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "comparison": [cohort.outcome.name for cohort in self.cohorts],
                "samples": [cohort.described for cohort in self.cohorts],
                "species": [cohort.species.name if cohort.species else "" for cohort in self.cohorts],
                "genes": (self.aligned.rows >= 0).sum(axis=1),
                "weight": self.sizes / self.sizes.sum(),
                "agreement": self.agreement.typical,
            },
            pd.Index(self.names, object, name="cohort"),
        )

    @cached_property
    def evidence_without(self) -> dict[str, pd.DataFrame]:
        """Each gene's `listed` and `evidence` without each cohort, in the order of `genes`."""
        z, z_factors, tables = self.aligned["z"], self.aligned["z_factors"], {}
        for at, name in enumerate(self.names if len(self.names) > 2 else ()):
            rest = np.arange(len(z)) != at
            table = graded(z[rest], z_factors[rest], self.sizes[rest], self.fdr)
            tables[name] = table.loc[self._graded.index, ["listed", "evidence"]]
        return tables

    @cached_property
    def left_out(self) -> pd.DataFrame:
        listed, rows = self.genes["listed"].to_numpy(), {}
        for name, table in self.evidence_without.items():
            still = table["listed"].to_numpy()
            lost, holding = self.genes.index[listed & ~still], still & (table["evidence"] == BEYOND_FACTORS)
            rows[name] = still.sum(), len(lost), (still & ~listed).sum(), holding.sum(), ", ".join(lost[:5])
        columns = ["listed", "lost", "gained", BEYOND_FACTORS, "first_lost"]
        return pd.DataFrame(list(rows.values()), pd.Index(list(rows), object, name="without"), columns)

    @cached_property
    def sets(self) -> dict[str, CohortSets]:
        return {cohort.name: cohort.sets for cohort in self.cohorts if cohort.sets}

    @cached_property
    def pathways(self) -> pd.DataFrame:
        tables = [each.table for each in self.sets.values()]
        if len(tables) < 2 or (sets := Aligned.of(tables)).names.empty:
            empty = pd.DataFrame(columns=SET_COLUMNS, index=pd.Index([], object, name="set"))
            return empty.astype({"listed": bool})
        sizes, scores = self.sizes[[name in self.sets for name in self.names]], sets["score"]
        first = (sets.rows >= 0).argmax(axis=0), np.arange(len(sets.names))
        texts = {name: sets[name][first] for name in ("name", "collection")}
        table = graded(sets["z"], sets["z_factors"], sizes, self.fdr, texts["collection"])
        order = table.index.to_numpy()
        columns = texts | {"score": sizes @ np.nan_to_num(scores) / (sizes @ ~np.isnan(scores))}
        columns |= {f"score_{name}": own for name, own in zip(self.sets, scores, strict=True)}
        table = table.join(pd.DataFrame(columns)).set_axis(sets.names[order].rename("set"))
        table = table.assign(**self._leading(table, self._members(sets)[order]))
        return table[list(dict.fromkeys([*SET_COLUMNS, *table]))]

    def _members(self, sets: Aligned) -> sparse.csr_array:
        """Sets by `aligned` genes: those that any cohort found in each."""
        members = sparse.csr_array((len(sets.names), len(self.aligned.names)))
        for own, rows in zip(self.sets.values(), sets.rows, strict=True):
            genes = self.aligned.names.get_indexer(pd.Index(own.symbols, object))
            members += _picking(rows, len(own.table)) @ own.members @ _picking(genes, members.shape[1])
        return members.sign()

    def _leading(self, table: pd.DataFrame, members: sparse.csr_array) -> dict[str, object]:
        z, signs = self._graded["z"].sort_index().to_numpy(), np.sign(table["score"].to_numpy())
        leading = leading_genes(members, z[None], signs[:, None])
        leader = folded_under(
            table.index.to_numpy(), members, leading, signs, (table["evidence"] != "").sum()
        )
        symbols = self.aligned.names.to_numpy()
        return {"leading": [", ".join(symbols[genes]) for genes in leading], "folded_under": leader}


def _picking(places: np.ndarray, count: int) -> sparse.csr_array:
    """A row for each place, with a 1 in that column. The row of -1 is empty."""
    rows = np.flatnonzero(places >= 0)
    return sparse.csr_array((np.ones(len(rows)), (rows, places[rows])), (len(places), count))
