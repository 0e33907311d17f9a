"""A classifier on all genes that is meant for other cohorts: its fit, and its margins on new samples."""
