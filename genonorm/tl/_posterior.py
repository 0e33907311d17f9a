"""The step that asks which of the associated genes carry the signal."""

import numpy as np
import pandas as pd
from anndata import AnnData

from .._numerics.mixed.posterior.effects import own_effects
from .._store.results.gene_tables import read_gene_table
from .._store.results.selectors import fitted_genes, stored_training, tested_problem
from .._store.results.signals import POSTERIOR, signal_entries
from .._store.values.layers import placed, store
from .._support.messages import warn
from .._support.parallel import serial_blas
from .._support.parameters import require_count
from ..models._state import plain


def posterior(
    adata: AnnData, key: str = "correlated_probit", *, max_signals: int | None = None, copy: bool = False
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
        The most effects to look for. `None` goes on while the data support another, up to one for every five
        samples. A warning says when the data support more.
    copy
        Return a changed copy, and leave `adata` as it is.

    Returns
    -------
    `None`, or the copy. Adds two columns to ``varm[key]``: ``pip``, the posterior inclusion probability, and
    ``signal``, the number of the gene's signal or 0 for none. ``uns[key]["posterior"]`` holds the signals,
    `max_signals` if given, and the flag ``converged``. Running the selector again removes all of these.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()
    >>> gn.tl.correlated_probit(adata, predictor=False)
    >>> gn.tl.posterior(adata)
    >>> gn.get.top_genes(adata).query("signal == 1")["symbol"].tolist()
    ['ABL1', 'ABL1', 'ABL1']
    """
    if max_signals is not None:
        require_count("max_signals", max_signals)
    fitted, table = stored_training(adata, key), read_gene_table(adata, key, checked=True).frame
    record, positions = fitted.record, fitted.positions
    with serial_blas():
        found = own_effects(*tested_problem(fitted, key), table["z"].to_numpy()[positions], max_signals)
    if not found.converged:
        warn("The posterior has not converged, so its probabilities may be off.")
    if found.cut_at:
        warn(
            f"The data support more than {found.cut_at} signal(s), so those beyond are not grouped, and the "
            "probabilities may be too high.",
            "Raise {max_signals}.",
            run_remedy="Read the earlier steps of the ladder instead.",
        )

    numbers = np.zeros(adata.n_vars, np.int64)
    for number, signal in reversed(list(enumerate(found.signals, 1))):
        numbers[positions[signal.genes]] = number
    lambda0 = record["params"].get("lambda0") or record["model"]["params"]["lambda0"]
    unit = found.noise_sd if "numbers" in record else np.sqrt(lambda0)  # the scale of the table's coef
    signals = signal_entries(found.signals, pd.Index(fitted_genes(record)), unit)
    entry = plain({"max_signals": max_signals, "converged": found.converged, "signals": signals})
    table = table.assign(pip=placed(found.pip, positions, adata.n_vars), signal=numbers)
    return store(adata, "varm", key, table, record | {POSTERIOR: entry}, copy=copy)
