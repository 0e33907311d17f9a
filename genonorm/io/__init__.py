"""Read files and accessions into a new AnnData, samples x genes, with values as stored."""

__all__: list[str] = []
