"""The matrices of an AnnData: reading them, and knowing how each was made."""
