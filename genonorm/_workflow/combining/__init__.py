"""Finished runs in, what holds across them out."""
