"""The assets that accounts can be held in."""
