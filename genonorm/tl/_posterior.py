"""The step that asks which of the associated genes carry the signal."""

import numpy as np
import pandas as pd
from anndata import AnnData

from .._numerics.mixed.noise import make_term
from .._numerics.mixed.posterior import own_effects
from .._store.gene_tables import read_gene_table
from .._store.layers import store
from .._store.records import read_record
from .._store.selectors import fitted_inputs
from .._store.signals import POSTERIOR, signal_entries
from .._support.errors import DataWarning
from .._support.matrix import gene_positions
from .._support.messages import warn
from .._support.parallel import serial_blas
from .._support.parameters import require_count
from ..models._base import restore
from ..models._state import plain


def posterior(
    adata: AnnData, key: str = "correlated_probit", *, max_signals: int = 10, copy: bool = False
) -> AnnData | None:
    """Give each gene its probability of having an effect of its own, and group the genes into signals.

    The selector lists every gene that moves with a true one. This step lets the genes compete, under the same
    kinship and covariates. It assumes that few genes have an effect, and that they were measured; a high
    probability is not proof of cause. Read the result with :func:`genonorm.get.signals`.

    Parameters
    ----------
    adata
        Data on which :func:`correlated_probit` has been run. A Dask array is read in blocks of genes.
    key
        The key of that result.
    max_signals
        The most effects to look for. A warning says when the data support more.
    copy
        Return a changed copy, and leave `adata` as it is.

    Returns
    -------
    `None`, or the copy. Adds two columns to ``varm[key]``: ``pip``, the posterior inclusion probability, and
    ``signal``, the number of the gene's signal or 0 for none. ``uns[key]["posterior"]`` holds the signals,
    `max_signals` and the flag ``converged``. Running the selector again removes all of these.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()
    >>> gn.tl.correlated_probit(adata, alpha=1)
    >>> gn.tl.posterior(adata)
    >>> gn.get.top_genes(adata).query("signal == 1")["symbol"].tolist()
    ['ABL1', 'ABL1', 'ABL1']
    """
    require_count("max_signals", max_signals)
    record = read_record(adata, key, "tl.correlated_probit")
    table = read_gene_table(adata, key, refuse_stale=True).frame
    model = restore(record["model"], f"uns[{key!r}]")
    cohort, _ = fitted_inputs(adata, model, record, key)
    names = pd.Index(model.feature_names_in_)
    positions = gene_positions(adata.var_names, names)
    with serial_blas():
        weights = zip(cohort.kinships, model.lambda1_ / model.lambda0, model.structure_weight_, strict=True)
        null = cohort.problem([make_term(kinship, s, u or None) for kinship, s, u in weights])
        n, q = cohort.design.shape
        found = own_effects(null, cohort.genes, model.z_, max_signals, (n - q) / (n - 1))
    if not found.converged:
        warn(DataWarning("The posterior has not converged, so its probabilities may be off."))
    if found.crowded:
        warn(
            DataWarning(
                f"The data support more than {max_signals} signal(s), so those beyond are not grouped, and the "
                "probabilities may be too high.",
                "Raise {max_signals}.",
                run_remedy="Read the earlier steps of the ladder instead.",
            )
        )

    pip, numbers = np.full(adata.n_vars, np.nan), np.zeros(adata.n_vars, np.int64)
    pip[positions] = found.pip
    for number, signal in reversed(list(enumerate(found.signals, 1))):
        numbers[positions[signal.genes]] = number
    signals = signal_entries(found.signals, names, np.sqrt(model.lambda0))
    entry = plain({"max_signals": max_signals, "converged": found.converged, "signals": signals})
    return store(
        adata, "varm", key, table.assign(pip=pip, signal=numbers), record | {POSTERIOR: entry}, copy=copy
    )
