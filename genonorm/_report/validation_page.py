"""validation.html: how a run's predictor did in another cohort."""

from collections.abc import Mapping, Sequence
from functools import partial

from .. import pl
from ..evaluate import Validation
from .drawing import Plan, pictures
from .rendering import render


def validation_page(
    validation: Validation, about: Mapping[str, str], warnings: Sequence[str], notes: Sequence[str]
) -> str:
    predictions, facts = validation.predictions, validation.facts
    found = f"{facts['genes_found']:,} of {facts['genes']:,}, with {facts['weight_found']:.0%} of the weight"
    return render(
        "validation.html",
        validation=validation,
        measures=_measures(validation),
        survival=_survival(validation),
        about={**about, "Genes found": found},
        unscored=dict(predictions.loc[predictions["probability"].isna(), "reason"]),
        figures=pictures(_figures(validation)),
        warnings=[{"text": text, "command": ""} for text in warnings],
        notes=notes,
    )


def _with_interval(value: float, interval: tuple[float, float]) -> str:
    return f"{value:.2f} (95% interval {interval[0]:.2f} to {interval[1]:.2f})"


def _measures(validation: Validation) -> dict[str, str]:
    calibration = validation.calibration
    return {
        "AUC": f"{_with_interval(validation.auc, validation.auc_interval)}: the chance that a case scores higher "
        "than a control. 0.5 is chance.",
        "Sensitivity": f"{_with_interval(validation.sensitivity, validation.sensitivity_interval)}: the share of "
        "cases that are called cases.",
        "Specificity": f"{_with_interval(validation.specificity, validation.specificity_interval)}: the share of "
        "controls that are called controls.",
        "Balanced accuracy": f"{validation.balanced_accuracy:.2f}: the mean of those two.",
        "Calibration": f"{calibration}. A slope under 1 means that the probabilities are too extreme.",
    }


def _survival(validation: Validation) -> dict[str, str]:
    if (survival := validation.survival) is None:
        return {}
    return {
        "Followed up": f"{survival.n_samples:,} patients, with {survival.n_events:,} events",
        "Hazard ratio": f"{_with_interval(survival.hazard_ratio, survival.hazard_ratio_interval)}: the rate of "
        "events among those called cases, over that among those called controls.",
        "Log-rank test": f"p = {survival.logrank_pvalue:.2g}",
        "Concordance": f"{survival.concordance:.2f}: the chance that, of two patients, the one who scores higher "
        "has the event first.",
    }


def _figures(validation: Validation) -> Plan:
    yield "ROC curve", "Sensitivity against specificity at every threshold.", partial(pl.roc, validation)
    if validation.survival is not None:
        yield "Survival", "Kaplan-Meier curves of the predicted classes.", partial(pl.survival, validation)
