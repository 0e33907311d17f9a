"""Reading the raw probes that `io.read_cel` leaves in obsm, and matching probe sets to var."""

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._support.errors import InputError
from ..._support.matrix import Matrix, as_floats
from ..._support.messages import examples, warn
from ...models import RMA
from .layers import check_samples

_DESCRIPTION = ("sizes", "probe_sets", "chip", "layout", "checksum")


def has_probes(adata: AnnData) -> bool:
    return "probes" in adata.obsm


def unfitted_rma(adata: AnnData) -> tuple[RMA, Matrix]:
    """The estimator for these arrays' layout, and their probes. It outputs all the chip's probe sets."""
    check_samples(adata)
    if "probes" not in adata.obsm:
        raise InputError(
            "RMA needs raw probes, and these data have none.",
            "Read the CEL files with io.read_cel, which fills obsm['probes'], or load the data set with raw=True.",
            run_remedy="Give the CEL files as the input.",
        )
    if not set(_DESCRIPTION) <= set(adata.uns.get("probes", ())):
        raise InputError(
            "uns['probes'], which maps the probes to probe sets, is missing or incomplete.",
            "Read the CEL files again. If you joined data with anndata.concat, pass uns_merge='same'.",
            run_remedy="Give the CEL files as the input.",
        )
    if "chip" in adata.obs and len(chips := adata.obs["chip"].dropna().unique()) > 1:
        raise InputError(f"These arrays are of different chips, {examples(chips)}.", "Run RMA on each apart.")
    model = RMA(**{key: adata.uns["probes"][key] for key in _DESCRIPTION})
    return model, Matrix(as_floats(adata.obsm["probes"]), adata.obs_names).finite()


def probe_set_positions(adata: AnnData, model: RMA) -> np.ndarray:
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
        warn(f"{examples(unknown)} are not probe sets of the chip, so their RMA values are NaN.")
    return positions
