"""The RMA step."""

from __future__ import annotations

import numpy as np
from anndata import AnnData
from numpy.typing import ArrayLike

from .._store.records import new_record
from .._store.samples.labels import training_rows
from .._store.values.layers import check_key, store, take_genes
from .._store.values.probes import probe_set_positions, unfitted_rma
from .._support.errors import InputError
from ..models._normalizers.rma import RMA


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
    key_added, copy
        As in :func:`genonorm.pp.log2`.

    Returns
    -------
    `None`, or the copy. Writes ``layers[key_added]``, in log2, and ``uns[key_added]``, which holds the
    fitted :class:`~genonorm.models.RMA`.

    Examples
    --------
    Real arrays come from ``gn.io.read_cel(folder)``. These three are simulated, with 11 probes to a set.

    >>> import anndata as ad
    >>> import numpy as np
    >>> import genonorm as gn
    >>> rng = np.random.default_rng(0)
    >>> probes = rng.normal(100, 10, (3, 1100)) + rng.exponential(300, 1100)
    >>> adata = ad.AnnData(np.zeros((3, 100)), obsm={"probes": probes})
    >>> chip = {"chip": "Tiny", "layout": "simulated", "checksum": ""}
    >>> adata.uns["probes"] = chip | {"sizes": np.full(100, 11), "probe_sets": adata.var_names.to_numpy()}
    >>> gn.pp.rma(adata)
    >>> adata.layers["rma"].shape
    (3, 100)
    """
    model, probes = unfitted_rma(adata)
    positions = probe_set_positions(adata, model)
    check_key(adata, key_added)
    rows = training_rows(adata, train)
    values = take_genes(model._fit_on_some(probes, rows), positions)
    record = new_record("pp.rma", samples=adata.obs_names[rows], model=model.to_state())
    return store(adata, "layers", key_added, values, record, copy=copy)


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
        raise InputError(
            f"The RMA model was fitted on {_describe(model)}, but these arrays are {_describe(own)}.",
            "Read arrays of the model's chip with the model's layout, or fit again.",
            run_remedy="Use arrays of the run's chip, and give the run's layout with {layout}.",
        )
    positions = probe_set_positions(adata, own)
    return take_genes(np.asarray(model.transform(probes)), positions)


def _describe(model: RMA) -> str:
    return (
        f"{model.chip or 'an unnamed chip'} with the layout {model.layout or 'without a name'} "
        f"({np.size(np.asarray(model.sizes)):,} probe sets, checksum {model.checksum})"
    )
