"""A customer's accounts, opened by asking the ledger."""
