"""Kinships, and their weights in the noise."""
