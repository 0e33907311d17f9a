"""A run's probabilities or risk scores for new samples, as a table."""

import numpy as np
import pandas as pd

from .. import tl
from .._store.samples.labels import read_label
from .._support.messages import examples, note, warn
from ..models import PrognosticSignature
from ..models._signature.base import BaseSignature
from .replay import NewCohort

_KEY = "genonorm_prediction"


def predictions(new: NewCohort, align: str | None) -> pd.DataFrame:
    adata, record = new.adata, new.record
    tl.predict(adata, new.model, layer=new.layer or "X", align=align, key_added=_KEY)
    namesakes = adata.obs_names.intersection(record["samples"])
    if len(known := adata.uns[_KEY]["trained_on"]):
        warn(f"The run was fitted on {examples(known)}, so their probabilities say nothing about accuracy.")
    elif namesakes.size and not isinstance(new.model, BaseSignature):
        warn(  # a selector of the first release cannot tell its samples by their values
            f"{examples(namesakes)} have the names of samples that the run was fitted on. If they are those samples, "
            "their probabilities say nothing about accuracy."
        )
    values = adata.obs[_KEY].rename_axis(None)
    if isinstance(new.model, PrognosticSignature):
        note(
            f"The risk of {record['outcome']['event']}, as the log of the hazard over the average training patient's:"
        )
        name, called = "risk", np.where(values > 0, "high risk", "low risk")
    else:
        phenotype = read_label(new.study, record["label"], record["positive"])
        note(f"The probability that {phenotype.source} is {phenotype.positive}:")
        name, called = "probability", np.where(values > 0.5, phenotype.positive, phenotype.negative)
    table = pd.DataFrame({"sample": values.index, name: values})
    table["predicted"] = pd.Series(called, values.index).where(values.notna())
    return table.assign(reason=adata.obs[f"{_KEY}_reason"].astype(str)) if values.isna().any() else table
