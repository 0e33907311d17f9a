"""What obs says of the samples: their outcome and their design."""
