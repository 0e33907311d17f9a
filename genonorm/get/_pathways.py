"""The table of gene sets."""

import pandas as pd
from anndata import AnnData

from .._store.results.pathways import read_pathways


def pathways(
    adata: AnnData, key: str = "pathways", *, comparison: str | None = None, fdr: float = 0.1
) -> pd.DataFrame:
    """Every gene set that was tested, strongest first.

    Listed sets are ordered by their evidence, and then by how far they move, ``|score| * sqrt(size)``. The rest
    follow by their q-value.

    Parameters
    ----------
    adata
        Data on which :func:`genonorm.tl.pathways` has been run.
    key
        The key of that result.
    comparison
        Where the gene test has several, the name of one, such as ``"B vs A"``. `None` is then the test of any
        difference, whose scores have no sign.
    fdr
        The false discovery rate at which sets are listed, within each collection.

    Returns
    -------
    One row a set, indexed by its name in its GMT. ``name`` is readable, and ``size`` counts its tested genes.
    ``score`` is their mean z, positive if higher in the cases. It, ``pvalue`` and ``qvalue`` are those of the
    list, and each of the two tests has its own, ending in ``_differs`` and ``_factors``. The ``evidence`` of a
    ``listed`` set is ``"differs"`` or ``"beyond_factors"``. ``leading`` names the genes that move it most.
    ``folded_under`` is an earlier set of its direction that has half its genes or most of its leading ones; it is
    given for the listed sets, and at least the first 50. ``broad_pattern`` says how far the set's genes follow
    the hidden factors' part of the difference, in standard deviations over genes. It describes, and tests nothing.

    Examples
    --------
    >>> import genonorm as gn
    >>> adata = gn.datasets.leukemia()
    >>> gn.tl.differential(adata, "bcr_abl")
    >>> gn.tl.pathways(adata, sets="hallmark")
    >>> findings = gn.get.pathways(adata).query("listed and folded_under == ''")
    """
    return read_pathways(adata, key, comparison).table(fdr)
