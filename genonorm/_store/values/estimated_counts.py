"""The mark that X holds counts which a tool estimated, and which therefore have fractions."""

from anndata import AnnData

_KEY = "estimated_counts"


def mark_estimated_counts(adata: AnnData) -> None:
    adata.uns[_KEY] = True


def forget_estimated_counts(adata: AnnData) -> None:
    adata.uns.pop(_KEY, None)


def holds_estimated_counts(adata: AnnData) -> bool:
    return bool(adata.uns.get(_KEY, False))
