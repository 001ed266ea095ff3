"""The double-entry ledger: assets, accounts and journals."""
