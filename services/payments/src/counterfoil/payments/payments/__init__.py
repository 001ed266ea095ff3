"""A payment from one customer's account to another's."""
