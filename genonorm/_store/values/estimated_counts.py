"""The mark that X holds counts which a tool estimated, and which therefore have fractions."""

from anndata import AnnData

ESTIMATED = "estimated_counts"


def mark_estimated_counts(adata: AnnData) -> None:
    adata.uns[ESTIMATED] = True


def holds_estimated_counts(adata: AnnData) -> bool:
    return bool(adata.uns.get(ESTIMATED, False))
