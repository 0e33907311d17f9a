"""The methods paragraph, its references and the fitted settings."""

from ..._store.results.signals import POSTERIOR
from ..._store.runs import SELECTOR
from ..commands import command
from ..confounders import kinship_weights
from ..findings import Findings
from ..methods import methods
from ..rendering import Fields


def read(findings: Findings) -> Fields:
    paragraph, references = methods(findings)
    return {"paragraph": paragraph, "references": references, "settings": _settings(findings)}


def _settings(findings: Findings) -> dict[str, str]:
    rows = {}
    if "prior_df" in (record := findings.record()) and "n_events" not in record:
        rows["Degrees of freedom"] = (
            f"{record['residual_df']:g}, and {record['prior_df']:.3g} from the other genes"
        )
    for column, weight in kinship_weights(findings).items():
        rows[f"Weight of the kinship from {column or 'the genes'}"] = f"{weight:g}"
    if record := findings.record(SELECTOR):
        if model := record.get("model"):
            rows["L1 penalty"] = f"{model['fitted']['alpha_']:.3g} of the smallest that selects nothing"
            rows["Random seed"] = str(model["params"]["rng"])
        flags = record.get("converged", True), not model or model["fitted"]["converged_"]
        rows["Converged"] = "yes" if all(flags) and record.get(POSTERIOR, {}).get("converged", True) else "no"
    return rows | ({"To repeat it": command(findings.run)} if findings.run.notes else {})
