"""Gene names, species, orthologs and gene sets, with their data."""
