"""The tables, words, page and workbook of a combination of cohorts."""
