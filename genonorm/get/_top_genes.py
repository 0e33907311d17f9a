"""The gene tables of a test and of its comparisons."""

import numpy as np
import pandas as pd
from anndata import AnnData

from .._numerics.pvalues import qvalues
from .._store.results.gene_tables import GeneTable, comparison_keys, read_gene_table
from .._support.errors import InputError
from .._support.parameters import require_count, require_number


def top_genes(
    adata: AnnData,
    key: str = "correlated_probit",
    *,
    fdr: float | None = None,
    n: int | None = None,
    min_log2fc: float | None = None,
    step: str | None = None,
) -> pd.DataFrame:
    """The genes that a test found, best first.

    Parameters
    ----------
    adata
        Data on which :func:`genonorm.tl.correlated_probit` or :func:`genonorm.tl.differential` has been run.
    key
        The key of that result: ``"differential"`` for the latter.
    fdr
        Keep the genes whose q-value is at most this.
    n
        Keep at most this many. With no option, every gene is listed.
    min_log2fc
        Keep the genes whose log2 fold change is at least this, up or down. Their p-values and q-values are then
        those of a change this large, as if :func:`genonorm.tl.differential` had been given it.
    step
        Which of the table's tests sorts and filters it; by default its first. :func:`genonorm.tl.differential`
        has ``"differs"`` and ``"beyond_factors"``.

    Returns
    -------
    A table indexed by ``var_names``. ``symbol`` comes from var, or else is the gene's name. Genes that were not
    tested come last. :func:`genonorm.tl.differential` describes its own columns.

    For the correlated probit, ``z``, ``pvalue`` and ``qvalue`` are the score test with Benjamini-Hochberg;
    positive z is higher in the cases. ``coef`` is the sparse predictor's weight, ``z_unadjusted`` the score
    without the kinship, ``confounding`` the largest correlation with its leading eigenvectors, and
    ``stability`` is NaN until :func:`genonorm.tl.stability_selection` is run.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()
    >>> gn.tl.differential(adata, "lineage", positive="T", n_factors=0)
    >>> gn.get.top_genes(adata, "differential", fdr=0.01, min_log2fc=3, n=1)["symbol"].tolist()
    ['CD3D']
    """
    if fdr is not None:
        require_number("fdr", fdr, most=1, zero=True)
    if n is not None:
        require_count("n", n, least=0)
    if min_log2fc is not None:
        require_number("min_log2fc", min_log2fc, zero=True)
    stored = read_gene_table(adata, key)
    table, columns = stored.frame, stored.columns(step)
    symbols = adata.var.get("symbol", adata.var_names)
    table.insert(0, "symbol", pd.Series(symbols.to_numpy(object, na_value=np.nan), table.index, dtype=object))
    if min_log2fc:
        _retest(stored, min_log2fc)
    table = table.iloc[stored.order(step)]
    if fdr is not None:
        table = table[table[columns.qvalue] <= fdr]
    if min_log2fc:
        table = table[table[columns.effect].abs() >= min_log2fc]
    return table.iloc[:n].copy()


def _retest(stored: GeneTable, least: float) -> None:
    """Filtering on the estimate alone would keep no error rate."""
    for step, columns in stored.steps.items():
        if columns.effect is None:
            raise InputError(
                f"The test of {stored.outcome.name} has no fold change.",
                "Leave out {min_log2fc}, or use tl.differential with two classes or one contrast.",
                run_remedy="Leave out {min_log2fc}, or give {contrast} two groups to compare.",
            )
        if "df" in stored.frame:  # which a Cox model lacks
            stored.frame[columns.pvalue] = pvalues = stored.pvalues(step, least)
            stored.frame[columns.qvalue] = qvalues(pvalues)


def comparisons(adata: AnnData, key: str = "differential") -> dict[str, str]:
    """The name of each comparison that a test made, with the key of its result.

    Parameters
    ----------
    adata
        Data on which :func:`genonorm.tl.differential` has been run.
    key
        The key of that result.

    Returns
    -------
    The keys by name, in the order of the classes. Each works wherever `key` does. A single comparison has `key`
    itself; with several, `key` holds their joint test.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()[:12].copy()
    >>> adata.obs["hours"] = [0, 6, 12] * 4
    >>> gn.tl.differential(adata, "hours", negative=0, batch="none")
    >>> list(gn.get.comparisons(adata))
    ['6 vs 0', '12 vs 0']
    """
    return comparison_keys(adata, key)
