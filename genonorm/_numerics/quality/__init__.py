"""What tells a bad sample from the others."""
