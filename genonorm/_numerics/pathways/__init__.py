"""The competitive test of gene sets, on plain arrays."""
