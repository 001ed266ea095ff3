"""Float accounts against the statements of their banks."""
