"""What the ledger does when its database has gone back in time."""
