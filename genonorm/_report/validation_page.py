"""validation.html: how a run's predictor did in another cohort."""

from collections.abc import Mapping, Sequence
from functools import partial

from .. import pl
from ..evaluate import Validation
from ..evaluate._survival import with_interval
from .drawing import Plan, pictures
from .rendering import advice, render


def validation_page(
    validation: Validation, about: Mapping[str, str], warnings: Sequence[str], notes: Sequence[str]
) -> str:
    predictions, facts = validation.predictions, validation.facts
    found = f"{facts['genes_found']:,} of {facts['genes']:,}, with {facts['weight_found']:.0%} of the weight"
    return render(
        "validation.html",
        validation=validation,
        measures=_measures(validation) if validation.label else {},
        survival=_survival(validation),
        about={**about, "Genes found": found},
        unscored=dict(predictions.loc[predictions["reason"] != "", "reason"]),
        figures=pictures(_figures(validation)),
        warnings=[advice(text) for text in warnings],
        notes=notes,
    )


def _measures(validation: Validation) -> dict[str, str]:
    calibration = validation.calibration
    return {
        "AUC": f"{with_interval(validation.auc, validation.auc_interval)}: the chance that a case scores higher "
        "than a control. 0.5 is chance.",
        "Sensitivity": f"{with_interval(validation.sensitivity, validation.sensitivity_interval)}: the share of "
        "cases that are called cases.",
        "Specificity": f"{with_interval(validation.specificity, validation.specificity_interval)}: the share of "
        "controls that are called controls.",
        "Balanced accuracy": f"{validation.balanced_accuracy:.2f}: the mean of those two.",
        "Calibration": f"{calibration}. A slope under 1 means that the probabilities are too extreme.",
    }


def _survival(validation: Validation) -> dict[str, str]:
    if (survival := validation.survival) is None:
        return {}
    return {
        "Followed up": f"{survival.n_samples:,} patients, with {survival.n_events:,} events",
        "Concordance": f"{with_interval(survival.concordance, survival.concordance_interval)}: Harrell's C, the "
        "chance that, of two patients, the one who scores higher has the event first. 0.5 is chance.",
        "Hazard ratio": f"{with_interval(survival.hazard_ratio, survival.hazard_ratio_interval)}: the rate of "
        f"events in the group '{survival.groups[1]}', over that in '{survival.groups[0]}'.",
        "Log-rank test": f"p = {survival.logrank_pvalue:.2g}",
    }


def _figures(validation: Validation) -> Plan:
    if validation.label:
        yield "ROC curve", "Sensitivity against specificity at every threshold.", partial(pl.roc, validation)
    if validation.survival is not None:
        yield "Survival", "Kaplan-Meier curves by risk group.", partial(pl.survival, validation)
