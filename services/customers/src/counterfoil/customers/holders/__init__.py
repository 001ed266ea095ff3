"""Whose an account or a loan is."""
