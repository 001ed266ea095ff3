"""Customers, with their accounts, loans and payments."""
