"""What was read, what was allowed for, and what the run chose."""

from collections.abc import Mapping

from ..confounders import corrections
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
    return {"rows": rows | corrections(findings), "notes": [*run.notes, *run.remarks]}
