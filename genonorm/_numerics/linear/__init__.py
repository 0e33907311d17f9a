"""The moderated linear model, its hidden factors, and what counts need before it."""
