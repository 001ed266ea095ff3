"""Loans: approved within the headroom, opened in the ledger and paid out by payments."""
