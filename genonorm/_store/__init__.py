"""The only code that reads or writes layers, labels and provenance in an AnnData."""
