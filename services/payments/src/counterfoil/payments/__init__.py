"""Payments: sagas that move money by asking the ledger."""
