"""Reads bank statements: camt.053, MT940 and CSV. `reading.read` is the way in."""
