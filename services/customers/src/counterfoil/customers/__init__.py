"""Customers and their accounts. Personal data lives here and nowhere else."""
