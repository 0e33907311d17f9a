"""How a result is told: its gene table, its answer, the text for a terminal and the pages."""
