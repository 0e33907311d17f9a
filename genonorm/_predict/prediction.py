"""A run's probabilities for new samples, as a table."""

import numpy as np
import pandas as pd

from .. import tl
from .._store.samples.phenotypes import read_phenotype
from .._support.messages import examples, note, warn
from ..models import Signature
from .replay import NewCohort

_KEY = "genonorm_prediction"


def predictions(new: NewCohort, align: str | None) -> pd.DataFrame:
    adata, record = new.adata, new.record
    tl.predict(adata, new.model, layer=new.layer or "X", align=align, key_added=_KEY)
    if len(known := adata.uns[_KEY]["trained_on"]):
        warn(f"The run was fitted on {examples(known)}, so their probabilities say nothing about accuracy.")
    elif not isinstance(new.model, Signature) and len(
        known := adata.obs_names.intersection(record["samples"])
    ):
        warn(  # a selector of the first release cannot tell its samples by their values
            f"{examples(known)} have the names of samples that the run was fitted on. If they are those samples, "
            "their probabilities say nothing about accuracy."
        )
    phenotype = read_phenotype(new.study, record["label"], record["positive"])
    note(f"The probability that {phenotype.column} is {phenotype.positive}:")
    probability = adata.obs[_KEY].rename_axis(None)
    called = pd.Series(np.where(probability > 0.5, phenotype.positive, phenotype.negative), probability.index)
    table = pd.DataFrame(
        {
            "sample": probability.index,
            "probability": probability,
            "predicted": called.where(probability.notna()),
        }
    )
    return table.assign(reason=adata.obs[f"{_KEY}_reason"].astype(str)) if probability.isna().any() else table
