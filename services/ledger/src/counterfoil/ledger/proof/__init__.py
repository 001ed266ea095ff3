"""A hash chain over every record in the books."""
