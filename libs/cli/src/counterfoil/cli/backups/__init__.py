"""Backups, restores, and recovering what a restore lost."""
