"""Evidence across cohorts. Every array is cohorts by genes, with NaN where a cohort lacks a gene."""
