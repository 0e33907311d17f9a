"""What each step stores, and how it is read back."""
