"""The book over time."""
