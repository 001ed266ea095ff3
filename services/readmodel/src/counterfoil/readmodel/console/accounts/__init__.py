"""Accounts, their statements and their controls."""
