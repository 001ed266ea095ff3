"""Accounts, each known by its code."""
