"""Testing a fitted model on another cohort."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._design.follow_up import FollowUp
from .._numerics.auc import auc, auc_interval
from .._store.overlap import refuse_training_samples
from .._store.results.scoring import score
from .._store.samples.labels import Label, label_column, read_follow_up, read_label
from .._store.values.layers import check_samples
from .._support.columns import find_column
from .._support.errors import InputError, LabelError
from .._support.levels import level_names, matching
from .._support.messages import examples, held_warnings, note, warn
from ..models import PrognosticSignature
from ..models._signature.sample_fitness import Scores
from ._comparison import refuse_leak
from ._survival import Survival, survival
from ._validation import Validation, calibration

_RISK_GROUPS = ("low risk", "high risk")
_CODED_CLASSES = ("1", "0", "true", "false", "yes", "no")  # "called True" would tell a reader nothing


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
    event_value: Any = None,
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
        the model was fitted on. A sample with a missing label is scored, and counts only for survival. With
        `time` and `event` there need be none, and a prognostic signature takes none.
    positive
        The class of the cases. Needed unless the column is boolean, 0/1 or -1/+1, or has the model's own class.
    layer, align
        See :func:`genonorm.tl.predict`.
    time, event, event_value
        See :func:`genonorm.tl.survival`. For a prognostic signature they default to those that it was fitted on.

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
    provenance, is_prognostic = getattr(model, "provenance", {}), isinstance(model, PrognosticSignature)
    follow_up = phenotype = None
    if is_prognostic and (label is not None or positive is not None):
        raise InputError(
            "A prognostic signature is validated on survival, not on classes.",
            "Leave out {label} and {positive}, and pass {time} and {event}.",
        )
    if is_prognostic or time is not None or event is not None:
        follow_up = _follow_up(adata, provenance, time, event, event_value)
    if label is None and "label" not in adata.uns and provenance.get("label") in adata.obs:
        label = provenance["label"]
    if not is_prognostic and (follow_up is None or label is not None or "label" in adata.uns):
        phenotype = _phenotype(adata, provenance, label, positive)
    with held_warnings() as held:  # a refusal makes them beside the point
        scores, layer = score(adata, model, layer, align, "evaluate.validate")
    observed = np.full(adata.n_obs, "") if phenotype is None else level_names(adata.obs[phenotype.column])
    used = (observed != "") | (follow_up is not None)
    refuse_training_samples(adata.obs_names[scores.trained_on & used & (scores.reasons == "")], adata.n_obs)
    refuse_leak(adata, layer, used)
    for warning in held:
        warn(warning)

    classes = ("control", "case") if phenotype is None else (phenotype.negative, phenotype.positive)
    columns: dict[str, Any] = {"probability": scores.probabilities, "score": scores.margins}
    if is_prognostic:
        classes, columns = _RISK_GROUPS, {"risk": scores.margins}
    calls = np.where(scores.reasons == "", scores.margins > 0, -1)
    columns["predicted"] = pd.Categorical.from_codes(calls, list(classes))
    if phenotype is not None:
        columns["observed"] = pd.Categorical([level or None for level in observed], list(classes))
    return Validation(
        pd.DataFrame(columns | {"reason": scores.reasons}, index=adata.obs_names.copy()),
        scores.facts,
        None if follow_up is None else _survival(follow_up, scores, classes),
        **({} if phenotype is None else _accuracy(phenotype, observed, scores)),
    )


def _follow_up(
    adata: AnnData, provenance: dict[str, Any], time: str | None, event: str | None, event_value: Any
) -> FollowUp:
    time = time or find_column(adata.obs, provenance.get("time"))
    event = event or find_column(adata.obs, provenance.get("event"))
    if event_value is None and event == provenance.get("event") and event in adata.obs:
        # Only where the column does not speak for itself: 1 is the event beside 0, and not beside 2.
        with suppress(InputError):
            return read_follow_up(adata, time, event)
        event_value = provenance["event_value"]
    return read_follow_up(adata, time, event, event_value)


def _survival(follow_up: FollowUp, scores: Scores, classes: tuple[str, str]) -> Survival:
    margins, is_risk = scores.margins[follow_up.rows], classes == _RISK_GROUPS
    fewer = min(np.sum(margins > 0), np.sum(margins <= 0))
    is_shifted = scores.facts["shifted"] and not scores.facts["aligned"]
    if not fewer or (is_risk and (is_shifted or 5 * fewer < len(margins))):
        note(
            "The model's threshold does not suit this cohort, so the survival curves split it at the median score."
        )
        result = survival(follow_up, scores.margins)
    else:
        low, high = ("control", "case") if classes[1].lower() in _CODED_CLASSES else classes
        groups = classes if is_risk else (f"called {low}", f"called {high}")
        result = survival(follow_up, scores.margins, groups)
    if is_risk and result.concordance_interval[1] < 0.5:
        cause = f"Patients with a high risk score do better: the concordance is {result.concordance:.2f}."
        warn(cause, "Check that {event_value} names the value that means the event.")
    return result


def _accuracy(phenotype: Label, observed: np.ndarray, scores: Scores) -> dict[str, Any]:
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
        warn(cause, "Check that {positive} names the class that the model was fitted to find.")
    return {
        "label": phenotype.source,
        "positive": phenotype.positive,
        "negative": phenotype.negative,
        "n_cases": int(is_case.sum()),
        "n_controls": int((~is_case).sum()),
        "auc": area,
        "auc_interval": interval,
        "sensitivity": float(np.mean(margins[is_case] > 0)),
        "specificity": float(np.mean(margins[~is_case] <= 0)),
        "calibration": calibration(is_case, scores.probabilities[rows], margins),
    }


def _phenotype(adata: AnnData, provenance: dict[str, Any], label: str | None, positive: Any) -> Label:
    label = label_column(adata, label)
    if positive is None and "positive" in provenance:
        positive = matching(provenance["positive"], set(level_names(adata.obs[label])))
        stated = adata.uns.get("positive") if label == adata.uns.get("label") else None
        if positive and stated is not None and read_label(adata, label, stated).positive != positive:
            note(f"The cases are {positive!r}, as they were for the model, and not {stated!r}.")
    return read_label(adata, label, positive)
