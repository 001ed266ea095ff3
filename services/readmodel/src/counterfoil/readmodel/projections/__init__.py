"""Folds events into tables. Any order and any number of repeats give the same result."""
