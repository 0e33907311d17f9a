"""Affymetrix scans and chip layouts."""
