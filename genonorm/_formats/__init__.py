"""File formats: bytes in, arrays and tables out. Nothing here uses the network."""
