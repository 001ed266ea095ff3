"""Journals: transfers, reversals, atomic batches and search."""
