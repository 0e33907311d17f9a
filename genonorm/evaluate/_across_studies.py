"""Training on some studies and testing on another."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from sklearn.base import clone
from sklearn.metrics import balanced_accuracy_score

from .._numerics.auc import auc, auc_interval
from .._numerics.centring import centre
from .._numerics.signature.normalized import pool
from .._numerics.signature.scoring import floored_sd
from .._store.overlap import refuse_shared_samples
from .._store.samples.labels import Label, read_groups, read_label
from .._store.studies import SharedGenes, carried_values, check_studies, layer_of, shared_genes
from .._store.values.genes import EXPRESSED
from .._support.errors import ConfoundingWarning, LabelError
from .._support.matrix import Matrix
from .._support.messages import held_warnings, progress, warn
from ..models import CorrelatedProbit, QuantileNormalizer, Signature
from ..models._signature.base import NORMALIZATIONS
from ._comparison import named_methods, refuse_leak

_KNOWN = {"signature": Signature(), "selector": CorrelatedProbit()}
_KNOWN |= {name: Signature(name) for name in NORMALIZATIONS}


@dataclass(frozen=True)
class _Study:
    name: str
    values: np.ndarray  # of every sample
    label: Label
    samples: pd.Index  # those with a label
    groups: np.ndarray

    def labelled(self, genes: SharedGenes) -> np.ndarray:
        return genes.values(self.name, self.values[self.label.rows])


def across_studies(
    studies: Mapping[str, AnnData],
    label: str | None = None,
    *,
    positive: Any = None,
    methods: str | Sequence[str] | Mapping[str, Any] | None = None,
    groups: str | None = None,
    layer: str | Mapping[str, str | None] | None = None,
) -> pd.DataFrame:
    """Train on each study and test on each other one; with three or more, also leave each one out.

    Each fit uses the expressed genes that its studies share, and nothing else of the study that it is tested on.
    That study's labelled samples are scored twice: each alone, and aligned as a cohort.

    Parameters
    ----------
    studies
        Each study by its name, on a log scale.
    label, positive
        The obs column with the phenotype, and the class of the cases. `None` reads each study's ``uns["label"]``
        and ``uns["positive"]``.
    methods
        By default ``"signature"``. Also ``"selector"``, or any `normalization` of
        :class:`~genonorm.models.Signature`; or a dict from names to those or to scikit-learn classifiers. The
        selector and a classifier get the values after a frozen median target, with missing ones at the mean.
    groups
        An obs column of every study, such as the patient, whose samples stay together when a signature's
        penalty is chosen.
    layer
        The layer to read, or one for each study's name; `None` is X.

    Returns
    -------
    One row for each ``method``, ``train`` and ``test``. ``design`` is ``"pair"`` or ``"left out"``. ``auc`` with
    ``auc_low`` and ``auc_high``, and ``balanced_accuracy``, are of samples scored alone; ``aligned_auc`` and
    ``aligned_balanced_accuracy`` of the aligned cohort. ``n_genes`` were shared, and ``n_test`` samples scored.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()[:, :3000]
    >>> table = gn.evaluate.across_studies({"even": adata[::2], "odd": adata[1::2]})
    >>> table[["train", "test", "n_genes"]]
      train  test  n_genes
    0  even   odd     3000
    1   odd  even     3000
    """
    check_studies(studies)
    estimators = named_methods("signature" if methods is None else methods, _KNOWN, "predict_proba")
    read = {
        name: _read(name, adata, label, positive, groups, layer_of(layer, name, studies))
        for name, adata in studies.items()
    }
    refuse_shared_samples({name: studies[name][one.label.rows] for name, one in read.items()}, layer)
    designs = [([train], test) for train, test in permutations(studies, 2)]
    if len(studies) > 2:
        designs += [([name for name in studies if name != test], test) for test in studies]
    rows: list[dict[str, Any]] = []
    shared = {}
    with held_warnings() as held:
        for names, test in progress(designs, "Studies"):
            involved = tuple(name for name in studies if name in (*names, test))
            if involved not in shared:
                shared[involved] = shared_genes({name: studies[name] for name in involved})
            genes = shared[involved]
            kept = genes.var[EXPRESSED].to_numpy() if EXPRESSED in genes.var else slice(None)
            values = {name: read[name].labelled(genes)[:, kept] for name in involved}
            rows += _one_design([read[name] for name in names], read[test], values, estimators)
    # Shifts between studies are the very thing measured here, and no genes are listed.
    for warning in {str(one): one for one in held}.values():
        if "shift" not in warning.facts and not isinstance(warning, ConfoundingWarning):
            warn(warning)
    return pd.DataFrame(rows)


def _read(
    name: str, adata: AnnData, label: str | None, positive: Any, groups: str | None, layer: str | None
) -> _Study:
    try:
        phenotype = read_label(adata, label, positive)
    except LabelError as error:
        raise LabelError(f"In the study {name!r}: {error}") from None
    refuse_leak(adata, layer, phenotype.rows)
    samples, codes = adata.obs_names[phenotype.rows], read_groups(adata, groups, phenotype.rows)
    codes = np.arange(len(samples)) if codes is None else codes
    return _Study(name, carried_values(adata, layer), phenotype, samples, codes)


def _one_design(
    training: Sequence[_Study], test: _Study, values: dict[str, np.ndarray], estimators: dict[str, Any]
) -> Iterator[dict[str, Any]]:
    X = np.vstack([values[one.name] for one in training])
    y = np.concatenate([one.label.is_positive for one in training])
    study = np.repeat(np.arange(len(training)), [len(one.groups) for one in training])
    groups = np.concatenate([one.groups for one in training]) * len(training) + study
    new = Matrix(values[test.name], test.samples)
    for name, estimator in estimators.items():
        if isinstance(estimator, Signature):
            model = clone(estimator).set_params(cv=False)
            model.fit(X, y, study=study, groups=groups if len(set(groups)) < len(groups) else None)
            alone, aligned = (model.decision_function(new, align=align) for align in (None, "cohort"))
        else:
            alone, aligned = _other_margins(clone(estimator), X, y, study, new.values)
        scored = ~np.isnan(alone)
        is_case, alone, aligned = test.label.is_positive[scored], alone[scored], aligned[scored]
        if is_case.all() or not is_case.any():
            raise LabelError(f"The samples of {test.name!r} that can be scored do not hold both classes.")
        low, high = auc_interval(is_case, alone)
        yield {
            "method": name,
            "design": "pair" if len(training) == 1 else "left out",
            "train": " + ".join(one.name for one in training),
            "test": test.name,
            "n_genes": X.shape[1],
            "n_test": len(is_case),
            "auc": auc(is_case, alone),
            "auc_low": low,
            "auc_high": high,
            "balanced_accuracy": balanced_accuracy_score(is_case, alone > 0),
            "aligned_auc": auc(is_case, aligned),
            "aligned_balanced_accuracy": balanced_accuracy_score(is_case, aligned > 0),
        }


def _other_margins(
    model: Any, X: np.ndarray, y: np.ndarray, study: np.ndarray, new: np.ndarray
) -> list[np.ndarray]:
    normalizer = QuantileNormalizer("median").fit(X)
    X, new = (normalizer.transform(values).astype(np.float64) for values in (X, new))
    means, scales = pool(X, study)
    aligned = new.copy()
    aligned *= scales / floored_sd(centre(aligned).variances)
    model.fit(X, y)
    return [
        model.decision_function(values)
        if hasattr(model, "decision_function")
        else model.predict_proba(values)[:, 1] - 0.5
        for values in (np.nan_to_num(new - means), aligned)
    ]
