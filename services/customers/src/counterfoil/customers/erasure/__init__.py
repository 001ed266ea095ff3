"""Erases who a customer was. Their reference, accounts and journals stay."""
