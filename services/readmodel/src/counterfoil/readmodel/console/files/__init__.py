"""Payment files, and what became of each of their lines."""
