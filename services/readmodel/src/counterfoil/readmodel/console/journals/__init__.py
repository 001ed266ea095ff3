"""Journals, as debits and credits."""
