"""What the entries of var are: genes, probes, transcripts or variants, and which of them count."""

import re
from collections.abc import Mapping

import numpy as np
from anndata import AnnData

from ..._support.matrix import Matrix
from ..._support.messages import note

EXPRESSED = "expressed"  # the column of var that marks the genes which `pp.filter_counts` kept
ALLELES = ["allele_1", "allele_2"]  # the columns of var by which genotypes are known
ESTIMATED = "estimated_counts"  # true in uns if a tool estimated the counts in X, which so have fractions

_CONTROL = re.compile(r"AFFX-|ERCC-\d")
_PROBE = re.compile(r".*_(at|st)|ILMN_\d+|A_\d+_P\d+")


def is_genotypes(adata: AnnData) -> bool:
    return all(name in adata.var for name in ALLELES)


def row_noun(adata: AnnData) -> str:
    """They are probes if they are named so, are the rows of a GEO platform, or often share a symbol."""
    if is_genotypes(adata):
        return "variant"
    if isinstance(adata.uns.get("reading", {}).get("transcripts"), str):
        return "transcript"
    some = adata.var_names[:: 1 + adata.n_vars // 200]
    named_so = sum(bool(_PROBE.fullmatch(str(name))) for name in some) > len(some) / 2
    symbols = adata.var["symbol"].dropna().astype(str).str.strip() if "symbol" in adata.var else None
    share_symbols = symbols is not None and symbols[symbols != ""].duplicated().mean() > 0.05
    is_array = isinstance(geo := adata.uns.get("geo"), Mapping) and "values" not in geo  # a series' own table
    return "probe" if named_so or share_symbols or is_array else "gene"


def is_control(adata: AnnData) -> np.ndarray:
    """An array's own controls and spiked-in RNA, which are tested but never listed."""
    return np.array([*map(_CONTROL.match, adata.var_names.astype(str).tolist())], bool) & (
        not is_genotypes(adata)
    )


def expressed_genes(adata: AnnData) -> np.ndarray:
    """The mask in var, or else every gene."""
    if EXPRESSED in adata.var and adata.var[EXPRESSED].dtype == bool:
        if EXPRESSED not in adata.uns and not adata.var[EXPRESSED].all():
            cause = f"Only the {adata.var[EXPRESSED].sum():,} genes marked in var[{EXPRESSED!r}] are used."
            note(cause, "To use them all, rename that column.")
        return adata.var[EXPRESSED].to_numpy()
    return np.ones(adata.n_vars, bool)


def only_expressed(adata: AnnData, matrix: Matrix) -> tuple[Matrix, np.ndarray]:
    """Those columns of a layer, and each gene's position among them or -1, for `take_genes`."""
    kept = expressed_genes(adata)
    if not kept.all():
        matrix = Matrix(matrix.values[:, kept], matrix.samples, adata.var_names[kept])
    return matrix, np.where(kept, np.cumsum(kept) - 1, -1)
