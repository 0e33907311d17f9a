"""The fitted estimator behind a result."""

from typing import Any

from anndata import AnnData

from .._store.fingerprints import require_current, warn_if_stale
from .._store.overlap import accessions
from .._store.records import STEP, read_record
from .._store.results.scoring import selector_provenance
from .._store.results.selectors import stored_selector
from ..models._base import restore

_FITTING_STEPS = (
    "pp.quantile_normalize",
    "pp.suquan",
    "pp.rma",
    "pp.apply",
    "tl.correlated_probit",
    "tl.signature",
)


def model(adata: AnnData, key: str) -> Any:
    """The fitted estimator of a step, to save or to apply to new samples.

    A selector takes a copy of its training matrix from the layer that it was fitted on, so that layer and
    those samples must still be there. It is refused if that layer, or one that it was made from, has changed
    since: new samples would be prepared the new way and scored the old. Any other model is whole by itself, so
    a change only brings a warning.

    Parameters
    ----------
    adata
        Data on which the step has been run.
    key
        The step's `key_added`, such as ``"suquan"``, ``"signature"`` or ``"correlated_probit"``.

    Returns
    -------
    One of :mod:`genonorm.models`. Nothing is written.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()
    >>> gn.pp.quantile_normalize(adata, target="median")
    >>> gn.get.model(adata, "qn_median")
    QuantileNormalizer(target='median')
    """
    record = read_record(adata, key, *_FITTING_STEPS)
    if record[STEP] == "tl.correlated_probit":
        fitted = stored_selector(adata, record, key)
        require_current(adata, key, values_only=True)
        fitted.provenance |= selector_provenance(adata, fitted, record)
    else:
        warn_if_stale(adata, key)
        fitted = restore(record["model"], f"uns[{key!r}]")
    if record[STEP].startswith("tl.") and (known := accessions(record["samples"])).size:
        fitted.provenance |= {"accessions": known}
    return fitted
