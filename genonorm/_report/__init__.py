"""How a result is told: its gene table, the ladder, the text for a terminal and the pages."""
