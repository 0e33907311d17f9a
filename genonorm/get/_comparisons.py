"""The comparisons of one fit."""

from anndata import AnnData

from .._store.results.gene_tables import comparison_keys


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
