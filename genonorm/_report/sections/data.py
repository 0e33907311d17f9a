"""What was read, what was allowed for, and what the run chose."""

from collections.abc import Mapping

from ..._store.runs import SELECTOR
from ..confounders import Named, kinship_weights, named_confounders
from ..findings import Findings
from ..rendering import Fields


def read(findings: Findings) -> Fields:
    adata, run = findings.adata, findings.run
    rows = {"Input": run.source or "An AnnData"}
    if isinstance(geo := adata.uns.get("geo"), Mapping):
        rows["Study"] = ", ".join(str(geo[key]) for key in ("accession", "platform", "title") if geo.get(key))
    rows["Samples"] = f"{adata.n_obs:,}" + (f", without {', '.join(run.excluded)}" if run.excluded else "")
    untested = int(findings.genes["pvalue"].isna().sum())
    rest = f"; not tested, being unexpressed, constant or missing: {untested:,}" if untested else ""
    rows[f"{findings.noun.capitalize()}s"] = f"{adata.n_vars:,}{rest}"
    return {"rows": rows | _corrections(findings), "notes": [*run.notes, *run.remarks]}


def _corrections(findings: Findings) -> dict[str, str]:
    rows = {}
    if findings.key != SELECTOR:
        named, design = named_confounders(findings), findings.record().get("design")
        terms = [design, *_fixed(named), *(f"repeated samples of each {name}" for name in named.repeats)]
        rows["The first two steps allow for"] = ", ".join(filter(None, terms)) or "no named column"
    if findings.record(SELECTOR):
        weights = {f"kinship from {name or 'the genes'}": w for name, w in kinship_weights(findings).items()}
        used = [name for name, weight in weights.items() if weight > 0]
        fixed = _fixed(named_confounders(findings, SELECTOR))
        rows["The last two steps are corrected for"] = ", ".join([*used, *fixed]) or "nothing"
        if unused := [name for name in weights if name not in used]:
            rows["Given no weight, so not a correction"] = ", ".join(unused)
    return rows


def _fixed(named: Named) -> list[str]:
    return [*named.covariates, *([f"pairs by {named.paired}"] if named.paired else [])]
