"""The independent signals."""

import pandas as pd
from anndata import AnnData

from .._store.results.signals import gene_symbols, read_signals, signal_name

_COLUMNS = {"name": object, "lead": object, "genes": object, "probability": float, "credible": bool}
_COLUMNS |= {"effect": float, "ci_low": float, "ci_high": float}


def signals(adata: AnnData, key: str = "correlated_probit") -> pd.DataFrame:
    """The independent signals that :func:`genonorm.tl.posterior` found, the most probable first.

    A signal is one effect on the phenotype, with the genes that could be carrying it. It is not proof of cause.

    Parameters
    ----------
    adata
        Data on which :func:`genonorm.tl.posterior` has been run.
    key
        The key of that result.

    Returns
    -------
    A table with a row for each signal, numbered from 1 as in the gene table's ``signal`` column; it is empty if
    there is none. ``lead`` is the likeliest gene, and ``genes`` lists it with those that cannot be told from it,
    as ``var_names``; ``name`` says the same in symbols. ``probability`` is the chance that the effect is real and
    lies in one of these genes. ``credible`` says that this is at least 0.95 and that they all correlate by at
    least 0.5. ``effect`` is the lead's weight per standard deviation of its values, positive if higher values
    go with the cases, and ``ci_low`` and ``ci_high`` bound its 95% interval. For a number it is in standard
    deviations of that number, or of its ranks if they were tested.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()
    >>> gn.tl.correlated_probit(adata, predictor=False)
    >>> gn.tl.posterior(adata)
    >>> gn.get.signals(adata).loc[1, "name"]
    'ABL1 (3 probes)'
    """
    rows = []
    for entry in read_signals(adata, key)[1]:
        genes = [str(gene) for gene in entry["genes"]]
        named = signal_name(gene_symbols(adata, genes)), genes[0], genes
        rows.append((*named, entry["probability"], entry["credible"], entry["effect"], *entry["interval"]))
    numbers = pd.RangeIndex(1, len(rows) + 1, name="signal")
    return pd.DataFrame(rows, numbers, list(_COLUMNS)).astype(_COLUMNS)
