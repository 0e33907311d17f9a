"""The test of gene sets in ``uns[key]``: the sets' genes once, and a table for each comparison."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from ..._design.outcomes import Outcome
from ..._numerics.pathways.competitive import normal_scores
from ..._numerics.pathways.overlap import folded_under
from ..._support.errors import NotFoundError, StaleResultError, StaleResultWarning
from ..._support.matrix import as_floats
from ..._support.messages import examples, require_choice, warn
from ..._support.parameters import require_number
from ..fingerprints import present_names, require_current, stamp, warn_if_stale
from ..records import Record, find_record, read_record
from ..values.layers import stored_values
from .gene_tables import BEYOND_FACTORS, DIFFERS, GeneTable, comparison_keys, read_gene_table

STEP = "tl.pathways"
ENDINGS = {DIFFERS: "_differs", BEYOND_FACTORS: "_factors"}
COLUMNS = [
    "name",
    "collection",
    "size",
    "score",
    "pvalue",
    "qvalue",
    "qvalue_factors",
    "listed",
    "evidence",
    "leading",
    "folded_under",
]


def gene_scores(
    table: GeneTable, step: str, genes: np.ndarray, directions: np.ndarray | None = None
) -> np.ndarray:
    """The z of these genes in one step. An F test has no sign, but may be given its `directions`."""
    signs = np.sign(table.frame[table.columns(step).statistic].to_numpy()[genes])
    return normal_scores(table.pvalues(step)[genes], signs if directions is None else directions)


def is_current(adata: AnnData, record: Record) -> bool:
    """Whether the gene test is still the one whose sets were tested."""
    return bool(source_stamp(adata, record["source"]) == record["source_stamp"])


def source_stamp(adata: AnnData, key: str) -> str:
    record = find_record(adata, key) or {}
    return stamp({name: record.get(name) for name in ("layer", "params", "tested", "nuisance", "n_factors")})


def set_members(record: Record, stored: pd.DataFrame) -> sparse.csr_array:
    indices, starts = record["members"], np.r_[0, np.cumsum(stored["size"])]
    return sparse.csr_array((np.ones(len(indices)), indices, starts), (len(stored), len(record["symbols"])))


@dataclass(frozen=True)
class Pathways:
    """One comparison's sets."""

    adata: AnnData
    record: Record
    source: str  # the key of its gene test
    stored: pd.DataFrame  # in the order of `members`

    @cached_property
    def members(self) -> sparse.csr_array:
        """Sets by the record's genes."""
        return set_members(self.record, self.stored)

    @cached_property
    def gene_table(self) -> GeneTable:
        return read_gene_table(self.adata, self.source, checked=True)

    @property
    def outcome(self) -> Outcome:
        return self.gene_table.outcome

    @cached_property
    def genes(self) -> np.ndarray:
        """Their positions in var."""
        names = present_names(self.adata, self.gene_table.record, "genes", self.record["genes"])
        now, places = self.adata.var_names, self.record["positions"]
        if places[-1] < len(now) and (now[places] == names).all():
            return places
        if not now.is_unique or ((places := now.get_indexer(names)) < 0).any():
            raise StaleResultError("Genes have been dropped or moved since tl.pathways ran.", "Run it again.")
        return places

    def genes_of(self, name: str) -> np.ndarray:
        """Positions in `genes`."""
        return self.members[[self.stored.index.get_loc(name)]].indices

    def ranking(self, name: str) -> np.ndarray:
        """The z of all `genes`, in the test that gave this set its score."""
        row = self.stored.loc[name]
        return self._rankings[DIFFERS if row["score"] == row["score_differs"] else BEYOND_FACTORS]

    @cached_property
    def _rankings(self) -> dict[str, np.ndarray]:
        return {step: gene_scores(self.gene_table, step, self.genes)[0] for step in self.gene_table.steps}

    def sample_scores(self, names: Sequence[str], rows: np.ndarray) -> np.ndarray:
        """Sets by these samples: the mean of the set's genes, each standardised over the samples."""
        members = self.members[self.stored.index.get_indexer(pd.Index(names))]
        used = np.unique(members.indices)
        values = stored_values(self.adata, self.gene_table.record.get("layer"))[:, self.genes[used]]
        frame = pd.DataFrame(np.asarray(as_floats(values))[rows], dtype=float)
        standardized = ((frame - frame.mean()) / frame.std()).fillna(0.0).to_numpy()
        return members[:, used] @ standardized.T / members.sum(axis=1)[:, None]

    def find(self, name: str) -> str:
        """A set's name in its GMT, from that or from its readable name, in any letter case."""
        for names in (self.stored.index.to_series(), self.stored["name"]):
            for found in (names == name, names.str.casefold() == str(name).casefold()):
                if found.any():
                    return str(found.idxmax())
        raise NotFoundError(
            f"No set named {name!r} was tested.", "There are {names}.", names=examples(self.stored.index, 3)
        )

    def named(self, leading: str) -> list[int]:
        """The positions in `genes` of a row's leading genes."""
        return [self._places[symbol] for symbol in leading.split(", ") if symbol in self._places]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {symbol: place for place, symbol in enumerate(self.record["symbols"])}

    def table(self, fdr: float) -> pd.DataFrame:
        """Strongest first, with what is listed at this FDR and the leader under which each set is folded."""
        require_number("fdr", fdr, most=1)
        table = self.stored.rename_axis("set")
        listed = (table["qvalue"] <= fdr).to_numpy()
        beyond = listed & (table["qvalue_factors"] <= fdr) & (table["score_factors"] * table["score"] > 0)
        # Among listed sets, the smallest p is often that of the quietest genes rather than of the largest shift.
        shift = listed * table["score"].abs() * np.sqrt(table["size"])
        order = np.lexsort((table["pvalue"], table["qvalue"], -shift, ~beyond))
        table, listed, beyond = table.iloc[order], listed[order], beyond.to_numpy()[order]
        leading, signs = map(self.named, table["leading"]), np.sign(table["score"].to_numpy())
        leader = folded_under(table.index.to_numpy(), self.members[order], leading, signs, listed.sum())
        evidence = np.where(listed, np.where(beyond, BEYOND_FACTORS, DIFFERS), "")
        table = table.assign(listed=listed, evidence=evidence, folded_under=leader)
        return table[list(dict.fromkeys([*COLUMNS, *table]))]


def read_pathways(
    adata: AnnData,
    key: str,
    comparison: str | None = None,
    *,
    refuse_stale: bool = False,
    checked: bool = False,
) -> Pathways:
    """Those of the main test, or of a comparison by its name. See `read_gene_table` for the options."""
    record = read_record(adata, key, STEP)
    source = record["source"]
    if not checked:
        (require_current if refuse_stale else warn_if_stale)(adata, source)
    if not is_current(adata, record):
        cause = f"The gene test {source!r} has changed since tl.pathways made {key!r}."
        if refuse_stale or comparison is not None:
            raise StaleResultError(cause, "Run tl.pathways again.")
        warn(StaleResultWarning(cause, "Run tl.pathways again."))
    if comparison is not None:
        keys = comparison_keys(adata, source)
        require_choice("comparison", comparison, keys)
        source = keys[comparison]
    return Pathways(adata, record, source, record["tables"][source])
