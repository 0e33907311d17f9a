"""What a study is asked: outcomes, comparisons, formulas and contrasts. Nothing here knows AnnData."""
