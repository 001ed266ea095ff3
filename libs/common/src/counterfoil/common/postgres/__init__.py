"""Reaching PostgreSQL where it has standbys: which server, and when a commit counts."""
