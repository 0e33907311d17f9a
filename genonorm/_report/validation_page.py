"""validation.html: how a run's predictor did in another cohort."""

from .. import pl
from .._predict.replay import NewCohort
from .._store.runs import read_run
from .._store.samples.labels import read_label
from .._support.messages import Journal
from .._version import __version__
from ..evaluate import Validation
from .drawing import Gallery
from .rendering import advice, render

_MEANINGS = {
    "AUC": "The chance that a case scores higher than a control. 0.5 is chance.",
    "sensitivity": "The share of cases that are called cases.",
    "specificity": "The share of controls that are called controls.",
    "balanced accuracy": "The mean of those two.",
    "calibration": "A slope under 1 means that the probabilities are too extreme.",
    "concordance": "Harrell's C: the chance that, of two patients, the one who scores higher has the event first. "
    "0.5 is chance.",
    "hazard ratio": "The rate of events in the one group, over that in the other.",
}


def validation_page(validation: Validation, new: NewCohort, said: Journal) -> str:
    record, reasons = new.record, validation.predictions["reason"]
    trained = (
        read_label(new.study, record["label"], record["positive"])
        if "label" in record
        else f"{record['outcome']['time']} to {record['outcome']['event']} in {len(record['samples']):,} samples"
    )
    figures = Gallery()
    if validation.label:
        figures.add("ROC curve", "Sensitivity against specificity at every threshold.", pl.roc, validation)
    if validation.survival is not None:
        figures.add("Survival", "Kaplan-Meier curves by risk group.", pl.survival, validation)
    return render(
        "validation.html",
        validation=validation,
        meanings=_MEANINGS,
        about={
            "Trained on": f"{read_run(new.study).source or 'An AnnData'}; {trained}",
            "Model": f"{type(new.model).__name__}, with genonorm {__version__}",
            "Genes found": validation._genes_found,
        },
        unscored=dict(reasons[reasons != ""]),
        figures=figures,
        warnings=[advice(str(warning)) for warning in said.warnings],
        notes=said.notes,
    )
