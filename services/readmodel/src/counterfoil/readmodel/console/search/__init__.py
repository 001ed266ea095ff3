"""One box that finds any record."""
