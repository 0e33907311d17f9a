"""Which genes have an effect of their own."""
