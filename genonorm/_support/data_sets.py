"""The names that stand for a data set, kept apart so that ``--help`` needs no scientific library."""

DATA_SETS = ("leukemia", "tuberculosis", "gse1456", "gse2034", "gse2990", "gse4922")
