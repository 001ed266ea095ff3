"""The one write path: draft, queue, lock, decide, record."""
