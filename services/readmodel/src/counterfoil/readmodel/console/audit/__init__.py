"""Who did what, and the erasure of a customer's personal data."""
