"""What the entries of var are: genes, probes, transcripts or variants, and which are no genes at all."""

import re
from collections.abc import Mapping

import numpy as np
from anndata import AnnData

from .alleles import is_genotypes

_CONTROL = re.compile(r"AFFX-|ERCC-\d")
_PROBE = re.compile(r".*_(at|st)|ILMN_\d+|A_\d+_P\d+")


def are_transcripts(adata: AnnData) -> bool:
    return isinstance(adata.uns.get("reading", {}).get("transcripts"), str)


def row_noun(adata: AnnData) -> str:
    """They are probes if they are named so, are the rows of a GEO platform, or often share a symbol."""
    if is_genotypes(adata):
        return "variant"
    if are_transcripts(adata):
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
