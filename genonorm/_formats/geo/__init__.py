"""GEO's series matrix and SOFT formats."""
