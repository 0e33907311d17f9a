"""What one comparison of a run brings to a combination: its genes by symbol, on a scale that all platforms share."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from ..._annotation.gene_names import UnknownGenesError
from ..._annotation.species import HUMAN, Species
from ..._design.outcomes import Number, Outcome, Survival, TwoClasses
from ..._design.repeats import representatives
from ..._numerics.meta.effects import fishers_z, hedges_g
from ..._numerics.pvalues import signed_z
from ..._support.errors import InputError
from ..._support.symbols import symbol_texts
from ..gene_names import gene_names, given_symbols, stored_symbols
from ..records import Record
from ..values.genes import is_control
from .gene_tables import BEYOND_FACTORS, DIFFERS, GeneTable
from .linear_fits import stored_model
from .pathways import set_members

_SIGNED = ("effect", "score", "z", "z_factors")


@dataclass(frozen=True)
class CohortSets:
    table: pd.DataFrame  # by set: name, collection, score, z, z_factors
    members: sparse.csr_array  # those sets by `symbols`
    symbols: np.ndarray
    collections: Record  # as tl.pathways describes them


@dataclass(frozen=True)
class Cohort:
    name: str
    outcome: Outcome
    species: Species | None  # None where the symbols are the user's own
    # By symbol, the highest level first: place (in var), id, effect, variance, z, z_factors.
    genes: pd.DataFrame
    samples: pd.Index  # those that were tested
    counts: tuple[str, ...]  # in words: of the cases and the controls, or else of all samples
    size: float  # the inverse of the variance of a small effect
    sets: CohortSets | None = None
    remark: str = ""  # on its pathways
    is_turned: bool = False

    @property
    def described(self) -> str:
        return ", ".join(self.counts)

    @property
    def has_factors(self) -> bool:
        return bool(self.genes["z_factors"].notna().any())

    def turned(self) -> "Cohort":
        """With its cases as controls."""
        outcome = reversed_classes(self.outcome) if isinstance(self.outcome, TwoClasses) else self.outcome
        sets = self.sets and replace(self.sets, table=_negated(self.sets.table))
        genes, counts = _negated(self.genes), self.counts[::-1]
        return replace(self, outcome=outcome, genes=genes, sets=sets, counts=counts, is_turned=True)

    def as_human(self) -> "Cohort":
        """Of several genes with one human ortholog, that of the highest level stands for it."""
        if (species := self.species) is None or species is HUMAN:
            return self
        sets = self.sets and replace(self.sets, symbols=np.array(species.to_human(self.sets.symbols), object))
        return replace(self, genes=_one_each(self.genes, species.to_human(self.genes.index)), sets=sets)


def reversed_classes(outcome: TwoClasses) -> TwoClasses:
    within = outcome.name.removeprefix(f"{outcome.positive} vs {outcome.negative}").removeprefix(" in ")
    return TwoClasses.of(outcome.column, outcome.negative, outcome.positive, within)


def _negated(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(**{name: -table[name] for name in _SIGNED if name in table})


def _one_each(genes: pd.DataFrame, symbols: np.ndarray | list[str]) -> pd.DataFrame:
    index = pd.Index(symbols, object)
    return genes.set_axis(index)[~index.duplicated() & (index != "")]


def read_cohort(name: str, adata: AnnData, table: GeneTable) -> Cohort:
    """A gene's probe is that of the highest level: choosing by p would favour chance."""
    species, symbols = _symbols(name, adata)
    record, z = table.record, _z(table, DIFFERS)
    n = len(np.unique(record["units" if "units" in record else "samples"]))
    size, effect, variance = _standardized(table, n)
    genes = pd.DataFrame({"place": np.arange(adata.n_vars), "id": adata.var_names, "effect": effect})
    genes = genes.assign(variance=variance, z=z)
    genes["z_factors"] = _z(table, BEYOND_FACTORS) if BEYOND_FACTORS in table.steps else np.nan
    order = np.argsort(-table.frame["mean"].to_numpy(), kind="stable")
    order = order[~np.isnan(z[order]) & ~is_control(adata)[order]]
    genes = _one_each(genes.iloc[order], symbols[order])
    samples = pd.Index(record["samples"], object)
    return Cohort(name, table.outcome, species, genes, samples, _counts(table, n), size)


def read_sets(record: Record, key: str) -> CohortSets:
    stored = record["tables"][key]
    z = {
        name: signed_z(stored[f"pvalue{ending}"].to_numpy(), stored[f"score{ending}"].to_numpy())
        for name, ending in (("z", "_differs"), ("z_factors", "_factors"))
    }
    table = stored[["name", "collection"]].assign(score=stored["score_differs"], **z)
    return CohortSets(table, set_members(record, stored), record["symbols"], dict(record["collections"]))


def _symbols(name: str, adata: AnnData) -> tuple[Species | None, np.ndarray]:
    """Current where they are known, and otherwise as they were given."""
    if (stored := stored_symbols(adata)) is not None:
        return stored
    try:
        names = gene_names(adata)
    except UnknownGenesError as error:
        if not (given := symbol_texts(given_symbols(adata), adata.n_vars)).any():
            raise InputError(
                f"The run {name!r} has no gene symbols, by which cohorts are matched. {error.cause}",
                "Run it again with {annotate}, and its platform or a table of symbols.",
                runs=[name],
            ) from error
        return None, given
    symbols = names.current.copy()
    unknown = np.flatnonzero(symbols == "")
    symbols[unknown] = symbol_texts(names.symbol[unknown], len(unknown))
    return names.species, symbols


def _z(table: GeneTable, step: str) -> np.ndarray:
    return signed_z(table.pvalues(step), table.frame[table.columns(step).statistic].to_numpy())


def _standardized(table: GeneTable, n: int) -> tuple[float, np.ndarray, np.ndarray]:
    """The cohort's effective size, and each gene's effect and its variance."""
    frame, record = table.frame, table.record
    if isinstance(table.outcome, Survival):
        se = frame["se"] * frame["log2hr_sd"] / frame["log2hr"]
        return record["n_events"] * np.log(2) ** 2, frame["log2hr_sd"].to_numpy(), se.to_numpy() ** 2
    t, df = frame["t"].to_numpy(), record["residual_df"]
    if isinstance(table.outcome, Number):
        return max(df - 1, 1), *fishers_z(t, df)
    size = _effective_size(record)
    return size, *hedges_g(t, size, df, n)


def _effective_size(record: Record) -> float:
    """What the covariates and pairs leave of the tested column's sum of squares."""
    tested = record["tested"]
    if "nuisance" not in record:  # version 1 kept the direction that they leave, and the column in any unit
        return float((np.vdot(record["directions"], tested) / np.ptp(tested)) ** 2)
    return float(stored_model(record).triangle[0, 0] ** 2)


def _counts(table: GeneTable, n: int) -> tuple[str, ...]:
    record, outcome = table.record, table.outcome
    if isinstance(outcome, Survival):
        return (f"{n:,}, with {record['n_events']:,} events",)
    names = list(record.get("class_names", ()))
    if not isinstance(outcome, TwoClasses) or not {outcome.positive, outcome.negative} <= set(names):
        return (f"{n:,}",)
    codes = record["class_codes"]
    codes = codes[representatives(record["units"])] if "units" in record else codes
    shown = [name if name in names else f"with {name}" for name in outcome.class_names[::-1]]
    sides = zip((outcome.positive, outcome.negative), shown, strict=True)
    return tuple(f"{np.count_nonzero(codes == names.index(side)):,} {name}" for side, name in sides)
