"""The sparse fit and its penalty."""
