"""Whose name goes out as the payer: the account's holder, from the customers service."""
