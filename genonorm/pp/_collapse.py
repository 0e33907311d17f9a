"""From probes to genes."""

from copy import deepcopy

import pandas as pd
from anndata import AnnData

from .._store.records import is_record
from .._store.studies import SYMBOL, any_expressed, carried_values, gene_symbols
from .._store.values.genes import EXPRESSED
from .._support.columns import column, find_column
from .._support.errors import InputError, NotFoundError
from .._support.messages import examples, note, require_choice
from .._support.symbols import columns_by_symbol, combined


def collapse(adata: AnnData, *, by: str = SYMBOL, method: str = "mean", layer: str | None = None) -> AnnData:
    """Make a new AnnData with one column for each gene.

    A probe without a symbol is left out. One that names several genes, as in ``"A /// B"``, counts only for
    those that have no probe of their own. Ensembl identifiers lose their version. A sample's values do not
    depend on the other samples.

    Parameters
    ----------
    adata
        Samples by probes.
    by
        The var column that names each probe's gene.
    method
        ``"mean"`` of a gene's probes, for log values, or their ``"sum"``, for counts. Missing values are left out.
    layer
        The layer to read; `None` is X.

    Returns
    -------
    A new AnnData with the genes in ``X``; ``var[by]``, ``var["n_probes"]`` and, if `adata` has it,
    ``var["expressed"]``; a copy of ``obs``; and ``uns`` without the results of earlier steps.

    Examples
    --------
    >>> import genonorm as gn
    >>> genes = gn.pp.collapse(gn.datasets.leukemia())
    >>> bool(genes.var.loc["ABL1", "n_probes"] > 1)
    True
    """
    require_choice("method", method, ("mean", "sum"))
    values = carried_values(adata, layer)
    if find_column(adata.var, by) is None:
        raise NotFoundError(
            f"var has no column {by!r} to collapse by. Its columns are: {examples(adata.var.columns, 20) or 'none'}.",
            "Add the symbols with io.add_symbols, or name another column with {by}.",
        )
    by = str(column(adata.var, by, "var").name)
    if not (columns := columns_by_symbol(gene_symbols(adata, by))):
        raise InputError(f"var[{by!r}] names no gene.", "Add the symbols with io.add_symbols.")
    genes, probes = list(columns), list(columns.values())
    var = pd.DataFrame({by: genes, "n_probes": [len(group) for group in probes]}, index=genes)
    if EXPRESSED in adata.var:
        var[EXPRESSED] = any_expressed(adata, probes)
    used = len({probe for group in probes for probe in group})
    note(
        f"{used:,} probes give {len(genes):,} genes, each the {method} of its probes. {adata.n_vars - used:,} are "
        "left out: they have no symbol, or name several genes that have probes of their own."
    )
    uns = {
        key: deepcopy(entry) for key, entry in adata.uns.items() if not is_record(entry) and key != "probes"
    }
    return AnnData(combined(values, probes, mean=method == "mean"), obs=adata.obs.copy(), var=var, uns=uns)
