"""Who did what, in every service."""
