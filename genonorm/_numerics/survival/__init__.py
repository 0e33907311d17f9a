"""Times to an event: risk sets, Cox models for all genes, and concordance."""
