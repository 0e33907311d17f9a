"""Read files and accessions into a new AnnData, samples x genes, with values as stored."""

from ._cel import read_cel

__all__ = ["read_cel"]
