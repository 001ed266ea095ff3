"""The read model: events folded into tables for the dashboard. It may lag, and says by how much."""
