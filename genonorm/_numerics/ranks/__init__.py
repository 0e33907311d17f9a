"""Ranks, and the distributions that they are mapped to."""
