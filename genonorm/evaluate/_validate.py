"""Testing a fitted model on another cohort."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._numerics.auc import auc, auc_interval
from .._store.overlap import refuse_training_samples
from .._store.records import describe
from .._store.results.scoring import score
from .._store.samples.labels import label_column, read_label
from .._store.samples.phenotypes import Phenotype, read_phenotype
from .._store.values.layers import check_samples
from .._store.values.leakage import supervision
from .._support.errors import DataWarning, InputError, LabelError
from .._support.levels import level_names, matching
from .._support.messages import examples, held_warnings, note, warn
from ..models._signature.sample_fitness import Scores
from ._survival import read_follow_up, survival
from ._validation import Validation, calibration


def validate(
    model: Any,
    adata: AnnData,
    label: str | None = None,
    *,
    positive: Any = None,
    layer: str | None = None,
    align: str | None = None,
    time: str | None = None,
    event: str | None = None,
) -> Validation:
    """Measure a model's accuracy on samples that it was not fitted on.

    The samples are matched, judged and scored as by :func:`genonorm.tl.predict`. One that the model was fitted on
    is recognised by its accession, or by its values under any name, and is refused. Samples are taken to be
    independent: keep one for each patient, or the intervals are too narrow.

    Parameters
    ----------
    model
        A signature or a selector, from :func:`genonorm.get.model` or :func:`genonorm.load_model`.
    adata
        The other cohort, which is not changed.
    label
        The obs column with the phenotype; `None` reads the one named in ``uns["label"]``, or else the one that
        the model was fitted on. A sample with a missing label is scored, and counts only for survival.
    positive
        The class of the cases. Needed unless the column is boolean, 0/1 or -1/+1, or has the model's own class.
    layer, align
        See :func:`genonorm.tl.predict`.
    time, event
        The obs columns with the length of follow-up, and with whether it ended in the event: 1 or 0, yes or no,
        dead or alive.

    Returns
    -------
    A :class:`Validation`. Nothing is written.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()
    >>> old, new = adata[::2].copy(), adata[1::2].copy()
    >>> gn.tl.signature(old)
    >>> gn.evaluate.validate(gn.get.model(old, "signature"), new).auc > 0.8
    True
    """
    if isinstance(model, AnnData):
        raise InputError("evaluate.validate takes the model first, and then the data.", "Swap them.")
    check_samples(adata)
    phenotype = _phenotype(adata, getattr(model, "provenance", {}), label, positive)
    follow_up = read_follow_up(adata, time, event)
    with held_warnings() as held:  # a refusal makes them beside the point
        scores, layer = score(adata, model, layer, align, "evaluate.validate")
    observed = level_names(adata.obs[phenotype.label])
    _refuse_leaks(adata, layer, scores, observed != "" if follow_up is None else np.ones(adata.n_obs, bool))
    for warning in held:
        warn(warning)

    rows = (observed != "") & (scores.reasons == "")
    is_case, margins = observed[rows] == phenotype.positive, scores.margins[rows]
    if is_case.all() or not is_case.any():
        raise LabelError(
            f"{rows.sum():,} of the {np.count_nonzero(observed != ''):,} labelled samples could be scored, and they "
            f"do not hold both classes. The others are {examples(sorted(set(scores.reasons) - {''}))}.",
            "See what the warnings say of those samples.",
        )
    area, interval = auc(is_case, margins), auc_interval(is_case, margins)
    if interval[1] < 0.5:
        cause = f"The controls score higher than the cases, {phenotype.positive!r}: the AUC is {area:.2f}."
        warn(DataWarning(cause, "Check that {positive} names the class that the model was fitted to find."))
    classes = phenotype.negative, phenotype.positive
    return Validation(
        label=phenotype.column,
        positive=phenotype.positive,
        negative=phenotype.negative,
        n_cases=int(is_case.sum()),
        n_controls=int((~is_case).sum()),
        auc=area,
        auc_interval=interval,
        sensitivity=float(np.mean(margins[is_case] > 0)),
        specificity=float(np.mean(margins[~is_case] <= 0)),
        calibration=calibration(is_case, scores.probabilities[rows], margins),
        predictions=_predictions(adata, scores, observed, classes),
        facts=scores.facts,
        survival=None if follow_up is None else survival(follow_up, scores.margins, classes),
    )


def _phenotype(adata: AnnData, provenance: dict[str, Any], label: str | None, positive: Any) -> Phenotype:
    if label is None and "label" not in adata.uns and provenance.get("label") in adata.obs:
        label = provenance["label"]
    label = label_column(adata, label)
    if positive is None and "positive" in provenance:
        positive = matching(provenance["positive"], set(level_names(adata.obs[label])))
        stated = adata.uns.get("positive") if label == adata.uns.get("label") else None
        if positive and stated is not None and read_label(adata, label, stated).positive != positive:
            note(f"The cases are {positive!r}, as they were for the model, and not {stated!r}.")
    return read_phenotype(adata, label, positive)


def _refuse_leaks(adata: AnnData, layer: str | None, scores: Scores, used: np.ndarray) -> None:
    refuse_training_samples(adata.obs_names[scores.trained_on & used & (scores.reasons == "")], adata.n_obs)
    seen = supervision(adata, layer)
    if seen and (leaked := adata.obs_names[used].intersection(seen["samples"])).size:
        raise InputError(
            f"{describe(layer)} comes from a SUQUAN fit that saw the labels of {examples(leaked, 3)}, so their "
            "scores would leak.",
            "Use the layer from before SUQUAN; for a selector, apply the training samples' normaliser with pp.apply.",
        )


def _predictions(
    adata: AnnData, scores: Scores, observed: np.ndarray, classes: tuple[str, str]
) -> pd.DataFrame:
    calls = np.where(scores.reasons == "", scores.margins > 0, -1)
    columns = {
        "probability": scores.probabilities,
        "score": scores.margins,
        "predicted": pd.Categorical.from_codes(calls, list(classes)),
        "observed": pd.Categorical([level or None for level in observed], list(classes)),
        "reason": scores.reasons,
    }
    return pd.DataFrame(columns, index=adata.obs_names.copy())
