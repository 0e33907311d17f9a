"""A whole study in one call, and the replay of that run on new samples."""
