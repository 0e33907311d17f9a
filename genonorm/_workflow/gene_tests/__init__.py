"""The gene tests of a run, in order.

Each is a module whose ``test(study)`` stores a gene table and returns its key, or `None` if it does not apply.
"""

GENE_TESTS = ("linear", "survival", "mixed")
