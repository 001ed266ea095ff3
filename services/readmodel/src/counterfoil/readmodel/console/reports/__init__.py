"""The ledger's reports, and its closed periods."""
