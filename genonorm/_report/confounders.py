"""What each test was corrected for, read from what was fitted and not from what was asked."""

from dataclasses import dataclass

from .._store.records import find_record
from .._store.runs import SELECTOR
from .findings import Findings


@dataclass(frozen=True)
class Named:
    covariates: list[str]
    paired: str | None
    groups: str | None
    repeats: list[str]  # the columns whose samples count once

    @property
    def all(self) -> list[str]:
        return [name for name in (*self.covariates, self.paired, self.groups) if name]

    @property
    def fixed(self) -> list[str]:
        return [*self.covariates, *([f"pairs by {self.paired}"] if self.paired else [])]


def named_confounders(findings: Findings, key: str | None = None) -> Named:
    """Those of one test, by default the first that was run."""
    record = findings.record(key)
    params = record["params"]
    fixed = [*params["covariates"], *params.get("batch", ()), *params.get("strata", ())]
    repeats = [name for name in (params.get("groups"), *record.get("batches_as_repeats", ())) if name]
    return Named(list(map(str, fixed)), params.get("paired"), params.get("groups"), repeats)


def kinship_weights(findings: Findings) -> dict[str | None, float]:
    """Each kinship's fitted weight, under the columns that it was built from. None is the genes."""
    if not (record := findings.record(SELECTOR)):
        return {}
    columns = record["weights"]["weight"], record["weights"]["structure"]
    weights = zip(record["params"]["kinship"], *columns, strict=True)
    return {kinship_source(findings, key): float(weight + structure) for key, weight, structure in weights}


def kinship_source(findings: Findings, key: str) -> str | None:
    recipe = (find_record(findings.adata, key) or {}).get("recipe", {})
    return None if recipe.get("kind") == "linear" else ", ".join(recipe.get("obs", [key]))
