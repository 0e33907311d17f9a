"""The fitted estimator behind a result."""

from typing import Any

from anndata import AnnData

from .._store.records import read_record
from .._store.selectors import attach_training
from ..models._base import restore
from ..models._selector import Selector

_FITTING_STEPS = ("pp.quantile_normalize", "pp.suquan", "pp.rma", "pp.apply", "tl.correlated_probit")


def model(adata: AnnData, key: str) -> Any:
    """The fitted estimator of a step, to save or to apply to new samples.

    A selector takes a copy of its training matrix from the layer that it was fitted on, so that layer and
    those samples must still be there.

    Parameters
    ----------
    adata
        Data on which the step has been run.
    key
        The step's `key_added`, such as ``"suquan"`` or ``"correlated_probit"``.

    Returns
    -------
    One of :mod:`genonorm.models`.
    """
    record = read_record(adata, key, *_FITTING_STEPS)
    estimator = restore(record["model"], f"uns[{key!r}]")
    if isinstance(estimator, Selector):
        attach_training(adata, estimator, record, key)
    return estimator
