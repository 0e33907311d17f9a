"""What the values are."""

from anndata import AnnData

from ..._support.errors import InputError
from ..._support.messages import require_choice
from .alleles import is_genotypes
from .probes import has_probes

SCALES = ("auto", "log", "linear", "counts")


def has_own_scale(adata: AnnData, scale: str) -> bool:
    """Whether these are genotypes or raw probes, about which `scale` can say nothing."""
    require_choice("scale", scale, SCALES)
    if is_genotypes(adata) and scale != "auto":
        raise InputError("Genotypes are never logged.", "Leave out {scale}.")
    if has_probes(adata) and scale != "auto":
        raise InputError("CEL files always give log2 values.", "Leave out {scale}.")
    return is_genotypes(adata) or has_probes(adata)
