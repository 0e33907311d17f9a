"""The one schema in which every gene test stores its result, and through which everything else reads it.

``varm[key]`` is a table with a row for each gene. ``uns[key]["steps"]`` says which steps of the ladder it
answers, and which of its columns play each part in them.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._design.outcomes import Outcome, outcome_from
from ..._numerics.linear.moderation import t_pvalue
from ..._support.errors import NotFoundError, StaleResultError
from ..._support.messages import require_choice
from ...models._state import plain
from ..fingerprints import present_names, require_current, warn_if_stale
from ..records import Record, find_record, is_record, no_result
from ..upgrade import upgraded_table
from ..values.layers import store

DIFFERS, BEYOND_FACTORS, BEYOND_KINSHIP, OWN_SIGNAL = LADDER = (
    "differs",
    "beyond_factors",
    "beyond_kinship",
    "own_signal",
)


@dataclass(frozen=True)
class Columns:
    """The names of one test's columns."""

    statistic: str  # larger in size is stronger, and positive is higher in the cases
    pvalue: str = "pvalue"
    qvalue: str = "qvalue"
    effect: str | None = None  # a log2 fold change
    mean: str | None = None  # mean log2 expression
    unadjusted: str | None = None  # a z without this test's correction


@dataclass(frozen=True)
class GeneTable:
    frame: pd.DataFrame  # a copy, in the order of var
    record: Record
    steps: dict[str, Columns]  # in the order of the ladder

    def columns(self, step: str | None = None) -> Columns:
        """Those of a step, by default the table's first."""
        if step is None:
            return next(iter(self.steps.values()))
        require_choice("step", step, self.steps)
        return self.steps[step]

    @property
    def outcome(self) -> Outcome:
        return outcome_from(self.record["outcome"])

    def pvalues(self, step: str, least: float = 0.0) -> np.ndarray:
        """For a change beyond `least`, whatever threshold the stored ones were given."""
        columns = self.columns(step)
        if not columns.effect or not (least or self.record.get("params", {}).get("min_log2fc")):
            return self.frame[columns.pvalue].to_numpy()
        ending = columns.pvalue.removeprefix("pvalue")
        effect, se, df = self.frame[[columns.effect, f"se{ending}", f"df{ending}"]].to_numpy().T
        return t_pvalue(effect, se, df, least)

    def order(self, step: str | None = None) -> np.ndarray:
        """The genes' positions, strongest first and untested last. The statistic parts p-values that round alike."""
        columns = self.columns(step)
        return np.lexsort((-self.frame[columns.statistic].abs(), self.frame[columns.pvalue]))


def estimate_columns(name: str, effect: Any, se: Any, margin: Any) -> dict[str, Any]:
    return {name: effect, "se": se, "ci_low": effect - margin, "ci_high": effect + margin}


def store_gene_table(
    adata: AnnData, key: str, frame: pd.DataFrame, record: Record, steps: Mapping[str, Columns], *, copy: bool
) -> AnnData | None:
    return store(adata, "varm", key, frame, gene_table_record(record, steps), copy=copy)


def gene_table_record(record: Record, steps: Mapping[str, Columns]) -> Record:
    return record | plain({"slot": "varm", "steps": {step: asdict(each) for step, each in steps.items()}})


def gene_table_keys(adata: AnnData) -> list[str]:
    """Without those of a fit's separate comparisons."""
    tables = {key: entry for key, entry in adata.uns.items() if is_record(entry) and entry["slot"] == "varm"}
    return [key for key, record in tables.items() if "part_of" not in record]


def _record_of(adata: AnnData, key: str) -> Record:
    if (record := find_record(adata, key, "varm")) is None:
        raise no_result(key, ["tl.correlated_probit", "tl.differential"], gene_table_keys(adata))
    if key not in adata.varm:
        cause = f"The gene table varm[{key!r}] has been removed."
        raise NotFoundError(cause, "Run {step} again.", step=record["step"])
    return record


def read_gene_table(
    adata: AnnData, key: str, *, refuse_stale: bool = False, checked: bool = False
) -> GeneTable:
    """Any test's table. Beside changed input this warns; one who would mix the two must `refuse_stale`.

    The comparisons of one fit share their input, so all but the first can be read as `checked`.
    """
    record = _record_of(adata, key)
    if not checked:
        (require_current if refuse_stale else warn_if_stale)(adata, key)
    frame, stored = pd.DataFrame(adata.varm[key], copy=True).set_axis(adata.var_names), record["steps"]
    steps = {step: Columns(**stored[step]) for step in dict.fromkeys((*LADDER, *stored)) if step in stored}
    return GeneTable(upgraded_table(frame, record), record, steps)


def comparison_keys(adata: AnnData, key: str) -> dict[str, str]:
    """The name and key of each comparison of a test, in order. A single one has the test's own key."""
    stored = (find_record(adata, key, "varm") or {}).get("comparisons", {})
    keys = sorted(stored.values()) or [key]
    return {_record_of(adata, each)["outcome"]["name"]: each for each in keys}


def tested_samples(adata: AnnData, record: Record, key: str) -> tuple[np.ndarray, np.ndarray]:
    """Their rows in obs, and the place of each in the record."""
    places = pd.Index(present_names(adata, record, "samples", record["samples"])).get_indexer(adata.obs_names)
    if not (rows := np.flatnonzero(places >= 0)).size:
        raise StaleResultError(
            f"None of these samples is one that {key!r} tested.", "Run tl.differential again."
        )
    return rows, places[rows]


def read_classes(adata: AnnData, key: str) -> pd.Series | None:
    """Each sample's class in a linear fit, in their natural order. A sample that was left out has none."""
    if "class_codes" not in (record := find_record(adata, key, "varm") or {}):
        return None
    (rows, places), codes = tested_samples(adata, record, key), np.full(adata.n_obs, -1)
    codes[rows] = record["class_codes"][places]
    return pd.Series(pd.Categorical.from_codes(codes, list(record["class_names"]), True), adata.obs_names)
