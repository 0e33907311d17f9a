"""Expectation propagation, and the score test that follows from it."""
