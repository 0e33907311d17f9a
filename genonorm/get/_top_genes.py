"""The gene table."""

import numpy as np
import pandas as pd
from anndata import AnnData

from .._store.gene_tables import read_gene_table
from .._support.parameters import require_count, require_number


def top_genes(
    adata: AnnData, key: str = "correlated_probit", *, fdr: float | None = None, n: int | None = None
) -> pd.DataFrame:
    """The genes associated with the phenotype, best first.

    Parameters
    ----------
    adata
        Data on which :func:`genonorm.tl.correlated_probit` has been run.
    key
        The key of that result.
    fdr
        Keep the genes whose q-value is at most this.
    n
        Keep at most this many. With neither `fdr` nor `n`, every gene is listed.

    Returns
    -------
    A table indexed by ``var_names``. ``symbol`` comes from var, or else is the gene's name. ``z``, ``pvalue``
    and ``qvalue`` are the score test with Benjamini-Hochberg; positive z is higher in the cases. ``coef`` is the
    sparse predictor's weight, ``z_unadjusted`` the score without the kinship, ``confounding`` the largest
    correlation with its leading eigenvectors, and ``stability`` is NaN until
    :func:`genonorm.tl.stability_selection` is run. Constant genes are not tested, and come last.
    """
    if fdr is not None:
        require_number("fdr", fdr, most=1, zero=True)
    if n is not None:
        require_count("n", n, least=0)
    table = read_gene_table(adata, key).frame.set_axis(adata.var_names)
    symbols = adata.var.get("symbol", adata.var_names)
    table.insert(0, "symbol", pd.Series(symbols.to_numpy(object, na_value=np.nan), table.index, dtype=object))
    table = table.iloc[np.argsort(-table["z"].abs().to_numpy(), kind="stable")]
    if fdr is not None:
        table = table[table["qvalue"] <= fdr]
    return table.iloc[:n].copy()
