"""The replay of a run on new samples, and the overlap between cohorts."""
