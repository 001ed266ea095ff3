"""Matches a bank's statements against a float account, and keeps what does not match as cases."""
