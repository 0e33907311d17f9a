"""Supervised quantile normalisation: its classifier and its target steps."""
