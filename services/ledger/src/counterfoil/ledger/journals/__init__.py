"""Journals and the one write path: draft, queue, lock, decide, record."""
