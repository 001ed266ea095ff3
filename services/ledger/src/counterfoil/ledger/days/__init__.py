"""The business day: its record, its daily totals, and the one runner that turns it."""
