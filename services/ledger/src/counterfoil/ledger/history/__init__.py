"""Balances on any date and as known at any moment, and statements."""
