"""The normalisations, as estimators."""
