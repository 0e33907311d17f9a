"""The RMA step."""

import logging

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from .._matrix import Matrix, as_floats
from .._messages import examples
from .._slots.labels import training_rows
from .._slots.layers import check_key, check_samples, store
from .._slots.records import new_record
from ..models._rma import RMA

_log = logging.getLogger(__name__)

_DESCRIPTION = ("sizes", "probe_sets", "chip", "layout", "checksum")


def rma(
    adata: AnnData,
    *,
    train: str | ArrayLike | None = None,
    key_added: str = "rma",
    copy: bool = False,
) -> AnnData | None:
    """Compute the robust multi-array average, with the values of Bioconductor's ``affy::rma``.

    The probes are background-corrected, quantile-normalised to their mean distribution and logged, and each
    probe set is summarised by median polish. All of the chip's probes take part even if genes have been
    subset, so a probe set's value does not depend on which others are kept.

    Parameters
    ----------
    adata
        Arrays from :func:`genonorm.io.read_cel`.
    train
        A boolean obs column or a mask: take the target and the probe effects from these arrays, and apply
        them to all.
    key_added
        Where the result goes.
    copy
        Return a changed copy, and leave `adata` as it is.

    Returns
    -------
    `None`, or the copy. Writes ``layers[key_added]``, in log2, and ``uns[key_added]``, which holds the
    fitted :class:`~genonorm.models.RMA`.
    """
    model, probes = unfitted_rma(adata)
    positions = _positions(adata, model)
    check_key(adata, key_added)
    rows = training_rows(adata, train)
    values = _in_var_order(model._fit_on_some(probes, None, rows), positions)
    record = new_record("pp.rma", samples=adata.obs_names[rows], model=model._state())
    return store(adata, "layers", key_added, values, record, copy=copy)


def unfitted_rma(adata: AnnData) -> tuple[RMA, Matrix]:
    """The estimator for these arrays' layout, and their probes. It outputs all the chip's probe sets."""
    check_samples(adata)
    if "probes" not in adata.obsm:
        raise ValueError(
            "RMA needs raw probes, and these data have no obsm['probes']. Read the CEL files with "
            "io.read_cel, or load the data set with raw=True."
        )
    if not set(_DESCRIPTION) <= set(adata.uns.get("probes", ())):
        raise ValueError(
            "uns['probes'], which maps the probes to probe sets, is missing or incomplete. Read the CEL "
            "files again. If you joined data with anndata.concat, pass uns_merge='same'."
        )
    if "chip" in adata.obs and len(chips := adata.obs["chip"].dropna().unique()) > 1:
        raise ValueError(f"These arrays are of different chips, {examples(chips)}. Run RMA on each apart.")
    model = RMA(**{key: adata.uns["probes"][key] for key in _DESCRIPTION})
    return model, Matrix(as_floats(adata.obsm["probes"]), adata.obs_names).finite()


def apply_rma(adata: AnnData, model: RMA) -> np.ndarray:
    """Samples x `adata.var_names`, by a fitted model."""
    own, probes = unfitted_rma(adata)
    # A model that was built by hand may say nothing of its chip.
    differences = (
        model.chip is not None and model.chip.casefold() != str(own.chip).casefold(),
        model.checksum is not None and model.checksum != own.checksum,
        model.probe_sets is not None and not np.array_equal(model.probe_sets, np.asarray(own.probe_sets)),
        not np.array_equal(np.asarray(model.sizes), np.asarray(own.sizes)),
    )
    if any(differences):
        raise ValueError(
            f"The RMA model was fitted on {_describe(model)}, but these arrays are {_describe(own)}. "
            "Read arrays of the model's chip with the model's layout, or fit again."
        )
    positions = _positions(adata, own)
    return _in_var_order(model.transform(probes), positions)  # type: ignore[arg-type]


def _describe(model: RMA) -> str:
    return (
        f"{model.chip or 'an unnamed chip'} with the layout {model.layout or 'without a name'} "
        f"({np.size(np.asarray(model.sizes)):,} probe sets, checksum {model.checksum})"
    )


def _positions(adata: AnnData, model: RMA) -> np.ndarray:
    """Where each gene is among the chip's probe sets, or -1."""
    probe_sets = pd.Index(model.probe_sets)
    positions: np.ndarray = probe_sets.get_indexer(adata.var_names)
    unknown = adata.var_names[positions < 0]
    if len(unknown) == adata.n_vars:
        raise ValueError(
            f"var_names, such as {examples(unknown[:3])}, are not the chip's probe sets, such as "
            f"{examples(probe_sets[:3])}. Run RMA before renaming genes."
        )
    if len(unknown):
        _log.warning("%s are not probe sets of the chip, so their RMA values are NaN.", examples(unknown))
    return positions


def _in_var_order(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    if np.array_equal(positions, np.arange(values.shape[1])):
        return values
    chosen = values.take(positions, axis=1)
    chosen[:, positions < 0] = np.nan
    return chosen
